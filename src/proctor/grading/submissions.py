"""Validating and grading a submission of any kind."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError
from proctor.grading.ranking import unscored
from proctor.records.grade import Grade, Validation
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox

SCORED_IN_PART = "It does not load, so every check that runs it will score 0."
"""Starts the note on a program that does not load. It is valid, since static checks still score it."""


def validate_submission(
    task: Task,
    data: TaskData,
    submission: Path,
    sandbox: "str | Sandbox | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Validation:
    """Checks a submitted file or folder with public data alone."""
    if not task.is_program and not submission.exists():
        return Validation(status="missing", problems=[f"There is no file {submission}."])
    return task.kind.validate(GradingRequest(task, data, submission, sandbox, should_stop))


def grade_submission(
    task: Task,
    data: TaskData,
    submission: Path,
    sandbox: "str | Sandbox | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    code: Path | None = None,
    subtasks: Sequence[str] = (),
    jobs: int | None = None,
) -> Grade:
    """Scores a submitted file or folder. `code` is the folder that made a file, for the task's checks."""
    request = GradingRequest(task, data, submission, sandbox, should_stop, subtasks, jobs)
    if task.is_program:
        if code:
            raise ProctorError(f"Task '{task.id}' takes a program, which is its own code. Leave out --code.")
        return task.kind.grade(request)
    if subtasks:
        kind = task.config.submission.kind
        raise ProctorError(f"Task '{task.id}' takes a {kind}, and has no sub-tasks. Leave out --subtask.")
    return with_skills(grade_file(request), request, code)


def grade_file(request: GradingRequest) -> Grade:
    """Scores a submitted file, without the task's checks of the code that made it."""
    if not request.path.exists():
        return unscored(request.task, "missing", f"There is no file {request.path}.")
    return request.task.kind.grade(request)


def with_skills(grade: Grade, request: GradingRequest, code: Path | None) -> Grade:
    """Adds to a file's grade the task's checks of the code that made it."""
    if not request.task.config.checks:
        return grade
    from proctor.grading.programs.runner import ProgramRunner
    from proctor.grading.programs.skills import grade_skills
    from proctor.grading.whole_folder import staged

    with staged(request.task, code) if code else nullcontext() as copy:
        handed_in = copy if copy and copy.hashes else None
        skills = grade_skills(ProgramRunner.of(request), handed_in, grade.score)
    return grade.model_copy(update={"skills": skills})
