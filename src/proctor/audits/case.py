"""What every check of an audit is given."""

from dataclasses import dataclass
from pathlib import Path

from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Attempt
from proctor.tasks.task import Task


@dataclass(frozen=True)
class AuditCase:
    plan: Plan
    planned: PlannedTask
    attempt: Attempt
    starter: Path | None
    """The code that the agent started from. None if there was none, or the task is not at hand."""
    description: str | None
    """None if the task is not at hand."""
    task: Task | None = None
    """None unless it is at hand, just as it was run."""
