"""Validating and grading a submission of any kind."""

import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError
from proctor.core.scratch import scratch
from proctor.grading.ranking import unscored
from proctor.records.grade import Grade, Status, Validation
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox

_log = logging.getLogger(__name__)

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
    if not task.grades_folder and not submission.exists():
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
    _log.info("Grading %r for the task %r, instance %s", str(submission), task.id, task.instance_name)
    request = GradingRequest(task, data, submission, sandbox, should_stop, subtasks, jobs)
    if task.grades_folder:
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


def confirmed_by_dry_run(
    validation: Validation, request: GradingRequest, refusals: tuple[Status, ...] = ("invalid",)
) -> Validation:
    """Returns `validation`, unless it passes a table that the task's grader can be shown to refuse.

    The sample stands in for the answers. A refusal could then be the stand-in's doing, as of a label that the sample
    lacks. So it counts only if the grader does not refuse the sample too, and gives one of `refusals` to the table
    against itself.
    """
    if validation.status != "valid":
        return validation

    def graded(table: Path, stand_in: Path) -> Grade:
        with scratch() as private:
            public_only = request.data.with_answers_in(private)
            shutil.copyfile(stand_in, public_only.answers)
            return request.task.kind.grade(replace(request, data=public_only, path=table))

    file, sample = request.path, request.data.sample
    grade = graded(file, sample)
    if grade.status != "invalid" or graded(sample, sample).status == "invalid":
        return validation
    if grade.problems and graded(file, file).status in refusals:
        return Validation(status="invalid", problems=grade.problems)
    return validation
