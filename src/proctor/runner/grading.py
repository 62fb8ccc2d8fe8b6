"""Grading an attempt: from the files that its last try collected to its result. `proctor.grading` computes scores."""

import logging
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.files import files_in, hash_file
from proctor.grading.collection import grades_code
from proctor.grading.work import CollectedWork, grade_work, require_unchanged
from proctor.records.event_types import GradedEvent
from proctor.records.events import EVENTS, read_milestones
from proctor.records.folder import AGENT, TRIES
from proctor.records.layout import CODE, SNAPSHOTS
from proctor.records.result import Result
from proctor.records.usage import read_usage
from proctor.runner.context import Try

_log = logging.getLogger(__name__)


def grade_attempt(current: Try) -> Result:
    """Grades the submission and its snapshots, and adds the last event to the log."""
    context, ready, folder, task = current.context, current.ready, current.folder, current.ready.task
    last, used = read_milestones(folder / EVENTS), read_usage(folder)
    if not (last.started and last.ended and last.collected):
        raise ProctorError(f"{folder / EVENTS} is damaged: it lacks an event. Restore it from a copy.")
    files, code, submission = last.collected.files, current.withheld_code or folder / CODE, ready.planned.graded_file
    if grades_code(task) and not current.withheld_code:
        collected_code = {path: digest for path, digest in files.items() if path.startswith(f"{CODE}/")}
        require_unchanged(code, _hashes(folder, code) == collected_code)

    work = CollectedWork(folder, code, submission, files.get(submission), last.collected.left_out, used.snapshots)
    grade, snapshots = grade_work(task, ready.data, work, current.sandbox, context.stop.is_set, len(current.cores))
    if current.withheld_code:  # a traceback quotes the code
        subtasks = [each.model_copy(update={"output": ""}) for each in grade.subtasks]
        grade = grade.model_copy(update={"subtasks": subtasks})
    _log.info("%s: graded as '%s', with %d snapshots", current, grade.status, len(snapshots))

    spent = {"seconds": round(used.seconds, 3), "cost": context.resources.cost(used.cost), "steps": used.steps}
    graded = GradedEvent(
        grade=grade.model_dump(),
        snapshots=[snapshot.score for snapshot in snapshots],
        snapshot_gaps=[snapshot.gap_closed for snapshot in snapshots],
        used={**spent, "tokens": used.tokens.model_dump()},
        # The hash chain alone does not cover the files of a try that was killed, nor the line before a torn one.
        files=_hashes(folder, folder / TRIES) | _hashes(folder, folder / SNAPSHOTS),
        log=hash_file(folder / EVENTS),
        # The plan has one digest for all the agent's files, which cannot say which of them has changed.
        agent=_hashes(context.run / AGENT, context.run / AGENT),
    )
    current.events.add(graded)
    return Result.model_validate(
        {
            **dict(grade),
            **{name: getattr(last.ended, name) for name in ("ended", "detail", "limit", "exit_code")},
            **spent,
            "task": task.id,
            "task_version": task.version,
            "seed": last.started.seed,
            "tries": last.started.number,
            "processor": last.started.processor,
            "tokens": used.tokens,
            "snapshots": snapshots,
            "events_digest": current.events.head,
        }
    )


def _hashes(base: Path, folder: Path) -> dict[str, str]:
    return {file.relative_to(base).as_posix(): hash_file(file) for file in files_in(folder)}
