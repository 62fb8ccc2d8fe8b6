"""The life of one attempt: lay out, run, collect, grade, record."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polars.exceptions import PanicException

from proctor.base.errors import ProctorError, explain_os_error
from proctor.base.files import hash_file
from proctor.base.scratch import scratch
from proctor.gateway.server import Gateway, Handler
from proctor.grading.collection import CONSOLE_LOG, SUBMISSION, Collected, collect
from proctor.grading.grader import grade_table, unscored, validate_table
from proctor.grading.predictions import size_limit
from proctor.grading.verdicts import Grade, GraderError
from proctor.runs.events import EventLog
from proctor.runs.folder import EVENTS, RESULT, attempt_folder, begin_try, read_attempt
from proctor.runs.plan import Plan
from proctor.runs.result import Attempt, Ended, Result
from proctor.runs.workspace import ReadyTask, lay_out
from proctor.sandbox.limits import Limit
from proctor.sandbox.protocol import Outcome, Sandbox

_ENDED_BY: dict[Limit, Ended] = {
    "time": "time",
    "memory": "memory",
    "disk": "disk",
    "log": "disk",
    "processes": "agent_error",
}
_VALIDATIONS_RECORDED = 1000
_LEFT_OUT_RECORDED = 100


@dataclass(frozen=True)
class Context:
    """What the attempts of a run share."""

    run: Path
    plan: Plan
    plan_digest: str
    sandbox: Sandbox
    gateway: Gateway
    should_stop: Callable[[], bool]


def run_attempt(context: Context, ready: ReadyTask, seed: int) -> Attempt:
    """Makes one try. A fault of the machine is returned as an attempt that is not done, not raised."""
    folder = attempt_folder(context.run, ready.task.id, seed)
    try:
        number = begin_try(folder)
        with EventLog(folder / EVENTS, context.plan_digest) as events:
            try:
                result = _try(context, ready, seed, folder, events, number)
            except Exception as error:
                with suppress(OSError):
                    events.add("ended", ended="infrastructure", detail=_explain(error))
                raise
        if result:
            result.write(folder / RESULT)
    except Exception as error:
        # The disk may have had no room even for the cause.
        fault = {"ended": "infrastructure", "detail": _explain(error)}
        return read_attempt(context.run, ready.planned, seed).model_copy(update=fault)
    return read_attempt(context.run, ready.planned, seed)


def _try(context: Context, ready: ReadyTask, seed: int, folder: Path, events: EventLog, number: int) -> Result | None:
    task, limits, sandbox = ready.task, ready.planned.limits, context.sandbox
    events.add("started", task=task.id, seed=seed, number=number, enforcement=sandbox.enforcement())
    with scratch() as work:
        with context.gateway.serving(lambda: _validation_server(ready, work, events)) as validation:
            job = lay_out(
                context.run,
                context.plan,
                ready,
                seed,
                attempt=folder,
                scratch=work / "job",
                validation=validation,
                should_stop=context.should_stop,
            )
            outcome = sandbox.run(job)
        ending = {
            "ended": _ended(outcome),
            "detail": f"The agent {outcome.describe(limits)}.",
            "limit": outcome.limit,
            "exit_code": outcome.exit_code,
            "seconds": round(outcome.seconds, 3),
        }
        events.add("ended", **ending)
        # A solution must not leave with the run, and the reference agent may have copied it anywhere.
        collected = collect(job.home, folder, size_limit(ready.data), with_code=not context.plan.agent.gets_solutions)
    events.add(
        "collected",
        files={**collected.hashes, CONSOLE_LOG: hash_file(folder / CONSOLE_LOG)},
        left_out=dict(itertools.islice(collected.left_out.items(), _LEFT_OUT_RECORDED)),
    )
    if outcome.stopped:
        return None
    grade = _grade(ready, folder, collected, sandbox)
    events.add("graded", **grade.model_dump())
    identity = {"task": task.id, "task_version": task.version, "seed": seed, "tries": number}
    return Result.model_validate({**dict(grade), **ending, **identity, "events_digest": events.head})


def _ended(outcome: Outcome) -> Ended:
    if outcome.limit:
        return _ENDED_BY[outcome.limit]
    if outcome.stopped:
        return "interrupted"
    return "finished" if outcome.exit_code == 0 else "agent_error"


def _validation_server(ready: ReadyTask, folder: Path, events: EventLog) -> Handler:
    from proctor.gateway.validation import ValidationServer

    calls = itertools.count(1)

    def check(file: Path) -> list[str]:
        validation = validate_table(ready.task, ready.data, file)
        if (call := next(calls)) <= _VALIDATIONS_RECORDED:
            events.add("validated", call=call, status=validation.status, problems=validation.problems)
        if validation.status == "grader_error":
            raise GraderError
        return validation.problems

    return ValidationServer(check, max_size=size_limit(ready.data), folder=folder)


def _grade(ready: ReadyTask, folder: Path, collected: Collected, sandbox: Sandbox) -> Grade:
    if SUBMISSION not in collected.hashes:
        for path in (SUBMISSION, "submission"):
            if reason := collected.left_out.get(path):
                return unscored(ready.task, "invalid", f"/home/{path} was not read: {reason}.")
        return unscored(ready.task, "missing", f"The agent wrote no /home/{SUBMISSION}.")
    try:
        return grade_table(ready.task, ready.data, folder / SUBMISSION, sandbox.name)
    except (OSError, MemoryError, ProctorError):
        raise
    except (Exception, PanicException) as error:
        return unscored(ready.task, "grader_error", _explain(error))


def _explain(error: Exception) -> str:
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, ProctorError):
        return str(error)
    return f"Proctor itself failed ({type(error).__name__}: {error}). Please report this."
