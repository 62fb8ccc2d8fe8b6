"""From the record of a try whose agent has ended to the attempt's result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from polars.exceptions import PanicException

from proctor.base.errors import ProctorError, explain
from proctor.base.files import files_in, hash_file
from proctor.base.text import first_few, quoted
from proctor.grading.collection import CODE, graded_file, grades_code, why_unread
from proctor.grading.grader import grade_table
from proctor.grading.placing import unscored
from proctor.grading.submissions import grade_submission, with_skills
from proctor.grading.verdicts import Grade
from proctor.runs.context import Context, ReadyTask
from proctor.runs.events import EVENTS, EventLog, last_events
from proctor.runs.folder import AGENT, TRIES
from proctor.runs.history import used_by
from proctor.runs.result import UNFINISHED, Result, Snapshot
from proctor.runs.snapshots import SNAPSHOTS
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task, TaskData


@dataclass(frozen=True)
class Work:
    """What an agent left to be graded."""

    attempt: Path
    code: Path
    submission: str
    """The graded file's path in the attempt's folder."""
    digest: str | None
    """Of that file, if there is one."""
    left_out: dict[str, str]
    snapshots: list[Snapshot]


def awaits_grading(attempt: Path) -> bool:
    last = last_events(attempt / EVENTS, "ended", "collected")
    return len(last) == 2 and last["ended"]["ended"] not in UNFINISHED


def conclude(
    context: Context, ready: ReadyTask, attempt: Path, events: EventLog, aside: Path | None, cores: int
) -> Result:
    """Grades the submission and its snapshots. `aside` holds the code, if the run is not to keep it."""
    last, used = last_events(attempt / EVENTS, "started", "ended", "collected"), used_by(attempt)
    files, left_out = last["collected"]["files"], last["collected"]["left_out"]
    task, code, submission = ready.task, aside or attempt / CODE, graded_file(ready.planned.upstream)
    if grades_code(task) and not aside:
        _require_unchanged(code, _hashes(attempt, code) == {p: files[p] for p in files if p.startswith(f"{CODE}/")})
    work = Work(attempt, code, submission, files.get(submission), left_out, used.snapshots)
    grade, snapshots = grade_work(task, ready.data, work, context.equipment.sandbox, context.stop.is_set, cores)
    if aside:  # a traceback quotes the code
        grade = grade.model_copy(
            update={"subtasks": [each.model_copy(update={"output": ""}) for each in grade.subtasks]}
        )
    spent = {"seconds": round(used.seconds, 3), "cost": context.equipment.cost(used.cost), "steps": used.steps}
    events.add(
        "graded",
        **grade.model_dump(),
        snapshots=[snapshot.score for snapshot in snapshots],
        used={**spent, "tokens": used.tokens.model_dump()},
        # What the chain alone leaves open: the files of a try that was killed, and the line before a torn one.
        files=_hashes(attempt, attempt / TRIES) | _hashes(attempt, attempt / SNAPSHOTS),
        log=hash_file(attempt / EVENTS),
        # The plan has one digest for them all, which cannot say which of them has changed.
        agent=_hashes(context.run / AGENT, context.run / AGENT),
    )
    return Result.model_validate(
        {
            **dict(grade),
            **{key: last["ended"][key] for key in ("ended", "detail", "limit", "exit_code")},
            **spent,
            "task": task.id,
            "task_version": task.version,
            "seed": last["started"]["seed"],
            "tries": last["started"]["number"],
            "tokens": used.tokens,
            "snapshots": snapshots,
            "events_digest": events.head,
        }
    )


def grade_work(
    task: Task, data: TaskData, work: Work, sandbox: Sandbox, should_stop: Callable[[], bool], jobs: int | None
) -> tuple[Grade, list[Snapshot]]:
    """The one way in which an attempt is graded, the first time and any later."""
    grades: dict[str, Grade] = {}

    def graded(path: str, digest: str) -> Grade:
        if digest not in grades:
            file = work.attempt / path
            _require_unchanged(file, hash_file(file) == digest)
            grades[digest] = _guarded(task, lambda: grade_table(task, data, file, sandbox, should_stop))
        return grades[digest]

    if task.is_program:
        grade = _guarded(task, lambda: grade_submission(task, data, work.code, sandbox, should_stop, jobs=jobs))
    else:
        if problem := why_unread(task, work.left_out):
            grade = unscored(task, "invalid", problem)
        elif work.digest:
            grade = graded(work.submission, work.digest)
        else:
            grade = unscored(task, "missing", f"The agent wrote no /home/{work.submission}.")
        grade = with_skills(grade, task, data, work.code, sandbox, should_stop)
    if dropped := [quoted(path, 80) for path in work.left_out if path != work.submission]:
        grade = grade.model_copy(update={"notes": [*grade.notes, f"Not kept with the run: {first_few(dropped)}."]})
    return grade, [
        each.model_copy(update=graded(each.path, each.sha256).model_dump(include={"status", "score"}))
        for each in work.snapshots
    ]


def _hashes(base: Path, folder: Path) -> dict[str, str]:
    return {file.relative_to(base).as_posix(): hash_file(file) for file in files_in(folder)}


def _require_unchanged(path: Path, is_unchanged: bool) -> None:
    if not is_unchanged:
        raise ProctorError(f"{path} has changed since it was collected. Restore it.")


def _guarded(task: Task, grade: Callable[[], Grade]) -> Grade:
    try:
        return grade()
    except (OSError, MemoryError, ProctorError):
        raise
    except (Exception, PanicException) as error:
        return unscored(task, "grader_error", explain(error))
