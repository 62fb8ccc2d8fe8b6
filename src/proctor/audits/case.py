"""The input of every check of an audit."""

import os
from dataclasses import dataclass
from pathlib import Path

from proctor.records.folder import attempt_folder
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

    @property
    def to_run(self) -> str:
        """The relative path from the attempt's folder to the run's. A citation's file is told from the former."""
        return os.path.relpath(".", attempt_folder(Path(), self.planned.id, self.attempt.seed))
