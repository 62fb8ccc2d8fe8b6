"""Grading the files that were collected from an attempt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from polars.exceptions import PanicException

from proctor.core.errors import ProctorError, explain
from proctor.core.files import hash_file, hash_folder
from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.core.text import first_few, quoted
from proctor.grading.collection import collect_graded, why_unread
from proctor.grading.packed_programs import unpacked
from proctor.grading.ranking import unscored
from proctor.grading.submissions import SCORED_IN_PART, grade_file, validate_submission, with_skills
from proctor.grading.whole_folder import NOT_WHOLE
from proctor.records.grade import Grade, Validation
from proctor.records.layout import CODE
from proctor.records.result import Snapshot
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.task import Task, TaskData


@dataclass(frozen=True)
class CollectedWork:
    """What an agent left to be graded."""

    attempt: Path
    code: Path
    submission: str
    """The graded file's path in the attempt's folder."""
    digest: str | None
    """The SHA-256 of that file, if there is one."""
    left_out: dict[str, str]
    snapshots: list[Snapshot]


def grade_work(
    task: Task, data: TaskData, work: CollectedWork, sandbox: Sandbox, should_stop: Callable[[], bool], jobs: int | None
) -> tuple[Grade, list[Snapshot]]:
    """Grades an attempt and its snapshots. A run, `regrade` and `verify` all grade through this function."""
    request = GradingRequest(task, data, work.code, sandbox, should_stop, jobs=jobs)
    grades: dict[str, Grade] = {}

    def graded(path: str, digest: str) -> Grade:
        if digest not in grades:
            file = work.attempt / path
            require_unchanged(file, hash_file(file) == digest)
            if task.grades_folder:
                grades[digest] = _grade_packed(request, file, grade)
            else:
                grades[digest] = _guarded(task, lambda: grade_file(replace(request, path=file)))
        return grades[digest]

    if task.grades_folder:
        grade = _guarded(task, lambda: task.kind.grade(request))
    else:
        if problem := why_unread(task, work.left_out):
            grade = unscored(task, "invalid", problem)
        elif work.digest:
            grade = graded(work.submission, work.digest)
        else:
            grade = unscored(task, "missing", f"The agent wrote no /home/{work.submission}.")
        grade = with_skills(grade, request, work.code)
    if dropped := [quoted(path, 80) for path in work.left_out if path != work.submission]:
        grade = grade.model_copy(update={"notes": [*grade.notes, f"Not kept with the run: {first_few(dropped)}."]})
    return grade, [
        each.model_copy(update=graded(each.path, each.sha256).model_dump(include={"status", "score", "gap_closed"}))
        for each in work.snapshots
    ]


def _grade_packed(request: GradingRequest, archive: Path, final: Grade) -> Grade:
    """Grades a program's snapshot on its sub-tasks alone. One that equals the final code gets no second draw."""
    task = request.task
    with unpacked(archive) as code:
        if hash_folder(code) == hash_folder(request.path):
            return final
        earlier = replace(request, path=code, subtasks=[each.id for each in task.subtasks])
        return _guarded(task, lambda: task.kind.grade(earlier))


def require_unchanged(path: Path, is_unchanged: bool) -> None:
    if not is_unchanged:
        raise ProctorError(f"{path} has changed since it was collected. Restore it.")


def _guarded(task: Task, grade: Callable[[], Grade]) -> Grade:
    try:
        return grade()
    except (OSError, MemoryError, ProctorError):
        raise
    except (Exception, PanicException) as error:
        return unscored(task, "grader_error", explain(error))


def validate_workspace(
    task: Task,
    data: TaskData,
    home: Path,
    size_limit: int,
    sandbox: Sandbox,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    only_files: bool = False,
    masker: Masker | None = None,
) -> Validation:
    """Validates a copy of the agent's work. With `only_files`, no program is loaded and nothing is masked."""
    graded = task.graded_file
    with scratch() as copy:
        collected = collect_graded(task, home, copy, size_limit, masker=None if only_files else masker)
        mark = copy / CODE / NOT_WHOLE
        not_whole = [mark.read_text(encoding="utf-8").strip()] if mark.exists() else []
        read = (CODE,) if task.grades_folder else ("submission", CODE)
        lost = [quoted(f"/home/{path}", 80) for path in collected.left_out if path.partition("/")[0] in read]
        notes = [f"Not kept, and so not there when it is graded: {first_few(lost)}."] if lost else []
        if task.grades_folder and (not_whole or only_files):
            return Validation(status="invalid" if not_whole else "valid", problems=not_whole, notes=notes)
        if task.grades_folder:
            validation = validate_submission(task, data, copy / CODE, sandbox, should_stop)
            # Its other notes may quote the program, and nothing that a program prints goes back to its agent.
            notes += [note for note in validation.notes if note.startswith(SCORED_IN_PART)]
            return validation.model_copy(update={"notes": notes})
        if problem := why_unread(task, collected.left_out):
            return Validation(status="invalid", problems=[problem])
        if graded not in collected.hashes:
            return Validation(status="missing", problems=[f"There is no file /home/{graded}."])
        validation = validate_submission(task, data, copy / graded, sandbox, should_stop)
        return validation.model_copy(update={"notes": not_whole or notes})
