"""Preparing a task, and validating and grading a submission."""

import os
from collections.abc import Sequence
from pathlib import Path

from proctor.core.errors import ProctorError, os_errors_explained
from proctor.grading.submissions import grade_submission, validate_submission
from proctor.records.grade import Grade, Validation
from proctor.tasks.catalog import TaskName, load_task
from proctor.tasks.instances import choose_instance
from proctor.tasks.task import Task, TaskData


@os_errors_explained()
def prepare(task: TaskName, *, sandbox: str | None = None, instance: str | None = None) -> Path:
    """Prepares a task's data unless it is cached.

    Args:
        task: A task, its id or its folder.
        sandbox: The sandbox for the task's scripts and any submitted code, named as for `--sandbox`.
        instance: The secret of a fresh instance of the task; by default PROCTOR_INSTANCE, if it is set.

    Returns:
        The folder that agents see as /home/data.

    Raises:
        ProctorError: If the task is unknown or has a mistake, or its data cannot be fetched or prepared.
    """
    return _prepared(load_instance(task, instance, sandbox), sandbox).public


@os_errors_explained()
def grade(
    task: TaskName,
    file: str | os.PathLike[str],
    *,
    sandbox: str | None = None,
    instance: str | None = None,
    code: str | os.PathLike[str] | None = None,
    subtasks: Sequence[str] = (),
) -> Grade:
    """Scores a file of predictions, or a program's folder.

    Args:
        task: A task, its id or its folder.
        file: The submitted file or folder.
        sandbox: The sandbox for the task's scripts and any submitted code, named as for `--sandbox`.
        instance: The secret of a fresh instance of the task; by default PROCTOR_INSTANCE, if it is set.
        code: The folder of the code that made a table, for a task with checks.
        subtasks: The only sub-tasks of a program to grade; by default all.

    Returns:
        The grade. A malformed submission does not raise: the result has `status="invalid"` and lists `problems`.

    Raises:
        ProctorError: If the task is unknown, its data cannot be prepared, or an argument does not suit it.
    """
    task = load_instance(task, instance, sandbox)
    if code is not None and not os.path.isdir(code):
        raise ProctorError(f"{code} is not a folder. Give --code the folder of the code that made the predictions.")
    return grade_submission(
        task,
        grading_data(task, sandbox),
        _submitted(task, file),
        sandbox,
        code=None if code is None else Path(code).resolve(),
        subtasks=[subtasks] if isinstance(subtasks, str) else subtasks,
    )


@os_errors_explained()
def validate(
    task: TaskName, file: str | os.PathLike[str], *, sandbox: str | None = None, instance: str | None = None
) -> Validation:
    """Checks a submission as an agent's validator does: with public data alone, and without a score.

    Args:
        task: A task, its id or its folder.
        file: The submitted file or folder.
        sandbox: The sandbox for the task's scripts and any submitted code, named as for `--sandbox`.
        instance: The secret of a fresh instance of the task; by default PROCTOR_INSTANCE, if it is set.

    Returns:
        The verdict. A malformed submission does not raise: the result has `status="invalid"` and lists `problems`.

    Raises:
        ProctorError: If the task is unknown, or its data cannot be prepared.
    """
    task = load_instance(task, instance, sandbox)
    return validate_submission(task, grading_data(task, sandbox), _submitted(task, file), sandbox)


def load_instance(name: TaskName, secret: str | None, sandbox: str | None) -> Task:
    """Loads a task's fresh instance for `secret` or PROCTOR_INSTANCE, or without either its standard one."""
    task, instance = load_task(name), choose_instance(secret)
    if not instance or (task.instance and secret is None):
        return task
    from proctor.grading.anchors.measure import fresh_instance
    from proctor.sandbox.registry import choose_sandbox

    return fresh_instance(task.with_instance(None), instance, choose_sandbox(sandbox))


def _submitted(task: Task, path: str | os.PathLike[str]) -> Path:
    """Returns the path to grade. The user's own link to a folder is followed, though none inside it is."""
    return Path(path).resolve() if task.grades_folder else Path(path)


def grading_data(task: Task, sandbox: str | None) -> TaskData:
    """Returns the data to grade on, which is prepared only if the task's source cannot do without."""
    return task.source.grading_data(task) or _prepared(task, sandbox)


def _prepared(task: Task, sandbox: str | None) -> TaskData:
    from proctor.sandbox.registry import choose_sandbox
    from proctor.tasks.preparation import prepare_task

    return prepare_task(task, choose_sandbox(sandbox))
