"""Preparing a task, and grading a file."""

import os
from pathlib import Path

from proctor.base.errors import os_errors_explained
from proctor.grading.grader import grade_table, validate_table
from proctor.grading.verdicts import Grade, Validation
from proctor.tasks.catalog import TaskName, load_task
from proctor.tasks.task import Task, TaskData


@os_errors_explained()
def prepare(task: TaskName, *, sandbox: str | None = None) -> Path:
    """Prepares a task's data unless it is cached, and returns the folder that agents see as /home/data."""
    return _prepared(load_task(task), sandbox).public


@os_errors_explained()
def grade(task: TaskName, file: str | os.PathLike[str], *, sandbox: str | None = None) -> Grade:
    """Scores a file of predictions. A bad file is no error: it gets the status `invalid`, with reasons."""
    task = load_task(task)
    return grade_table(task, _data(task, sandbox), Path(file), sandbox)


@os_errors_explained()
def validate(task: TaskName, file: str | os.PathLike[str], *, sandbox: str | None = None) -> Validation:
    """Checks a file as an agent's validator does: against the public sample, and without a score."""
    task = load_task(task)
    return validate_table(task, _data(task, sandbox), Path(file))


def _data(task: Task, sandbox: str | None) -> TaskData:
    """A ready-made task is graded where it lies, with no cache and no sandbox."""
    return TaskData(task.folder / "public", task.folder / "private") if task.is_ready_made else _prepared(task, sandbox)


def _prepared(task: Task, sandbox: str | None) -> TaskData:
    from proctor.sandbox.choice import choose_sandbox
    from proctor.tasks.preparation import prepare_task

    return prepare_task(task, choose_sandbox(sandbox))
