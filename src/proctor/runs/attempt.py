"""The life of one attempt: lay out, run, collect, grade, record."""

import itertools
from contextlib import suppress
from pathlib import Path

from polars.exceptions import PanicException

from proctor.base.errors import ProctorError, explain_os_error
from proctor.base.files import hash_file
from proctor.base.text import first_few, quoted
from proctor.base.units import format_duration
from proctor.grading.collection import CONSOLE_LOG, FOLDERS, SUBMISSION, Collected, collect
from proctor.grading.grader import grade_table, unscored
from proctor.grading.predictions import size_limit
from proctor.grading.verdicts import Grade
from proctor.runs.context import Context, ReadyTask
from proctor.runs.events import EVENTS, EventLog
from proctor.runs.folder import RESULT, attempt_folder, begin_try, read_attempt
from proctor.runs.history import used_by
from proctor.runs.job import agent_job
from proctor.runs.result import UNFINISHED, Attempt, Ended, Result, Snapshot
from proctor.runs.services import Services
from proctor.runs.snapshots import Photographer
from proctor.runs.workspace import discard_workspace, workspace
from proctor.sandbox.limits import Limit, Limits
from proctor.sandbox.protocol import Outcome

_ENDED_BY: dict[Limit, Ended] = {
    "time": "time",
    "memory": "memory",
    "disk": "disk",
    "log": "disk",
    "processes": "agent_error",
}
_LEFT_OUT_RECORDED = 100
_LASTING_OUTAGE = 60


def run_attempt(context: Context, ready: ReadyTask, seed: int) -> Attempt:
    """Makes one try. A fault of the machine is returned as an attempt that is not done, not raised."""
    folder = attempt_folder(context.run, ready.task.id, seed)
    try:
        if result := _try(context, ready, seed, folder):
            result.write(folder / RESULT)
            discard_workspace(context.plan, ready.task.id, seed)
    except Exception as error:
        # The disk may have had no room even for the cause.
        fault = {"ended": "infrastructure", "detail": _explain(error)}
        return read_attempt(context.run, ready.planned, seed).model_copy(update=fault)
    return read_attempt(context.run, ready.planned, seed)


def _try(context: Context, ready: ReadyTask, seed: int, folder: Path) -> Result | None:
    number = begin_try(folder)
    with EventLog(folder / EVENTS, context.plan_digest) as events:
        try:
            facts = _run(context, ready, seed, folder, events, number)
        except InterruptedError:
            events.add("ended", ended="interrupted", detail="The run was stopped while the task's grade.py ran.")
            return None
        except Exception as error:
            with suppress(OSError):
                events.add("ended", ended="infrastructure", detail=_explain(error))
            raise
    identity = {"task": ready.task.id, "task_version": ready.task.version, "seed": seed, "tries": number}
    return Result.model_validate({**facts, **identity, "events_digest": events.head}) if facts else None


def _run(
    context: Context, ready: ReadyTask, seed: int, folder: Path, events: EventLog, number: int
) -> dict[str, object] | None:
    sandbox, limits, max_size = context.equipment.sandbox, ready.planned.limits, size_limit(ready.data)
    used = used_by(folder)
    for name in FOLDERS:
        (folder / name).mkdir(exist_ok=True)
    with workspace(context, ready, seed, has_tried=number > 1) as space:
        used = used if space.continued else used.afresh()
        start = {"task": ready.task.id, "seed": seed, "number": number, "continued": space.continued}
        events.add("started", **start, enforcement=sandbox.enforcement())
        services = Services(context, ready, events, used)
        home = space.job / "home"
        photographer = Photographer(
            home, folder, events, max_size, limits.time, services.seconds, services.cost, used.snapshots
        )
        with services.ports(seed, space.uploads) as ports, photographer.watching():
            outcome = sandbox.run(agent_job(context, ready, seed, folder, space, services, ports))
            outage = services.outage_seconds()
        ended, detail = _ending(outcome, services.halted, outage, limits)
        ending = {"ended": ended, "detail": detail, "limit": outcome.limit, "exit_code": outcome.exit_code}
        events.add("ended", **ending, seconds=round(outcome.seconds, 3), outage_seconds=round(outage, 3))
        # A solution must not leave with the run, and the reference agent may have copied it anywhere.
        collected = collect(home, folder, max_size, only_graded=context.plan.agent.gets_solutions)
    events.add(
        "collected",
        files={**collected.hashes, CONSOLE_LOG: hash_file(folder / CONSOLE_LOG)},
        left_out=dict(itertools.islice(collected.left_out.items(), _LEFT_OUT_RECORDED)),
    )
    if ended in UNFINISHED:
        return None
    if SUBMISSION in collected.hashes:
        photographer.add_final(collected.hashes[SUBMISSION])
    grade = _final_grade(context, ready, folder, collected)
    if dropped := [quoted(path, 80) for path in collected.left_out if path != SUBMISSION]:
        grade = grade.model_copy(update={"notes": [*grade.notes, f"Not kept with the run: {first_few(dropped)}."]})
    snapshots = _graded(context, ready, folder, photographer.taken, {collected.hashes.get(SUBMISSION, ""): grade})
    events.add("graded", **grade.model_dump(), snapshots=[snapshot.score for snapshot in snapshots])
    spend = {"cost": services.cost(), "tokens": services.meter.tokens, "steps": int(services.meter.steps.spent)}
    return {
        **dict(grade),
        **ending,
        **spend,
        "seconds": round(used.seconds + outcome.seconds, 3),
        "snapshots": snapshots,
    }


def _ending(outcome: Outcome, halted: tuple[Ended, str] | None, outage: float, limits: Limits) -> tuple[Ended, str]:
    if halted:
        return halted
    detail = f"The agent {outcome.describe(limits)}."
    if outcome.stopped:
        return "interrupted", detail
    # An agent that gave up, or ran out of time, waiting for its provider was not given its chance.
    if outage >= min(_LASTING_OUTAGE, limits.time / 4):
        return "infrastructure", f"The provider had been failing for {format_duration(outage)}. {detail}"
    if outcome.limit:
        return _ENDED_BY[outcome.limit], detail
    return "finished" if outcome.exit_code == 0 else "agent_error", detail


def _final_grade(context: Context, ready: ReadyTask, folder: Path, collected: Collected) -> Grade:
    if SUBMISSION in collected.hashes:
        return _grade(context, ready, folder / SUBMISSION)
    for path in (SUBMISSION, "submission"):
        if reason := collected.left_out.get(path):
            return unscored(ready.task, "invalid", f"/home/{path} was not read: {reason}.")
    return unscored(ready.task, "missing", f"The agent wrote no /home/{SUBMISSION}.")


def _graded(
    context: Context, ready: ReadyTask, folder: Path, snapshots: list[Snapshot], known: dict[str, Grade]
) -> list[Snapshot]:
    """`known` holds grades by their file's hash."""
    for snapshot in snapshots:
        if snapshot.sha256 not in known:
            known[snapshot.sha256] = _grade(context, ready, folder / snapshot.path)
    return [each.model_copy(update=known[each.sha256].model_dump(include={"status", "score"})) for each in snapshots]


def _grade(context: Context, ready: ReadyTask, file: Path) -> Grade:
    try:
        return grade_table(ready.task, ready.data, file, context.equipment.sandbox.name, context.stop.is_set)
    except (OSError, MemoryError, ProctorError):
        raise
    except (Exception, PanicException) as error:
        return unscored(ready.task, "grader_error", _explain(error))


def _explain(error: BaseException) -> str:
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, ProctorError):
        return str(error)
    return f"Proctor itself failed ({type(error).__name__}: {error}). Please report this."
