"""From the record of a try whose agent has ended to the attempt's result."""

from pathlib import Path

from polars.exceptions import PanicException

from proctor.base.errors import ProctorError, explain
from proctor.base.files import hash_file
from proctor.base.text import first_few, quoted
from proctor.grading.collection import SUBMISSION
from proctor.grading.grader import grade_table, unscored
from proctor.grading.verdicts import Grade
from proctor.runs.context import Context, ReadyTask
from proctor.runs.events import EVENTS, EventLog, last_events
from proctor.runs.history import used_by
from proctor.runs.result import UNFINISHED, Result


def awaits_grading(attempt: Path) -> bool:
    last = last_events(attempt / EVENTS, "ended", "collected")
    return len(last) == 2 and last["ended"]["ended"] not in UNFINISHED


def conclude(context: Context, ready: ReadyTask, attempt: Path, events: EventLog) -> Result:
    """Grades the submission and its snapshots."""
    last, used = last_events(attempt / EVENTS, "started", "ended", "collected"), used_by(attempt)
    files, left_out = last["collected"]["files"], last["collected"]["left_out"]
    grades: dict[str, Grade] = {}

    def graded(path: str, digest: str) -> Grade:
        if digest not in grades:
            if hash_file(attempt / path) != digest:
                raise ProctorError(f"{attempt / path} has changed since it was collected. Restore it.")
            grades[digest] = _grade(context, ready, attempt / path)
        return grades[digest]

    grade = graded(SUBMISSION, files[SUBMISSION]) if SUBMISSION in files else _without_file(ready, left_out)
    if dropped := [quoted(path, 80) for path in left_out if path != SUBMISSION]:
        grade = grade.model_copy(update={"notes": [*grade.notes, f"Not kept with the run: {first_few(dropped)}."]})
    snapshots = [
        each.model_copy(update=graded(each.path, each.sha256).model_dump(include={"status", "score"}))
        for each in used.snapshots
    ]
    events.add("graded", **grade.model_dump(), snapshots=[snapshot.score for snapshot in snapshots])
    return Result(
        **dict(grade),
        **{key: last["ended"][key] for key in ("ended", "detail", "limit", "exit_code")},
        task=ready.task.id,
        task_version=ready.task.version,
        seed=last["started"]["seed"],
        tries=last["started"]["number"],
        seconds=round(used.seconds, 3),
        cost=context.equipment.cost(used.cost),
        tokens=used.tokens,
        steps=used.steps,
        snapshots=snapshots,
        events_digest=events.head,
    )


def _without_file(ready: ReadyTask, left_out: dict[str, str]) -> Grade:
    for path in (SUBMISSION, "submission"):
        if reason := left_out.get(path):
            return unscored(ready.task, "invalid", f"/home/{path} was not read: {reason}.")
    return unscored(ready.task, "missing", f"The agent wrote no /home/{SUBMISSION}.")


def _grade(context: Context, ready: ReadyTask, file: Path) -> Grade:
    try:
        return grade_table(ready.task, ready.data, file, context.equipment.sandbox.name, context.stop.is_set)
    except (OSError, MemoryError, ProctorError):
        raise
    except (Exception, PanicException) as error:
        return unscored(ready.task, "grader_error", explain(error))
