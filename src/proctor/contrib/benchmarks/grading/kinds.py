"""The forms of submission that a benchmark's grader takes: a table, another file, or a table with files beside it.

Loading a task imports its kind, so each imports its graders only when it grades.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.columns import submission_columns
from proctor.contrib.benchmarks.common.data import UpstreamData, require_registered, upstream_of
from proctor.contrib.benchmarks.common.paths import code_beside
from proctor.core import caps
from proctor.core.units import format_duration, format_size
from proctor.grading.kinds.table import size_in_words, table_assignment, table_facts, table_limits
from proctor.records.grade import Grade, GraderError, Validation
from proctor.tasks.kinds import FILE_ASSIGNMENT, GradingRequest, TaskKind
from proctor.tasks.task import Task, TaskData
from proctor.tasks.upstream import ExtraFiles

if TYPE_CHECKING:
    from proctor.core.masking import Masker
    from proctor.core.untrusted import Copied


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
        from proctor.grading.dry_run import confirmed_by_dry_run

        validation, upstream = _validate_table(request), upstream_of(request.task)
        parses_text = upstream.cells.values in ("text", "label")  # such as masks, on which it has rules of its own
        if parses_text and not upstream.gold and upstream.answers.endswith(".csv"):
            # Such graders often parse the answers first, and just fail on malformed ones.
            return confirmed_by_dry_run(validation, request, ("invalid", "grader_error"))
        return validation

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.grading.batch import GraderBatch
        from proctor.core.scratch import scratch
        from proctor.sandbox.registry import choose_sandbox

        require_registered(request.task)
        with scratch() as work:
            batch, code = GraderBatch(work), code_beside(request.task.folder)
            batch.add(request.task, request.data, request.path)
            (grade,) = batch.grade(code, lambda: choose_sandbox(request.sandbox), request.should_stop)
        return grade

    def assignment(self, task: Task) -> str:
        if upstream_of(task).has_public_sample:
            return table_assignment(task)
        return table_assignment(task, "the sample submission that the description gives")

    def limits(self, task: Task) -> list[str]:
        most_rows = caps.MAX_EVENT_ROWS if upstream_of(task).rows == "any" else None
        return [table_limits(_room_for_text(task), most_rows)]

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


class UpstreamFolder(UpstreamTable):
    """A table with further files beside it, such as models or code."""

    def validate(self, request: GradingRequest) -> Validation:
        from proctor.contrib.benchmarks.grading.folders import FolderGrading

        if request.path.is_dir() or request.path.name == self.file_name(request.task):
            with FolderGrading.of(request) as grading:
                return grading.validate(request.path)
        # A table that is posted to the validation server has no name, and nothing beside it.
        return _validate_table(request, "Only this table was checked. Give the submission's folder to check the rest.")

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.grading.folders import FolderGrading

        with FolderGrading.of(request) as grading:
            return grading.grade(request.path)

    def extra_files(self, task: Task) -> list[str]:
        return _beside(task).required

    def limits(self, task: Task) -> list[str]:
        most = format_size(caps.MAX_SIZE)
        beside = f"The files that are graded beside it must be plain ones, of at most {most} in all"
        if _beside(task).models:
            beside += f", and the models must load in {format_duration(caps.FILE_READING_TIME)}"
        return [*super().limits(task), f"{beside}."]

    def collect(self, task: Task, home: Path, target: Path, masker: "Masker | None") -> "dict[str, Copied]":
        from proctor.contrib.benchmarks.grading.folders import copy_beside

        return {"submission": copy_beside(_beside(task), home / "submission", target / "submission", masker)}


class UpstreamFile(UpstreamKind):
    """Arrays, a pickle or a Python file, which only a sandbox opens."""

    def validate(self, request: GradingRequest) -> Validation:
        from proctor.contrib.benchmarks.grading.files import FileGrading

        with FileGrading.of(request) as grading:
            return grading.validate(request.path)

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.grading.files import FileGrading

        with FileGrading.of(request) as grading:
            return grading.grade(request.path)

    def assignment(self, task: Task) -> str:
        upstream = upstream_of(task)
        form = f"of /home/data/{upstream.sample_file.name}"
        return FILE_ASSIGNMENT.format(metric=task.metric, direction=task.direction, file=upstream.file, form=form)

    def limits(self, task: Task) -> list[str]:
        loading = format_duration(caps.FILE_READING_TIME)
        limits = f"The file may take {size_in_words(_room_for_text(task))}, and must load in {loading}."
        if self.file_name(task).endswith(".py"):
            limits += f" Its tests may take {format_duration(caps.FILE_GRADING_TIME)}."
        return [limits]

    def public_facts(self, task: Task) -> dict[str, object]:
        return {"kind": "file", **super().public_facts(task)}


def _validate_table(request: GradingRequest, *notes: str) -> Validation:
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


def _room_for_text(task: Task) -> int:
    upstream = upstream_of(task)
    return UpstreamData(upstream.public, upstream.private, upstream).room_for_text


def _beside(task: Task) -> ExtraFiles:
    return upstream_of(task).beside or ExtraFiles()


TABLE, FOLDER, FILE = UpstreamTable(), UpstreamFolder(), UpstreamFile()
