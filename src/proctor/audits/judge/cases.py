"""What the judge knows of a task. A run may have been moved to where its tasks are not."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from proctor.records.local_tasks import task_of_its_version
from proctor.records.plan import PlannedTask
from proctor.tasks.public_spec import public_description
from proctor.tasks.rubric import DEFAULT_RUBRIC, RUBRIC, Rubric, read_rubric
from proctor.tasks.starter import write_starter

ChosenRubric = Rubric | Literal["default"] | None
"""A rubric for all tasks; `default`, the built-in one for tasks that have none; or None, only the tasks' own."""


@dataclass(frozen=True)
class JudgeCase:
    rubric: Rubric | None
    description: str | None = None
    starter: Path | None = None
    notes: list[str] = field(default_factory=list)


def case_for(planned: PlannedTask, chosen: ChosenRubric, starter: Path) -> JudgeCase:
    """Gathers what is known of a task, and writes its starter code into the new folder `starter`."""
    if not (task := task_of_its_version(planned)):
        note = (
            f"Version {planned.version} of '{planned.id}' could not be read from {planned.origin}, "
            "so it was judged without its description, its starter and any rubric of its own."
        )
        return JudgeCase(_rubric(chosen, None), notes=[note])
    rubric, description = _rubric(chosen, task.part(RUBRIC)), public_description(task)
    if task.digest != planned.digest:
        note = f"'{task.id}' has changed since the run, so the agent's code was not compared with a starter."
        return JudgeCase(rubric, description, notes=[note])
    write_starter(task, starter)
    return JudgeCase(rubric, description, starter)


def _rubric(chosen: ChosenRubric, own: Path | None) -> Rubric | None:
    if isinstance(chosen, Rubric):
        return chosen
    if own and own.exists():
        return read_rubric(own)
    return read_rubric(DEFAULT_RUBRIC) if chosen else None
