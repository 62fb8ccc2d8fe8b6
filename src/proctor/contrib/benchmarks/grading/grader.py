"""Validating and grading one submission for an upstream task."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.contrib.benchmarks.common.data import require_registered, upstream_of
from proctor.contrib.benchmarks.common.paths import code_beside
from proctor.contrib.benchmarks.grading.submission import read_sample, read_submission
from proctor.records.grade import Grade, GraderError, Validation
from proctor.tables.errors import TableError
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.grading.files import FileGrading
    from proctor.contrib.benchmarks.grading.folders import FolderGrading
    from proctor.sandbox.protocol import Sandbox


def validate_upstream(
    task: Task, data: TaskData, file: Path, sandbox: "str | Sandbox | None", should_stop: Callable[[], bool]
) -> Validation:
    """Their grader is not run, since it needs the answers and its exceptions can quote them."""
    upstream = upstream_of(task)
    # A table that is posted to the validation server has no name, and nothing beside it.
    if not upstream.takes_table or (upstream.beside and (file.is_dir() or file.name == upstream.file)):
        with _file_grading(task, data, sandbox, should_stop) as grading:
            return grading.validate(file)
    try:
        alone = ["Only this table was checked. Give the submission's folder to check the rest."] * bool(upstream.beside)
        return Validation(status="valid", notes=[*read_submission(task, data, file).notes, *alone])
    except TableError as error:
        return Validation(status="invalid", problems=list(error.problems))
    except GraderError:
        problem = "The task's sample is broken, so no file can be checked. Its data must be prepared again."
        return Validation(status="grader_error", problems=[problem])


def grade_upstream(
    task: Task, data: TaskData, file: Path, sandbox: "str | Sandbox | None", should_stop: Callable[[], bool]
) -> Grade:
    # Imported here, so that validation does not wait for the sandbox's modules.
    from proctor.contrib.benchmarks.grading.batch import GraderBatch
    from proctor.core.scratch import scratch
    from proctor.sandbox.registry import choose_sandbox

    if not upstream_of(task).takes_table or upstream_of(task).beside:
        with _file_grading(task, data, sandbox, should_stop) as grading:
            return grading.grade(file)
    require_registered(task)
    with scratch() as work:
        batch = GraderBatch(work)
        batch.add(task, data, file)
        (grade,) = batch.grade(code_beside(task.folder), lambda: choose_sandbox(sandbox), should_stop)
    return grade


def fault_of_sample(task: Task, data: TaskData) -> str | None:
    try:
        if upstream_of(task).takes_table:
            read_sample(task, data)
    except GraderError as error:
        return str(error)
    return None


@contextmanager
def _file_grading(
    task: Task, data: TaskData, sandbox: "str | Sandbox | None", should_stop: Callable[[], bool]
) -> Iterator["FileGrading | FolderGrading"]:
    from proctor.contrib.benchmarks.grading.files import FileGrading
    from proctor.contrib.benchmarks.grading.folders import FolderGrading
    from proctor.core.scratch import scratch
    from proctor.sandbox.registry import choose_sandbox

    require_registered(task)
    with scratch() as work:
        grading = FolderGrading if upstream_of(task).beside else FileGrading
        yield grading(task, data, choose_sandbox(sandbox), work, should_stop)
