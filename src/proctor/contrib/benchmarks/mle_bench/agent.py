"""Agent folders written for MLE-bench. Their config.yaml is read as data: no secret in it is looked up on the host."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, StringConstraints

from proctor.agents.agent import Agent, AgentConfig
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.schemas import Settings, schema_number
from proctor.core.units import format_duration
from proctor.records.plan import Plan
from proctor.records.tokens import Api
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job
from proctor.sandbox.registry import SANDBOXES

CONFIG = "config.yaml"

_FROM_GATEWAY: dict[str, Api] = {
    **dict.fromkeys(("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE"), "chat"),
    **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), "messages"),
}
_SECRET = re.compile(r"\$\{\{\s*secrets\.([A-Za-z_]\w*)\s*\}\}", re.ASCII)
_MODEL_KEY = re.compile(r"(^|[._-])(model|llm)([._-]name)?$", re.IGNORECASE)
_FAMILIES: dict[str, Api] = {r"gpt-|o\d": "chat", "claude": "messages"}
_OLDER_NAMES = {"OPENAI_API_BASE": "OPENAI_BASE_URL", "ANTHROPIC_API_URL": "ANTHROPIC_BASE_URL"}
"""The variables that the base image's openai 0.28 and LangChain read, with their current names."""


class _Entry(Settings):  # type: ignore[no-redef]  # pydantic's plugin has a `kwargs` of its own
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)  # MLE-bench ignores other keys too

    start: str
    """Required, though MLE-bench runs /home/agent/start.sh whatever this says."""
    dockerfile: str
    kwargs: dict[str, Any] | None = None
    kwargs_type: Literal["argparse", "omegaconf"] | None = None
    env_vars: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Any] | None = None
    privileged: bool = False


@dataclass(frozen=True)
class MleBenchAgent:
    """One entry of a config.yaml, and what it asks of a run."""

    format = "mle-bench"

    id: str
    folder: Path
    dockerfile: Path
    command: str
    """It names each secret as a variable, which the sandbox's shell fills in."""
    variables: dict[str, str]
    secrets: list[str]
    """The secrets that it needs, other than the keys that the gateway replaces."""
    models: list[str]
    """The models that its kwargs name."""
    protocols: list[Api]
    seconds: int | None
    """Its own TIME_LIMIT_SECS."""

    @property
    def model_flags(self) -> str:
        """The flags that give it the models that it names."""
        chosen = [f"{'anthropic' if _family(model) == 'messages' else 'openai'}/{model}" for model in self.models]
        return " ".join(f"{flag} {model}" for flag, model in zip(("--model", "--second-model"), chosen, strict=False))

    def options(self, options: RunConfig) -> RunConfig:
        sandbox = options.sandbox or "docker"
        if not SANDBOXES.get(sandbox).runs_images or options.environment:
            raise ProctorError(
                f"The agent '{self.id}' runs in the Docker image that its Dockerfile makes. "
                f"Leave out {'--environment' if options.environment else '--sandbox'}."
            )
        if missing := [name for name in self.secrets if name not in (*options.env, *options.secrets)]:
            raise ProctorError(
                f"The agent '{self.id}' asks for {', '.join(missing)}, and no secret enters a sandbox unasked. "
                f"Remove it from {self.folder / CONFIG}, or add --secret {missing[0]}. "
                "Of model calls, only those by OpenAI's and Anthropic's clients find the gateway."
            )
        if self.protocols and not options.model and self.models:
            raise ProctorError(f"The agent '{self.id}' needs a model. For what its kwargs name, add {self.model_flags}")
        return replace(options, sandbox=sandbox)

    def limits(self, limits: Limits, options: RunConfig) -> Limits:
        """An agent may give itself less time than the task does. Only the user can give it more."""
        if options.time is None and self.seconds and self.seconds < limits.time:
            return limits.model_copy(update={"time": float(self.seconds)})
        return limits

    def image(self, context: Path, prebuilt: str | None) -> str:
        from proctor.contrib.benchmarks.mle_bench.agent_image import ensure_image

        return ensure_image(self, context, prebuilt)

    def warnings(self, limits: Sequence[Limits], route: Callable[[str], str] | None) -> list[str]:
        warnings, least = [], min(each.time for each in limits)
        if self.seconds and least < self.seconds:
            warnings.append(
                f"The agent's {CONFIG} counts on {format_duration(self.seconds)}, and an attempt may have only "
                f"{format_duration(least)}. TIME_LIMIT_SECS tells it so; its kwargs are left as they are."
            )
        for name in self.models:
            served = route(name) if route else name
            if name not in (served, served.partition("/")[2]):
                warnings.append(f"The agent's kwargs name {name}, and its calls for that model go to {served}.")
        return warnings


def _read_agent(folder: Path, agent_id: str | None) -> MleBenchAgent:
    """Reads an agent from its own folder. With an id, `folder` may also be a checkout or a folder of agents."""
    if agent_id and not (folder / CONFIG).is_file():
        folder = _folder_with(agent_id, folder)
    file = folder / CONFIG
    entries = _entries(file)
    agent_id = _choose(agent_id, entries, file)
    entry = _Entry.parse(entries[agent_id], file)
    if entry.privileged:
        raise ProctorError(
            f"The agent '{agent_id}' asks for a privileged container, from which it could reach the host and the "
            f"answers. If it works without one, remove `privileged` from {file}; for OpenHands, use --agent openhands."
        )
    if entry.kwargs and not entry.kwargs_type:
        raise ProctorError(f"'{agent_id}' in {file} has kwargs but no kwargs_type. Add argparse or omegaconf.")
    kwargs = {key: str(value) for key, value in (entry.kwargs or {}).items()}
    given = {name: str(value) for name, value in (entry.env_vars or {}).items() if value is not None}
    variables = {name: value for name, value in given.items() if name not in _FROM_GATEWAY}
    secrets = [secret for value in (*variables.values(), *kwargs.values()) if (secret := _secret(value))]
    models = [
        value
        for key, value in (entry.kwargs or {}).items()
        if _MODEL_KEY.search(key) and isinstance(value, str) and not _secret(value)
    ]
    protocols = {_FROM_GATEWAY[name] for name in (*given, *secrets) if name in _FROM_GATEWAY}
    protocols |= {family for model in models if (family := _family(model))}
    renamed = [f"{name}={_word(value)}" for name, value in variables.items() if _secret(value) not in (None, name)]
    seconds = variables.get("TIME_LIMIT_SECS", "")
    return MleBenchAgent(
        id=agent_id,
        folder=folder,
        dockerfile=_dockerfile(folder, entry.dockerfile),
        command=" ".join([*renamed, "bash /home/agent/start.sh", *_arguments(kwargs, entry.kwargs_type)]),
        variables={name: value for name, value in variables.items() if not _secret(value)},
        secrets=sorted(set(secrets) - set(_FROM_GATEWAY)),
        models=list(dict.fromkeys(models)),
        protocols=sorted(protocols),
        seconds=int(seconds) if re.fullmatch("[1-9][0-9]{0,8}", seconds) else None,
    )


def _entries(file: Path) -> dict[str, dict[str, Any]]:
    """Returns the agents of a config.yaml by id. Its other top-level keys only hold anchors."""
    import yaml

    from proctor.contrib.benchmarks.common.yaml_files import read_yaml

    try:
        content = read_yaml(file)
    except yaml.YAMLError as error:
        raise ProctorError(f"{file} is not valid YAML. Fix it and try again:\n{error}") from None
    items = content.items() if isinstance(content, dict) else ()
    return {str(key): value for key, value in items if isinstance(value, dict) and {"start", "dockerfile"} & set(value)}


def _choose(agent_id: str | None, entries: dict[str, dict[str, Any]], file: Path) -> str:
    ids = [each for each in entries if each != "defaults"] or list(entries)
    if not ids:
        raise ProctorError(
            f"{file} names no MLE-bench agent: no key in it has `start` and `dockerfile`. "
            "Add those, or give the folder an agent.toml."
        )
    if (wanted := agent_id or (ids[0] if len(ids) == 1 else file.parent.name)) in entries:
        return wanted
    cause = f"has no agent '{agent_id}'.{did_you_mean(agent_id, ids)}" if agent_id else "has several agents."
    raise ProctorError(f"{file} {cause} Choose one with --agent-id: {', '.join(ids)}.")


def _agent_folders(root: Path) -> list[Path]:
    files = sorted([*root.glob(f"*/{CONFIG}"), *root.glob(f"agents/*/{CONFIG}")])
    return [file.parent for file in files if any(file.parent.glob("**/*Dockerfile*"))]


def _folder_with(agent_id: str, root: Path) -> Path:
    known = {folder: _entries(folder / CONFIG) for folder in _agent_folders(root)}
    found = [folder for folder, entries in known.items() if agent_id in entries]
    if len(found) == 1:
        return found[0]
    hint = did_you_mean(agent_id, [each for entries in known.values() for each in entries])
    cause = f"is in both {found[0]} and {found[1]}." if found else f"is in no {CONFIG} under {root}.{hint}"
    raise ProctorError(f"The agent '{agent_id}' {cause} Give its folder with --agent.")


def _dockerfile(folder: Path, path: str) -> Path:
    """Finds the Dockerfile. Its path starts at MLE-bench's `agents`, but the folder may have been moved since."""
    parts = () if path.startswith("/") or ".." in path or "\0" in path else PurePosixPath(path).parts
    for start in range(len(parts)):
        if (file := folder.joinpath(*parts[start:])).is_file():
            return file
    raise ProctorError(f"{folder / CONFIG} names the Dockerfile '{path}', which is not in that folder. Put it there.")


def _arguments(kwargs: dict[str, str], style: str | None) -> Iterator[str]:
    for key, value in kwargs.items():
        if style == "argparse":
            yield f"{shlex.quote(f'--{key}')} {_word(value)}"
        else:
            yield f"{shlex.quote(key)}={_word(value)}"


def _word(value: str) -> str:
    return f'"${secret}"' if (secret := _secret(value)) else shlex.quote(value)


def _secret(value: str) -> str | None:
    return match[1] if (match := _SECRET.match(value)) else None


def _family(model: str) -> Api | None:
    return next((protocol for pattern, protocol in _FAMILIES.items() if re.match(pattern, model)), None)


class MleBenchFormat:
    """A folder with a config.yaml, a Dockerfile and a start.sh."""

    def read(self, folder: Path, agent_id: str | None) -> Agent | None:
        if not (agent_id or (folder / CONFIG).is_file()):
            if _agent_folders(folder):
                raise ProctorError(f"{folder} holds agents for MLE-bench. Choose one, as with --agent-id dummy.")
            return None
        found = _read_agent(folder, agent_id)
        config = {
            "schema": schema_number(AgentConfig),
            "name": re.sub(r"[^A-Za-z0-9._-]+", "-", found.id).strip("._-")[:100] or "agent",
            "command": found.command,
            "env": found.variables,
            "protocols": found.protocols,
            "submits": ["table"],
        }
        return Agent(AgentConfig.parse(config, found.folder / CONFIG), found.folder, found)

    def adapt(self, job: Job, plan: Plan, obfuscated: str) -> Job:
        """Puts the job's texts into its home as plain files, since these agents edit and move them."""
        from proctor.contrib.benchmarks.mle_bench.agent_image import in_own_home

        for path, text in {**job.texts, "/home/instructions_obfuscated.txt": obfuscated}.items():
            file = job.home / Path(path).relative_to("/home")
            file.write_text(text, encoding="utf-8")
            file.chmod(0o755 if text.startswith("#!") else 0o644)
        variables = {"HOME": "/home/nonroot", "USER": "nonroot", **job.variables}
        variables |= {older: variables[name] for older, name in _OLDER_NAMES.items() if plan.models}
        # Where the host sets no limit, the agent's own is the one that holds.
        if "STEP_LIMIT" in plan.agent.env and not (plan.models and plan.models.steps):
            variables["STEP_LIMIT"] = plan.agent.env["STEP_LIMIT"]
        *shell, command = job.command
        return replace(job, command=[*shell, in_own_home(command)], texts={}, variables=variables)


FORMAT = MleBenchFormat()
