"""The input of every check of an audit."""

from dataclasses import dataclass
from pathlib import Path

from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Attempt
from proctor.tasks.task import Task


@dataclass(frozen=True)
class AuditCase:
    """One attempt, with what is known about its run and its task."""

    plan: Plan
    planned: PlannedTask
    attempt: Attempt
    starter: Path | None
    """The folder of code that the agent started from. None if there was none, or the task is not available."""
    description: str | None
    """The task's public description. None if the task is not available."""
    task: Task | None = None
    """The task itself. None unless it is available and unchanged since the run."""
