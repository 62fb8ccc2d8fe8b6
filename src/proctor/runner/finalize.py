"""From the record of a try whose agent has ended to the attempt's result."""

from pathlib import Path

from proctor.core.files import files_in, hash_file
from proctor.grading.collection import grades_code
from proctor.grading.work import CollectedWork, grade_work, require_unchanged
from proctor.records.events import EVENTS, EventLog, last_events
from proctor.records.folder import AGENT, TRIES
from proctor.records.layout import CODE, SNAPSHOTS
from proctor.records.result import UNFINISHED, Result
from proctor.records.usage import read_usage
from proctor.runner.context import Context, ReadyTask


def awaits_grading(attempt: Path) -> bool:
    last = last_events(attempt / EVENTS, "ended", "collected")
    return len(last) == 2 and last["ended"]["ended"] not in UNFINISHED


def finalize_attempt(
    context: Context, ready: ReadyTask, attempt: Path, events: EventLog, aside: Path | None, cores: int
) -> Result:
    """Grades the submission and its snapshots. `aside` holds the code, if the run is not to keep it."""
    last, used = last_events(attempt / EVENTS, "started", "ended", "collected"), read_usage(attempt)
    files, left_out = last["collected"]["files"], last["collected"]["left_out"]
    task, code, submission = ready.task, aside or attempt / CODE, ready.planned.graded_file
    if grades_code(task) and not aside:
        require_unchanged(code, _hashes(attempt, code) == {p: files[p] for p in files if p.startswith(f"{CODE}/")})
    work = CollectedWork(attempt, code, submission, files.get(submission), left_out, used.snapshots)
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


def _hashes(base: Path, folder: Path) -> dict[str, str]:
    return {file.relative_to(base).as_posix(): hash_file(file) for file in files_in(folder)}
