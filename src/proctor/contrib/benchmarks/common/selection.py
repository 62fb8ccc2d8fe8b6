"""Choosing the tasks of a run, where a suite may hold some that cannot be run."""

import os
from collections.abc import Iterable
from contextlib import suppress

from proctor.contrib.benchmarks.common.data import require_runnable, why_not_runnable
from proctor.core.errors import ProctorError
from proctor.tasks.catalog import TaskName, load_task, load_tasks
from proctor.tasks.task import Task


def runnable_tasks(names: TaskName | Iterable[TaskName]) -> tuple[list[Task], list[str]]:
    """The tasks to run, and a warning for each that is left out. One that is named by itself is refused instead."""
    given = [names] if isinstance(names, Task | str | os.PathLike) else list(names)
    tasks = load_tasks(given)
    reasons = {
        task.id: why for task in tasks if (why := task.config.upstream and why_not_runnable(task.config.upstream))
    }
    if reasons:
        require_runnable(tasks if len(reasons) == len(tasks) else _named_alone(given))
    warnings = [f"'{name}' was left out of this run and of its figures. {why}" for name, why in reasons.items()]
    return [task for task in tasks if task.id not in reasons], warnings


def _named_alone(names: Iterable[TaskName]) -> list[Task]:
    tasks = []
    for name in names:
        with suppress(ProctorError):  # a suite, or a text file of ids
            tasks.append(load_task(name))
    return tasks
