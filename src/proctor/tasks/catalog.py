"""Finding tasks by id, folder, suite or list."""

import os
from collections.abc import Iterable
from pathlib import Path

from proctor.base.errors import ProctorError, did_you_mean
from proctor.base.home import CATALOG
from proctor.base.records import read_text
from proctor.base.text import quoted
from proctor.tasks.task import Task, read_task

TaskName = Task | str | os.PathLike[str]


def task_ids() -> list[str]:
    return sorted(file.parent.name for file in CATALOG.glob("tasks/*/task.toml"))


def suite_names() -> list[str]:
    return sorted(file.stem for file in CATALOG.glob("suites/*.txt"))


def load_task(name: TaskName) -> Task:
    """A task by catalogue id or folder. The id wins: write `./name` for a folder of the same name."""
    if isinstance(name, Task):
        return name
    if isinstance(name, str) and name in task_ids():
        return read_task(CATALOG / "tasks" / name)
    path = Path(name)
    if os.path.isdir(path):
        return read_task(path)
    if path.name == "task.toml" and path.is_file():
        return read_task(path.parent)
    if str(name) in suite_names():
        raise ProctorError(f"'{name}' is a suite, and one task is needed. `proctor tasks {name}` lists its tasks.")
    raise ProctorError(
        f"Unknown task {quoted(name, 200)}: it is neither in the catalogue nor a folder."
        f"{did_you_mean(str(name), [*task_ids(), *suite_names()])} `proctor tasks` lists the tasks and suites."
    )


def load_tasks(names: TaskName | Iterable[TaskName]) -> list[Task]:
    """The tasks that ids, folders, suites and text files of ids stand for, each once, in order."""
    found: dict[str, Task] = {}
    for name in [names] if isinstance(names, Task | str | os.PathLike) else names:
        for task in _expand(name):
            if found.setdefault(task.id, task).folder != task.folder:
                raise ProctorError(
                    f"Two tasks have the id '{task.id}': {found[task.id].folder} and {task.folder}. Rename one."
                )
    if not found:
        raise ProctorError("No task was named. `proctor tasks` lists the tasks and suites.")
    return list(found.values())


def _expand(name: TaskName) -> list[Task]:
    if isinstance(name, Task) or name in task_ids():
        return [load_task(name)]
    path = CATALOG / "suites" / f"{name}.txt" if name in suite_names() else Path(name)
    if not os.path.isfile(path) or path.name == "task.toml":
        return [load_task(name)]
    tasks = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if entry := line.partition("#")[0].strip():
            beside = path.parent / entry
            try:
                if entry in suite_names():
                    tasks += _expand(entry)
                else:
                    tasks.append(load_task(beside if entry not in task_ids() and os.path.isdir(beside) else entry))
            except ProctorError as error:
                raise ProctorError(f"{path}, line {number}: {error}") from None
    return tasks
