"""Finding the agents and tasks that a file names. A path starts at the file, never at the working folder."""

import os
import stat
from pathlib import Path

from proctor.agents.agent import Agent, agent_names, command_agent, load_agent
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.files import hash_file, hash_value, may_hold_credentials
from proctor.core.home import proctor_home
from proctor.core.text import quoted
from proctor.core.untrusted import walk
from proctor.runner.experiments.keys import AGENT_KEYS, Keys
from proctor.tasks.catalog import (
    SuiteName,
    TaskName,
    is_suite,
    load_origin,
    load_tasks,
    runnable_tasks,
    suite_names,
    task_folder,
    task_ids,
)
from proctor.tasks.task import Task


class PathResolver:
    """Loads each agent and task once, however many cells have it."""

    def __init__(self, file: Path) -> None:
        self._file = file.absolute()
        self._agents: dict[tuple[str | None, ...], Agent] = {}
        self._digests: dict[Path, str] = {}
        self._tasks: dict[tuple[str, ...], tuple[list[TaskName], list[Task], list[str]]] = {}

    def path(self, name: str) -> Path:
        return self._file.parent / os.path.expanduser(name)  # noqa: PTH111 - Path's raises at `~nobody`

    def agent(self, keys: Keys) -> Agent:
        if (named := tuple(keys.get(key) for key in AGENT_KEYS)) not in self._agents:
            self._agents[named] = self._load_agent(*named)
        return self._agents[named]

    def agent_digest(self, agent: Agent) -> str:
        """Hashes the files of the agent that a run would copy."""
        if not (folder := agent.folder):
            return ""
        if self._file.resolve().is_relative_to(folder):
            raise ProctorError(
                f"{self._file.name} is inside the agent's folder, so each edit of it would change the agent. "
                f"Move it out of {folder}."
            )

        def skip(path: str) -> bool:
            marks = (os.path.lexists(folder / path / name) for name in ("task.toml", "plan.json"))
            return may_hold_credentials(path) or folder / path == proctor_home() or any(marks)

        if folder not in self._digests:
            files = [entry.path for entry in walk(folder, skip) if stat.S_ISREG(entry.info.st_mode)]
            self._digests[folder] = hash_value({path: hash_file(folder / path) for path in files})
        return self._digests[folder]

    def tasks(self, written: list[str]) -> tuple[list[TaskName], list[Task], list[str]]:
        """Returns the names to give a run, the tasks that it will have, and a warning for each that is left out."""
        if (key := tuple(written)) not in self._tasks:
            names = [self._task_name(name) for name in written]
            self._tasks[key] = (names, *runnable_tasks(names))
        return self._tasks[key]

    def _load_agent(self, name: str | None, agent_id: str | None, command: str | None) -> Agent:
        if command and not (name or agent_id):
            return command_agent(command)
        if command or not name:
            raise ProctorError('Give either `agent` or `command`. To try one out: agent = "automl"')
        if name in agent_names() and not agent_id:
            return load_agent(name)
        if not any(os.path.isdir(self.path(each)) for each in (name, name.rpartition(":")[0]) if each):
            raise ProctorError(
                f"Unknown agent {quoted(name, 200)}: it is neither in the catalogue nor a folder, seen from the file."
                f"{did_you_mean(name, agent_names())} `proctor agents` lists them."
            )
        return load_agent(self.path(name), agent_id)

    def _task_name(self, name: str) -> TaskName:
        path = self.path(name)
        if os.path.isfile(path / "task.toml"):
            return path
        if task_folder(name):
            return load_origin(name)
        if is_suite(name):
            return SuiteName(name)
        if os.path.isfile(path):
            return path
        if not os.path.lexists(name):
            load_tasks(name)  # which says best why the name is unknown
        raise ProctorError(
            f"Unknown task {quoted(name, 200)}: paths start at the file, and {path} is no task."
            f"{did_you_mean(name, [*task_ids(), *suite_names()])}"
        )
