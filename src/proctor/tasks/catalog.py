"""Finding tasks by id, folder, suite or list."""

import os
from collections.abc import Iterable
from pathlib import Path

from proctor.contrib.benchmarks.common import paths
from proctor.contrib.benchmarks.common.adapter import ADAPTERS
from proctor.core.catalogs import folders_with, suite_files
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.schemas import read_text
from proctor.core.text import quoted
from proctor.tasks.reader import read_task
from proctor.tasks.task import Task

TaskName = Task | str | os.PathLike[str]


def task_ids() -> list[str]:
    return [*folders_with("tasks", "task.toml"), *paths.task_ids()]


def suite_names() -> list[str]:
    return [*suite_files(), *paths.suite_names()]


def load_task(name: TaskName) -> Task:
    """A task by folder or catalogue id. A task's folder wins, so that a new built-in id never takes its place."""
    if isinstance(name, Task):
        return name
    path = Path(name)
    if not os.path.isfile(path / "task.toml") and (folder := _in_catalog(name)):
        return _read_listed(folder, str(name))
    if os.path.isdir(path):
        return read_task(path, _find_parent)
    if path.name == "task.toml" and path.is_file():
        return read_task(path.parent, _find_parent)
    if _suite_file(name):
        raise ProctorError(f"'{name}' is a suite, and one task is needed. `proctor tasks {name}` lists its tasks.")
    benchmark = str(path.parent).removesuffix(paths.OBFUSCATED)
    if benchmark in ADAPTERS and benchmark not in paths.registered():
        raise ProctorError(f"{quoted(name, 200)} is not registered. Run `proctor upstream add {benchmark} CHECKOUT`.")
    raise ProctorError(
        f"Unknown task {quoted(name, 200)}: it is neither in the catalogue nor a folder."
        f"{did_you_mean(str(name), [*task_ids(), *suite_names()])} `proctor tasks` lists the tasks and suites."
    )


def load_origin(origin: str) -> Task:
    """As a plan or a suite names it: an id means the catalogue's, whatever lies in the working folder."""
    return _read_listed(folder, origin) if (folder := _in_catalog(origin)) else load_task(origin)


def load_tasks(names: TaskName | Iterable[TaskName]) -> list[Task]:
    """The tasks that ids, folders, suites and text files of ids stand for, each once, in order."""
    found: dict[str, Task] = {}
    for name in [names] if isinstance(names, Task | str | os.PathLike) else names:
        for task in _expand(name, ()):
            if found.setdefault(task.id, task).folder != task.folder:
                raise ProctorError(
                    f"Two tasks have the id '{task.id}': {found[task.id].folder} and {task.folder}. Rename one."
                )
    if not found:
        raise ProctorError("No task was named. `proctor tasks` lists the tasks and suites.")
    return list(found.values())


def _in_catalog(name: TaskName) -> Path | None:
    if not isinstance(name, str):
        return None
    # A path is told from an id first, since looking for installed catalogues takes time.
    return paths.task_folder(name) if os.sep in name else folders_with("tasks", "task.toml").get(name)


def _read_listed(folder: Path, task_id: str) -> Task:
    if (task := read_task(folder, _find_parent)).id != task_id:
        raise ProctorError(f"{folder} is in a catalogue, so it must be named as its task, '{task.id}'. Rename it.")
    return task


def _suite_file(name: TaskName) -> Path | None:
    return (suite_files().get(name) or paths.suite_file(name)) if isinstance(name, str) else None


def _find_parent(name: str, variant: Path) -> Path:
    """One beside the variant goes before a catalogue's, so that a catalogue's tasks stay among themselves."""
    for folder in (variant.resolve().parent / name if os.sep not in name else variant / name, _in_catalog(name)):
        if folder and os.path.isfile(folder / "task.toml"):
            return folder
    raise ProctorError(
        f"The parent of {variant}, {quoted(name, 200)}, is neither in the catalogue nor a task's folder."
        f"{did_you_mean(name, task_ids())} Fix `parent` in its task.toml."
    )


def _expand(name: TaskName, within: tuple[Path, ...]) -> list[Task]:
    if isinstance(name, Task) or os.path.isfile(Path(name, "task.toml")):
        return [load_task(name)]
    if folder := _in_catalog(name):
        return [_read_listed(folder, str(name))]
    path = _suite_file(name) or Path(name)
    if not os.path.isfile(path) or path.name == "task.toml":
        return [load_task(name)]
    if path in within:
        raise ProctorError(f"The suite '{name}' includes itself. Remove that line.")
    tasks, seen = [], set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if (entry := line.partition("#")[0].strip()) and entry not in seen:
            seen.add(entry)
            beside = path.parent / entry
            try:
                if _suite_file(entry):
                    tasks += _expand(entry, (*within, path))
                else:
                    tasks.append(load_task(beside) if os.path.isfile(beside / "task.toml") else load_origin(entry))
            except ProctorError as error:
                raise ProctorError(f"{path}, line {number}: {error}") from None
    return tasks
