"""Finding tasks by id, folder, suite or list."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from proctor.core.catalogs import suite_file
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.text import quoted
from proctor.tasks.config import SLASH_MISTAKE
from proctor.tasks.names import is_task_id
from proctor.tasks.reader import read_task
from proctor.tasks.sources import CATALOG_SOURCE, TASK_SOURCES, TaskSource, suite_entries
from proctor.tasks.task import Task

TaskName = Task | str | os.PathLike[str]


class SuiteName(str):
    """A name that means a suite, whatever the working folder holds."""


def task_ids() -> list[str]:
    """Returns the ids that the sources list. A source may have further tasks: ask `task_folder`."""
    return [_full_name(prefix, name) for prefix, source in TASK_SOURCES.all().items() for name in source.names()]


def suite_names() -> list[str]:
    """Returns the suites that the sources list."""
    return [_full_name(prefix, name) for prefix, source in TASK_SOURCES.all().items() for name in source.suites()]


def task_folder(task_id: TaskName) -> Path | None:
    """Returns the folder of the task with this id, or None if no source has one. A path is never an id."""
    if not isinstance(task_id, str):
        return None
    if "/" not in task_id:
        return TASK_SOURCES.get(CATALOG_SOURCE).load(task_id)
    source = _owner(task_id)
    return source.load(task_id.partition("/")[2]) if source else None


def is_suite(name: str) -> bool:
    return bool(suite_file(name)) or _source_suite(name) is not None


def load_task(name: TaskName) -> Task:
    """Loads one task.

    Args:
        name: A task's id or folder. A folder wins, so that a new built-in id never takes its place.

    Returns:
        The task. Its data is not prepared.

    Raises:
        ProctorError: If there is no such task, or its files have a mistake.
    """
    if isinstance(name, Task):
        return name
    path = Path(name)
    if not os.path.isfile(path / "task.toml") and (folder := task_folder(name)):
        return _read(folder, str(name))
    if os.path.isdir(path):
        return _read(path)
    if path.name == "task.toml" and path.is_file():
        return _read(path.parent)
    if isinstance(name, str) and is_suite(name):
        raise ProctorError(f"'{name}' is a suite, and one task is needed. `proctor tasks {name}` lists its tasks.")
    source = _owner(str(path))
    if source and (reason := source.why_unavailable()):
        raise ProctorError(f"{quoted(name, 200)} {reason}")
    raise ProctorError(
        f"Unknown task {quoted(name, 200)}: it is neither in the catalogue nor a folder."
        f"{did_you_mean(str(name), [*task_ids(), *suite_names()])} `proctor tasks` lists the tasks and suites."
    )


def load_origin(origin: str) -> Task:
    """Loads a task as a plan or a suite names it: an id means a source's task, whatever the working folder holds."""
    folder = task_folder(origin)
    return _read(folder, origin) if folder else load_task(origin)


def load_tasks(names: TaskName | Iterable[TaskName]) -> list[Task]:
    """Loads several tasks.

    Args:
        names: Task ids, task folders, suites and text files of ids; or one of these.

    Returns:
        The tasks that they stand for, each once, in order.

    Raises:
        ProctorError: If a name is unknown, a task has a mistake, two tasks share an id, or no task is named.
    """
    found: dict[str, Task] = {}
    for name in _as_list(names):
        for task in _expand(name):
            if found.setdefault(task.id, task).folder != task.folder:
                raise ProctorError(
                    f"Two tasks have the id '{task.id}': {found[task.id].folder} and {task.folder}. Rename one."
                )
    if not found:
        raise ProctorError("No task was named. `proctor tasks` lists the tasks and suites.")
    return list(found.values())


def runnable_tasks(names: TaskName | Iterable[TaskName]) -> tuple[list[Task], list[str]]:
    """Returns the tasks to run, and a warning for each that is left out. One that is named by itself is refused."""
    given = _as_list(names)
    tasks = load_tasks(given)
    reasons = {task.id: why for task in tasks if (why := task.source.why_not_runnable(task))}
    if len(reasons) == len(tasks):
        require_runnable(tasks)
    elif reasons:
        require_runnable(_named_alone(given))
    warnings = [f"'{name}' was left out of this run and of its figures. {why}" for name, why in reasons.items()]
    return [task for task in tasks if task.id not in reasons], warnings


def require_runnable(tasks: Iterable[Task]) -> None:
    reasons = {task.id: task.source.why_not_runnable(task) for task in tasks}
    faults = [f"'{name}' cannot be run. {reason}" for name, reason in reasons.items() if reason]
    if faults:
        raise ProctorError("\n".join(faults))


def _named_alone(names: Iterable[TaskName]) -> list[Task]:
    tasks = []
    for name in names:
        if not isinstance(name, SuiteName):
            with suppress(ProctorError):  # a suite, or a text file of ids
                tasks.append(load_task(name))
    return tasks


def _as_list(names: TaskName | Iterable[TaskName]) -> list[TaskName]:
    return [names] if isinstance(names, Task | str | os.PathLike) else list(names)


def _full_name(prefix: str, name: str) -> str:
    return name if prefix == CATALOG_SOURCE else f"{prefix}/{name}"


def _owner(name: str) -> TaskSource | None:
    """Returns the source that owns a name of the form `NAME/...`."""
    prefix, slash, _ = name.partition("/")
    return TASK_SOURCES.find(prefix) if slash and prefix != CATALOG_SOURCE and is_task_id(name) else None


def _read(folder: Path, listed_as: str | None = None) -> Task:
    task = read_task(folder, _find_parent)
    if listed_as not in (None, task.id):
        raise ProctorError(
            f"{folder} is listed as '{listed_as}', so it must be named as its task, '{task.id}'. Rename it."
        )
    for each in task.lineage[1:] if listed_as else task.lineage:
        if "/" in each.id and not each.config.upstream:
            own = task_folder(each.id)
            if not own or own.resolve() != each.folder:
                raise ProctorError(
                    f"{each.folder / 'task.toml'} has a mistake. Fix it and try again:\n  {SLASH_MISTAKE}"
                )
    return task


def _find_parent(name: str, variant: Path) -> Path:
    """One beside the variant goes before a catalogue's, so that a catalogue's tasks stay among themselves."""
    for folder in (variant.resolve().parent / name if os.sep not in name else variant / name, task_folder(name)):
        if folder and os.path.isfile(folder / "task.toml"):
            return folder
    raise ProctorError(
        f"The parent of {variant}, {quoted(name, 200)}, is neither in the catalogue nor a task's folder."
        f"{did_you_mean(name, task_ids())} Fix `parent` in its task.toml."
    )


def _expand(name: TaskName) -> list[Task]:
    if isinstance(name, SuiteName):
        return _suite(name, ()) or []
    if isinstance(name, Task) or os.path.isfile(Path(name, "task.toml")):
        return [load_task(name)]
    if folder := task_folder(name):
        return [_read(folder, str(name))]
    tasks = _suite(name, ()) if isinstance(name, str) else None
    if tasks is not None:
        return tasks
    path = Path(name)
    if os.path.isfile(path) and path.name != "task.toml":
        return _listed_in(path, ())
    return [load_task(name)]


def _source_suite(name: str) -> list[str] | None:
    prefix, _, rest = name.partition("/")
    source = _owner(name)
    names = source.suite(rest) if source else None
    return None if names is None else [f"{prefix}/{each}" for each in names]


def _suite(name: str, within: tuple[Path, ...]) -> list[Task] | None:
    if file := suite_file(name):
        if file in within:
            raise ProctorError(f"The suite '{name}' includes itself. Remove that line.")
        return _listed_in(file, within)
    ids = None if "/" not in name or task_folder(name) else _source_suite(name)
    try:
        return None if ids is None else [load_origin(task_id) for task_id in ids]
    except ProctorError as error:
        raise ProctorError(f"The suite '{name}' cannot be loaded: {error}") from None


def _listed_in(file: Path, within: tuple[Path, ...]) -> list[Task]:
    tasks = []
    for entry, number in suite_entries(file).items():
        beside = file.parent / entry
        try:
            suite = _suite(entry, (*within, file))
            if suite is not None:
                tasks += suite
            elif os.path.isfile(beside / "task.toml"):
                tasks.append(load_task(beside))
            else:
                tasks.append(load_origin(entry))
        except ProctorError as error:
            raise ProctorError(f"{file}, line {number}: {error}") from None
    return tasks
