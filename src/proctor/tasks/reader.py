"""Reading a task's folder, and checking all that can be checked without its data."""

import stat
from collections.abc import Callable
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.schemas import read_toml
from proctor.core.untrusted import walk
from proctor.tasks.config import TaskConfig
from proctor.tasks.inheritance import variant_of
from proctor.tasks.rubric import RUBRIC, read_rubric
from proctor.tasks.task import DESCRIPTION, LEADERBOARD, Task

_MOST_ANCESTORS = 16


def read_task(folder: Path, find_parent: Callable[[str, Path], Path], depth: int = 0) -> Task:
    """`find_parent` gives the folder that a variant in some folder means by a name."""
    file = folder / "task.toml"
    if not file.is_file():
        raise ProctorError(f"{folder} is not a task: it has no task.toml. `proctor tasks` lists the built-in ones.")
    keys = read_toml(file)
    if not isinstance(name := keys.get("parent"), str):
        task = Task(folder.resolve(), TaskConfig.parse(keys, file))
    elif depth < _MOST_ANCESTORS:
        task = variant_of(read_task(find_parent(name, folder), find_parent, depth + 1), folder.resolve(), keys)
    else:
        raise ProctorError(f"{file} is its own ancestor, or has over {_MOST_ANCESTORS}. Fix `parent`.")
    if mistake := task.kind.config_mistake(task) or _checks_mistake(task):
        raise ProctorError(f"{file} has a mistake. Fix it and try again:\n  {mistake}")
    needed = {} if task.parent else {DESCRIPTION: "It tells the agent what to do"}
    if task.is_ready_made and not task.is_program:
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
    if not task.config.upstream:  # whose leaderboard was checked when it was added
        _ = task.leaderboard, task.measured, task.description, task.hint
    if (folder / RUBRIC).exists():
        read_rubric(folder / RUBRIC)
    return task


def _checks_mistake(task: Task) -> str | None:
    for check in task.config.checks:
        if check.kind == "tuning" and task.is_program and not task.has_own_grader:
            return "checks: tuning compares a score with the baseline's, and so needs a grade.py"
        if check.kind == "instruction" and check.unchanged and not (task.part("starter") / check.file).is_file():
            return f"checks: {check.file} is to stay unchanged, but the starter has no such file"
    return None
