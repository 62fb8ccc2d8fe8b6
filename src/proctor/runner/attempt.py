"""The life of one attempt: lay out, run, collect, grade, record."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from proctor.core.errors import explain
from proctor.core.files import hash_file
from proctor.core.scratch import scratch
from proctor.grading.collection import collect_work
from proctor.records.events import EVENTS, EventLog
from proctor.records.folder import attempt_folder, begin_try, read_attempt
from proctor.records.layout import CONSOLE_LOG, FOLDERS
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import RESULT, UNFINISHED, Attempt, Ended, Result
from proctor.records.usage import read_usage
from proctor.runner.context import Context, ReadyTask
from proctor.runner.finalize import awaits_grading, finalize_attempt
from proctor.runner.job import agent_job
from proctor.runner.services import Services
from proctor.runner.snapshots import SubmissionSnapshotter
from proctor.runner.termination import ending_of
from proctor.runner.workspace import discard_workspace, workspace
from proctor.sandbox.cores import reserve_cores
from proctor.sandbox.wrapper import wrap_sandbox

_LEFT_OUT_RECORDED = 100


def run_attempt(context: Context, ready: ReadyTask, seed: int) -> Attempt:
    """Makes one try. A fault of the machine is returned as an attempt that is not done, not raised.

    If the last try was stopped only after its agent had ended, that one is graded, and nothing runs again.
    """
    folder = attempt_folder(context.run, ready.task.id, seed)
    masker = context.equipment.masker
    try:
        number = begin_try(folder) if needs_try(context.plan, ready.planned, folder) else None
        result = None
        with (
            EventLog(folder / EVENTS, context.plan_digest, masker) as events,
            _faults_recorded(events),
            scratch() if context.plan.withholds_code(ready.planned) else nullcontext() as aside,
            reserve_cores(context.plan.cores_for(ready.task.id)) as cores,
        ):
            context = _held_to(cores, context)
            if number is None or _run(context, ready, seed, folder, events, number, aside, cores) not in UNFINISHED:
                result = finalize_attempt(context, ready, folder, events, aside, len(cores))
        if result:
            Result.model_validate_json(masker.mask_json(result.model_dump_json().encode())).write(folder / RESULT)
            discard_workspace(context.plan, ready.task.id, seed)
    except Exception as error:
        # The disk may have had no room even for the cause.
        fault = {"ended": "infrastructure", "detail": masker.mask_text(explain(error))}
        return read_attempt(context.run, ready.planned, seed).model_copy(update=fault)
    return read_attempt(context.run, ready.planned, seed)


def needs_try(plan: Plan, task: PlannedTask, folder: Path) -> bool:
    """Whether the agent has to run, or what it left can be graded."""
    return plan.withholds_code(task) or not awaits_grading(folder)


def _held_to(cores: list[int], context: Context) -> Context:
    """Validating and grading run an agent's code too, and must not take a neighbour's cores."""
    sandbox = wrap_sandbox(context.equipment.sandbox, lambda job: replace(job, cores=cores))
    return replace(context, equipment=replace(context.equipment, sandbox=sandbox))


@contextmanager
def _faults_recorded(events: EventLog) -> Iterator[None]:
    try:
        yield
    except InterruptedError:
        events.add("fault", ended="interrupted", detail="The run was stopped while the submission was graded.")
    except Exception as error:
        with suppress(OSError):
            events.add("fault", ended="infrastructure", detail=explain(error))
        raise


def _run(
    context: Context,
    ready: ReadyTask,
    seed: int,
    folder: Path,
    events: EventLog,
    number: int,
    aside: Path | None,
    cores: list[int],
) -> Ended:
    sandbox, limits, max_size = context.equipment.sandbox, ready.planned.limits, ready.size_limit
    used, masker = read_usage(folder), context.equipment.masker
    for name in FOLDERS:
        (folder / name).mkdir(exist_ok=True)
    with workspace(context, ready, seed, number) as space:
        used = used if space.continued else used.afresh()
        start = {"task": ready.task.id, "seed": seed, "number": number, "continued": space.continued}
        place = {"cores": cores, "node": context.node.id if context.node else None}
        events.add("started", **start, **place, enforcement=sandbox.enforcement(), starter=space.starter)
        services = Services(context, ready, events, used)
        home, graded = space.job / "home", ready.planned.graded_file
        snapshotter = SubmissionSnapshotter(
            home, folder, events, max_size, limits.time, services.seconds, services.cost, used.snapshots, masker, graded
        )
        # Grading each state of a program would take many times as long as grading the last.
        # And a file that is graded with others beside it has no score alone.
        scores_alone = not ready.task.is_program and not ready.task.kind.extra_files(ready.task)
        watching = snapshotter.watching() if scores_alone else nullcontext()
        with services.ports(seed, space) as ports, watching, context.equipment.gpus.lent() as gpus:
            outcome = sandbox.run(agent_job(context, ready, seed, folder, space, services, ports, len(cores), gpus))
            ending = ending_of(outcome, services, limits)
        ended: Ended = ending["ended"]
        events.add("ended", **ending)
        # The reference agent may have copied its solution anywhere.
        only_graded = context.plan.agent.gets_solutions
        collected = collect_work(
            ready.task, home, folder, max_size, only_graded=only_graded, aside=aside, masker=masker
        )
        if graded in collected.hashes and ended not in UNFINISHED and not ready.task.is_program:
            snapshotter.add_final(collected.hashes[graded], used.seconds + outcome.seconds)
        events.add(
            "collected",
            files={**collected.hashes, CONSOLE_LOG: hash_file(folder / CONSOLE_LOG)},
            left_out=dict(itertools.islice(collected.left_out.items(), _LEFT_OUT_RECORDED)),
        )
    return ended
