"""Finding tasks by id, folder, suite or list, and reading them."""

import logging
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from proctor.core.catalogs import suite_file
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.schemas import read_toml
from proctor.core.text import quoted
from proctor.core.untrusted import walk
from proctor.tasks.config import SLASH_MISTAKE, TaskConfig
from proctor.tasks.inheritance import variant_of
from proctor.tasks.names import is_task_id
from proctor.tasks.rubric import RUBRIC, read_rubric
from proctor.tasks.sources import CATALOG_SOURCE, TASK_SOURCES, TaskSource, suite_entries
from proctor.tasks.task import DESCRIPTION, LEADERBOARD, Task

TaskName = Task | str | os.PathLike[str]
_MOST_ANCESTORS = 16

_log = logging.getLogger(__name__)


class SuiteName(str):
    """A name that means a suite, whatever the working folder holds."""


def task_ids(warn: Callable[[str], None] | None = None) -> list[str]:
    """Returns the ids that the sources list. A source may have further tasks: ask `task_folder`."""
    return _listed(lambda source: source.names(), warn)


def suite_names() -> list[str]:
    """Returns the suites that the sources list."""
    return _listed(lambda source: source.suites())


def naming_notes() -> list[str]:
    """Returns how to name the tasks that the sources do not list."""
    notes = []
    for prefix in TASK_SOURCES.names():
        with suppress(ProctorError):  # `task_ids` warns of a plugin that cannot be loaded
            notes.append(TASK_SOURCES.get(prefix).naming())
    return [note for note in notes if note]


def _listed(names_of: Callable[[TaskSource], Iterable[str]], warn: Callable[[str], None] | None = None) -> list[str]:
    """Returns the full names from every source. A plugin that fails is left out, and `warn` is told why."""
    found = []
    for prefix in TASK_SOURCES.names():
        try:
            found += [_full_name(prefix, name) for name in names_of(TASK_SOURCES.get(prefix))]
        except Exception as error:
            if prefix in TASK_SOURCES.builtin_names():
                raise
            cause = error if isinstance(error, ProctorError) else f"Its plugin raised {error!r}."
            if warn:
                warn(f"The tasks of '{prefix}' are not listed. {cause}")
    return found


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
        name: A task, its id or its folder. If a name is both an id and a task's folder, the folder is used.

    Returns:
        The task. Its data is not prepared: `prepare` does that.

    Raises:
        ProctorError: If there is no such task, the name is a suite's, or the task's files have a mistake.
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
    if source and (naming := source.naming()):
        raise ProctorError(f"Unknown task {quoted(name, 200)}. {naming}")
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
    if listed_as and (task := _from_source(listed_as, folder)):
        return task
    task = _read_folder(folder)
    _log.debug("Read the task %r from %r", task.id, str(folder))
    if listed_as not in (None, task.id):
        raise ProctorError(
            f"{folder} is listed as '{listed_as}', so it must be named as its task, '{task.id}'. Rename it."
        )
    for each in task.lineage[1:] if listed_as else task.lineage:
        if "/" in each.id and not each.is_upstream:
            own = task_folder(each.id)
            if not own or own.resolve() != each.folder:
                raise _config_error(each.folder, SLASH_MISTAKE)
    return task


def _from_source(task_id: str, folder: Path) -> Task | None:
    source = _owner(task_id)
    return source.read(task_id.partition("/")[2], folder) if source else None


def _read_parent(name: str, variant: Path, depth: int) -> Task:
    """Reads a variant's parent. A task beside the variant takes precedence over a catalogue's."""
    own = task_folder(name)
    for folder in (variant.resolve().parent / name if os.sep not in name else variant / name, own):
        if folder and os.path.isfile(folder / "task.toml"):
            return _read_folder(folder, depth)
    if own and (task := _from_source(name, own)):
        return task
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


def _read_folder(folder: Path, depth: int = 0) -> Task:
    """Reads a task and its ancestors, and checks all that can be checked without its data."""
    file = folder / "task.toml"
    if not file.is_file():
        raise ProctorError(f"{folder} is not a task: it has no task.toml. `proctor tasks` lists the built-in ones.")
    keys = read_toml(file)
    name = keys.get("parent")
    if not isinstance(name, str):
        task = Task(folder.resolve(), TaskConfig.parse(keys, file))
    elif depth < _MOST_ANCESTORS:
        task = variant_of(_read_parent(name, folder, depth + 1), folder.resolve(), keys)
    else:
        raise ProctorError(f"{file} is its own ancestor, or has over {_MOST_ANCESTORS}. Fix `parent`.")
    if mistake := task.kind.config_mistake(task) or _checks_mistake(task):
        raise _config_error(folder, mistake)
    needed = {} if task.parent else {DESCRIPTION: "It tells the agent what to do"}
    if task.is_ready_made and not task.grades_folder:
        needed |= dict.fromkeys(task.kind.required_data(task), "A task without a prepare.py needs it")
    if task.config.leaderboard:
        needed[LEADERBOARD] = "task.toml has a [leaderboard] section"
    for name, reason in needed.items():
        path = folder / name
        if not (path.is_file() if path.suffix else path.exists()):
            raise ProctorError(f"{path} is missing. {reason}: add the file.")
    for entry in walk(folder / "starter", skip=lambda path: path.rpartition("/")[2] == ".git"):
        if stat.S_ISLNK(entry.info.st_mode):
            raise ProctorError(f"{folder / 'starter' / entry.path} is a link. Replace it with a copy.")
    # A broken file must not wait to be found until an attempt has been paid for.
    if not task.is_upstream:  # whose leaderboard was checked when it was added
        _ = task.leaderboard, task.measured, task.description, task.hint
    if (folder / RUBRIC).exists():
        read_rubric(folder / RUBRIC)
    return task


def _checks_mistake(task: Task) -> str | None:
    for check in task.config.checks:
        if check.kind == "tuning" and task.grades_folder and not task.has_own_grader:
            return "checks: tuning compares a score with the baseline's, and so needs a grade.py"
        if check.kind == "instruction" and check.unchanged and not (task.part("starter") / check.file).is_file():
            return f"checks: {check.file} is to stay unchanged, but the starter has no such file"
    return None


def _config_error(folder: Path, mistake: str) -> ProctorError:
    return ProctorError(f"{folder / 'task.toml'} has a mistake. Fix it and try again:\n  {mistake}")
