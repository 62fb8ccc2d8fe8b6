"""Finding what a task's own grader would refuse, by running it with public tables in place of the answers."""

import shutil
from dataclasses import replace
from pathlib import Path

from proctor.core.scratch import scratch
from proctor.records.grade import Grade, Status, Validation
from proctor.tasks.kinds import GradingRequest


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
