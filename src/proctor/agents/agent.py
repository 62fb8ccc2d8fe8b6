"""An agent: a command, and the files that it needs."""

import filecmp
import logging
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints, field_validator

from proctor.agents.formats import AGENT_FORMATS, ForeignAgent
from proctor.core.catalogs import folders_with
from proctor.core.credentials import is_credential_file
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.files import is_by_product, may_hold_credentials
from proctor.core.home import CATALOG, proctor_home
from proctor.core.masking import Masker
from proctor.core.schemas import Settings, schema_number
from proctor.core.text import first_few
from proctor.core.untrusted import copy_plain_files
from proctor.records.plan import Install
from proctor.records.tokens import Api
from proctor.tasks.kinds import TASK_KINDS
from proctor.tasks.names import Name

_log = logging.getLogger(__name__)

_MAX_SIZE = 2**30


def _as_written(value: object) -> object:
    """Turns a number or a boolean into text as TOML spells it, so that `true` does not reach a shell as `True`."""
    return str(value).lower() if isinstance(value, int | float) else value


_Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Variables = dict[
    Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")],
    Annotated[_Text, BeforeValidator(_as_written)],
]


class AgentConfig(Settings):
    schema_version: Literal[1] = Field(alias="schema")
    """The version of this file's format, which is 1."""
    name: Name
    """The agent's name in runs and reports."""
    description: str = ""
    """One line that says what it does."""
    command: Annotated[_Text, Field(min_length=1)]
    """The command that `sh` runs in /home/code."""
    resume: _Text | None = None
    """The command that continues a stopped attempt, among the files that it left."""
    protocols: list[Api] = []
    """The model APIs that it can speak. One that names any needs a model."""
    calls_tools: bool | None = None
    """Whether its model must be able to call tools. If this is not set, one that cannot gives only a warning."""
    submits: list[Name] | None = Field(default=None, min_length=1)
    """The kinds of task that it can take; by default all. It fails any other without being started, at no cost."""
    kit: bool = False
    """Whether `proctor_agent`, a small model client, is added to its folder."""
    install: Install | None = None
    """Gives it packages of its own, from its requirements.txt."""
    env: Variables = Field(default_factory=dict)
    """Its environment variables, which `--env NAME=VALUE` overrides."""

    @field_validator("submits")
    @classmethod
    def _are_registered(cls, kinds: list[str] | None) -> list[str] | None:
        if not all(map(TASK_KINDS.find, kinds or ())):
            raise ValueError("write 'table' or 'program', or install the package that adds the kind")
        return kinds


@dataclass(frozen=True)
class Agent:
    config: AgentConfig
    folder: Path | None = None
    foreign: ForeignAgent | None = None
    """What it asks of a run, if it was written for another harness."""

    @property
    def gets_solutions(self) -> bool:
        """Whether it is given the task's solutions. Only the built-in reference agent is; no agent.toml can ask."""
        return self.folder == CATALOG / "agents" / "reference"

    def copy_files(self, target: Path, masker: Masker, keep_out: Iterable[Path] = ()) -> list[str]:
        """Copies its folder without credentials, and returns warnings that name the files that held some.

        A task, run or cache inside the folder is left out too, since those hold answers and other attempts.
        """
        target.mkdir(exist_ok=True)
        if not (folder := self.folder):
            return []
        private, credentials = {proctor_home(), *keep_out}, set()

        def skip(path: str) -> bool:
            inside = folder / path
            is_run = all(os.path.lexists(inside / part) for part in ("plan.json", "agent"))
            is_task = os.path.lexists(inside / "task.toml")
            if may_hold_credentials(path) or inside in private or is_run or is_task:
                return True
            if is_credential_file(path):
                credentials.add(path)
            return path in credentials

        copied = copy_plain_files(folder, target, max_size=_MAX_SIZE, skip=skip, masker=masker)
        for path, reason in copied.left_out.items():
            raise ProctorError(
                f"The agent's {folder / path} cannot enter the sandbox: {reason}. "
                "Keep only plain files in its folder, 1 GB at most."
            )
        _log.info("Copied %d files of the agent from %s", len(copied.hashes), folder)
        if self.config.kit:
            copy_plain_files(CATALOG / "agent_kit", target, skip=is_by_product)
        masked = [path for path in copied.hashes if not filecmp.cmp(folder / path, target / path, shallow=False)]
        found = {"were left out, as they may hold credentials": credentials, "had a credential masked": masked}
        return [
            f"These files of the agent {what}: {first_few(sorted(paths))}. Pass what it needs with --secret NAME."
            for what, paths in found.items()
            if paths
        ]


def stored_calls_tools(folder: Path) -> bool | None:
    """Returns `calls_tools` from a run's copy of its agent. None if that has no agent.toml that can be read."""
    try:
        return AgentConfig.read(folder / "agent.toml").calls_tools
    except (ProctorError, OSError):
        return None


def agent_names() -> list[str]:
    return list(folders_with("agents", "agent.toml"))


def load_agent(name: str | os.PathLike[str], agent_id: str | None = None) -> Agent:
    """Loads an agent by catalogue name or folder. The name wins: write `./name` for a folder of the same name.

    `agent_id`, or `FOLDER:ID`, chooses among the agents of a folder in another harness's format.
    """
    before, colon, after = os.fspath(name).rpartition(":")
    if colon and not agent_id and not os.path.isdir(name) and os.path.isdir(before):
        name, agent_id = before, after
    known = {} if agent_id else folders_with("agents", "agent.toml")
    if agent_id and not os.path.isdir(name):
        raise ProctorError(f"'{name}' is not a folder. With --agent-id, give --agent an MLE-bench agent or checkout.")
    folder = (known[name] if isinstance(name, str) and name in known else Path(name)).resolve()
    if not os.path.isdir(folder):
        raise ProctorError(
            f"Unknown agent '{name}'.{did_you_mean(str(name), known)} Choose from {', '.join(known)}; "
            "or give a folder with an agent.toml, or a shell command with --command."
        )
    is_own = (folder / "agent.toml").is_file() and not agent_id
    agent = Agent(AgentConfig.read(folder / "agent.toml"), folder) if is_own else _foreign_agent(folder, agent_id)
    if agent.folder and (agent.folder / "task.toml").exists():
        raise ProctorError(f"{agent.folder} is a task too, and would show the agent its answers. Give each a folder.")
    return agent


def _foreign_agent(folder: Path, agent_id: str | None) -> Agent:
    errors = ""
    for name in AGENT_FORMATS.names():
        if error := AGENT_FORMATS.load_error(name):
            errors += f"\n{error}"
        elif agent := AGENT_FORMATS.get(name).read(folder, agent_id):
            return agent
    raise ProctorError(
        f"{folder} is not an agent. Add an agent.toml such as:\n"
        f'  schema = {schema_number(AgentConfig)}\n  name = "mine"\n  command = "python /home/agent/main.py"{errors}'
    )


def command_agent(command: str) -> Agent:
    if not command.strip() or re.search("[\0\ud800-\udfff]", command):
        raise ProctorError("The command is empty or not UTF-8. Give a shell command, such as 'python -c ...'.")
    keys = {"schema": schema_number(AgentConfig), "name": "command", "command": command}
    return Agent(AgentConfig.model_validate(keys))
