"""The kind of task that takes a table of predictions."""

from typing import TYPE_CHECKING

from proctor.core import caps
from proctor.core.units import format_size
from proctor.tasks.config import built_in_metric_mistake
from proctor.tasks.kinds import GradingRequest, TaskKind
from proctor.tasks.public_spec import table_description
from proctor.tasks.task import ANSWERS, SAMPLE, Task, TaskData

if TYPE_CHECKING:
    from proctor.records.grade import Grade, Validation

_ASSIGNMENT = """\
Read /home/data/description.md, which says what to predict and describes the data in /home/data.
/home/data/task.json gives the columns and the metric for programs. Your predictions are scored by
{metric} against answers that you cannot see; a {direction} score is better.

WHAT TO HAND IN
- Write your predictions to /home/submission/submission.csv, as a plain file (not a link) with the ids
  and columns of {sample}.
- That file is graded as it stands when you exit or reach a limit. Hand in a simple model's
  predictions early, and replace them as you improve.
- Keep the code that made them in /home/code. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check the file's form, as often as you like. It gives no score.
  It also checks a file that you name, which it posts as the form field `file` to
  http://localhost:5000/validate.

RULES
1. Your predictions must come from a model or method that you fit to the data. Do not write them by
   hand, and do not label test rows yourself or recall their values."""


class TableKind(TaskKind):
    """A table with the ids and columns of a sample, which a built-in metric or the task's grade.py scores."""

    has_builtin_scoring = True

    def validate(self, request: GradingRequest) -> "Validation":
        from proctor.grading.submissions import confirmed_by_dry_run
        from proctor.grading.table_grader import validate_table

        validation = validate_table(request.task, request.data, request.path)
        return confirmed_by_dry_run(validation, request) if request.task.has_own_grader else validation

    def grade(self, request: GradingRequest) -> "Grade":
        from proctor.grading.table_grader import grade_table

        return grade_table(request.task, request.data, request.path, request.sandbox, request.should_stop)

    def assignment(self, task: Task) -> str:
        return table_assignment(task)

    def limits(self, task: Task) -> list[str]:
        return [table_limits()]

    def size_limit(self, data: TaskData) -> int:
        from proctor.grading.predictions import size_limit

        return size_limit(data)

    def description(self, task: Task) -> str:
        return table_description(task)

    def public_facts(self, task: Task) -> dict[str, object]:
        return table_facts(task, task.config.submission.id, task.config.submission.targets)

    def required_data(self, task: Task) -> list[str]:
        return [f"public/{SAMPLE}", f"private/{ANSWERS}"]

    def config_mistake(self, task: Task) -> str | None:
        return super().config_mistake(task) if task.has_own_grader else built_in_metric_mistake(task.config)

    def data_fault(self, task: Task, data: TaskData) -> str | None:
        from proctor.grading.table_grader import sample_mismatch

        return sample_mismatch(task, data)


def table_assignment(task: Task, sample: str = f"/home/data/{SAMPLE}") -> str:
    return _ASSIGNMENT.format(sample=sample, metric=task.metric, direction=task.direction)


def table_limits(room_for_text: int = 0, most_rows: int | None = None) -> str:
    """Returns the sentence on a table's size and rows. By default both follow from the sample's."""
    rows = f"{caps.TABLE_SPARE_ROWS:,} rows plus {caps.TABLE_TIMES_ROWS} times the sample's"
    if most_rows:
        rows = f"{most_rows:,} rows"
    return f"The table may take {size_in_words(room_for_text)}, also once unpacked,\n  and have {rows}."


def size_in_words(room_for_text: int) -> str:
    spare = format_size(caps.SUBMISSION_SPARE_SIZE + room_for_text)
    return f"{spare} plus {caps.SUBMISSION_TIMES_SAMPLE} times the sample's size"


def table_facts(task: Task, ids: list[str], targets: list[str]) -> dict[str, object]:
    """Returns the keys of task.json for a table with these columns."""
    config, metric = task.config, task.config.registered_metric
    return {
        "id_columns": ids,
        "target_columns": targets,
        "answer_columns": config.answer_columns or targets,
        "labels": config.submission.labels,
        "season": config.score.season,
        "quantiles": config.score.quantiles or ([0.5] if metric and metric.takes_quantiles else None),
    }


TABLE = TableKind()
