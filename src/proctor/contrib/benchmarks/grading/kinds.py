"""The kind of task whose table a benchmark's grader scores.

Loading a task imports its kind, so the graders are imported only when they are needed.
"""

from proctor.contrib.benchmarks.common.data import UpstreamData, submission_columns, upstream_of
from proctor.core import caps
from proctor.grading.kinds.table import table_assignment, table_facts, table_limits
from proctor.records.grade import Grade, GraderError, Validation
from proctor.tasks.kinds import GradingRequest, TaskKind
from proctor.tasks.task import Task, TaskData


class UpstreamKind(TaskKind):
    """A file that the benchmark's own grader scores, in a sandbox."""

    def config_mistake(self, task: Task) -> str | None:
        if not task.config.upstream:
            return "submission.kind: only a task that `proctor upstream add` wrote can be of this kind"
        return super().config_mistake(task)

    def file_name(self, task: Task) -> str:
        return upstream_of(task).file

    def size_limit(self, data: TaskData) -> int:
        from proctor.grading.predictions import size_limit

        return size_limit(data)


class UpstreamTable(UpstreamKind):
    """A table. Proctor reads and checks it, and the grader gets only its predictions."""

    def validate(self, request: GradingRequest) -> Validation:
        """The grader never runs on the answers here, since its exceptions can quote them."""
        from proctor.grading.submissions import confirmed_by_dry_run

        validation, upstream = validate_table(request), upstream_of(request.task)
        parses_text = upstream.cells.values in ("text", "label")  # such as masks, on which it has rules of its own
        if parses_text and not upstream.gold and upstream.answers.endswith(".csv"):
            # Such graders often parse the answers first, and just fail on malformed ones.
            return confirmed_by_dry_run(validation, request, ("invalid", "grader_error"))
        return validation

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.common.invoke import CodeRunner
        from proctor.contrib.benchmarks.grading.grader import grade_tables

        with CodeRunner.of(request) as runner:
            return grade_tables(runner, [(request.task, request.data, request.path)])[0]

    def assignment(self, task: Task) -> str:
        if upstream_of(task).has_public_sample:
            return table_assignment(task)
        return table_assignment(task, "the sample submission that the description gives")

    def limits(self, task: Task) -> list[str]:
        most_rows = caps.MAX_EVENT_ROWS if upstream_of(task).rows == "any" else None
        return [table_limits(room_for_text(task), most_rows)]

    def public_facts(self, task: Task) -> dict[str, object]:
        columns = submission_columns(task)
        return table_facts(task, columns.id, columns.targets)

    def data_fault(self, task: Task, data: TaskData) -> str | None:
        from proctor.contrib.benchmarks.grading.submission import read_sample

        try:
            read_sample(task, data)
        except GraderError as error:
            return str(error)
        return None


def validate_table(request: GradingRequest, *notes: str) -> Validation:
    from proctor.contrib.benchmarks.grading.submission import read_submission
    from proctor.tables.errors import TableError

    try:
        submission = read_submission(request.task, request.data, request.path)
    except TableError as error:
        return Validation(status="invalid", problems=list(error.problems))
    except GraderError:
        problem = "The task's sample is broken, so no file can be checked. Its data must be prepared again."
        return Validation(status="grader_error", problems=[problem])
    return Validation(status="valid", notes=[*submission.notes, *notes])


def room_for_text(task: Task) -> int:
    upstream = upstream_of(task)
    return UpstreamData(upstream.public, upstream.private, upstream).room_for_text


TABLE = UpstreamTable()
