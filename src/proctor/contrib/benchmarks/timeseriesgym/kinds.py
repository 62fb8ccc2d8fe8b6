"""TimeSeriesGym's further kinds of task. Loading a task imports its kind, so the graders are imported only on use."""

from pathlib import Path

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.grading.kinds import UpstreamKind, UpstreamTable, room_for_text, validate_table
from proctor.core import caps
from proctor.core.masking import Masker
from proctor.core.units import format_duration, format_size
from proctor.core.untrusted import Copied
from proctor.grading.kinds.table import size_in_words
from proctor.records.grade import Grade, Validation
from proctor.tasks.kinds import FILE_ASSIGNMENT, GradingRequest
from proctor.tasks.provenance import TABLE_FILE
from proctor.tasks.task import Task
from proctor.tasks.upstream import ExtraFiles


class UpstreamFolder(UpstreamTable):
    """A table with further files beside it, such as models or code. The request names the folder, or the table."""

    def validate(self, request: GradingRequest) -> Validation:
        from proctor.contrib.benchmarks.common.invoke import CodeRunner
        from proctor.contrib.benchmarks.timeseriesgym.grader import validate_folder

        if not request.path.is_dir() and request.path.name != TABLE_FILE:
            # A table that is posted to the validation server has no name, and nothing beside it.
            note = "Only this table was checked. Give the submission's folder to check the rest."
            return validate_table(request, note)
        with CodeRunner.of(request) as runner:
            return validate_folder(request, runner, {})

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.common.invoke import CodeRunner
        from proctor.contrib.benchmarks.timeseriesgym.grader import grade_folder

        with CodeRunner.of(request) as runner:
            return grade_folder(request, runner)

    def extra_files(self, task: Task) -> list[str]:
        return extra_files_of(task).required

    def limits(self, task: Task) -> list[str]:
        most = format_size(caps.MAX_SIZE)
        beside = f"The files that are graded beside it must be plain ones, of at most {most} in all"
        if extra_files_of(task).models:
            beside += f", and the models must load in {format_duration(caps.FILE_READING_TIME)}"
        return [*super().limits(task), f"{beside}."]

    def collect(self, task: Task, home: Path, target: Path, masker: Masker | None) -> dict[str, Copied]:
        from proctor.contrib.benchmarks.timeseriesgym.grader import copy_beside

        return {"submission": copy_beside(extra_files_of(task), home / "submission", target / "submission", masker)}


class UpstreamFile(UpstreamKind):
    """Arrays, a pickle or a Python file, which only a sandbox opens."""

    def validate(self, request: GradingRequest) -> Validation:
        from proctor.contrib.benchmarks.common.invoke import CodeRunner
        from proctor.contrib.benchmarks.timeseriesgym.grader import validate_file

        with CodeRunner.of(request) as runner:
            return validate_file(request, runner)

    def grade(self, request: GradingRequest) -> Grade:
        from proctor.contrib.benchmarks.common.invoke import CodeRunner
        from proctor.contrib.benchmarks.timeseriesgym.grader import grade_file

        with CodeRunner.of(request) as runner:
            return grade_file(request, runner)

    def assignment(self, task: Task) -> str:
        upstream = upstream_of(task)
        form = f"of /home/data/{upstream.sample_file.name}"
        return FILE_ASSIGNMENT.format(metric=task.metric, direction=task.direction, file=upstream.file, form=form)

    def limits(self, task: Task) -> list[str]:
        loading = format_duration(caps.FILE_READING_TIME)
        limits = f"The file may take {size_in_words(room_for_text(task))}, and must load in {loading}."
        if self.file_name(task).endswith(".py"):
            limits += f" Its tests may take {format_duration(caps.FILE_GRADING_TIME)}."
        return [limits]

    def public_facts(self, task: Task) -> dict[str, object]:
        return {"kind": "file", **super().public_facts(task)}


def extra_files_of(task: Task) -> ExtraFiles:
    return upstream_of(task).beside or ExtraFiles()


FOLDER, FILE = UpstreamFolder(), UpstreamFile()
