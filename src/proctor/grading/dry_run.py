"""Finding what a task's own grader would refuse, without its answers: it is run on public stand-ins for them."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.data import UpstreamData
from proctor.core.scratch import scratch
from proctor.grading.table_grader import grade_table
from proctor.records.grade import Grade
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox


def refusal_in_rehearsal(
    task: Task, data: TaskData, file: Path, sandbox: "str | Sandbox | None", should_stop: Callable[[], bool]
) -> list[str]:
    """Why the grader refuses a table that is valid in form. Empty if it does not, or if that cannot be told.

    The sample stands in for the answers. A refusal could then be the stand-in's doing, as of a label that the sample
    lacks. So it counts only if the grader does not refuse the sample too, and refuses the table against itself.
    """
    if not _has_rules_of_its_own(task):
        return []

    def graded(table: Path, stand_in: Path) -> Grade:
        with scratch() as private:
            public_only = _with_answers_in(private, data)
            shutil.copyfile(stand_in, public_only.answers)
            return grade_table(task, public_only, table, sandbox, should_stop)

    grade = graded(file, data.sample)
    if grade.status != "invalid" or graded(data.sample, data.sample).status == "invalid":
        return []
    # Upstream graders often parse the answers first, and just fail on malformed ones.
    refusals = ("invalid", "grader_error") if task.config.upstream else ("invalid",)
    return grade.problems if graded(file, file).status in refusals else []


def _has_rules_of_its_own(task: Task) -> bool:
    """Of upstream graders, those that parse text such as masks, and whose answers are shaped like a submission."""
    if not (upstream := task.config.upstream):
        return task.has_own_grader
    is_like_answers = not upstream.gold and upstream.answers.endswith(".csv")
    return (
        upstream.takes_table and not upstream.beside and upstream.cells.values in ("text", "label") and is_like_answers
    )


def _with_answers_in(folder: Path, data: TaskData) -> TaskData:
    if isinstance(data, UpstreamData):
        return replace(
            data, private=folder, upstream=data.upstream.model_copy(update={"answers": str(folder / "a.csv")})
        )
    return replace(data, private=folder)
