"""The life of one attempt: lay out a workspace, run the agent, collect its files, grade them, and store the result."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from proctor.core.errors import explain
from proctor.core.files import hash_file
from proctor.core.scratch import scratch
from proctor.core.untrusted import walk
from proctor.grading.collection import collect_work, skip_all_but
from proctor.records.event_types import CollectedEvent, FaultEvent, StartedEvent
from proctor.records.events import EVENTS, EventLog, read_milestones
from proctor.records.folder import attempt_folder, begin_try, read_attempt
from proctor.records.layout import CONSOLE_LOG, FOLDERS
from proctor.records.plan import Plan, PlannedTask
from proctor.records.processors import this_processor
from proctor.records.result import RESULT, UNFINISHED, Attempt, Ended, Result
from proctor.records.usage import read_usage
from proctor.runner.context import ReadyTask, RunContext, Try
from proctor.runner.grading import grade_attempt
from proctor.runner.job import agent_job
from proctor.runner.services import Services
from proctor.runner.snapshots import SubmissionSnapshotter
from proctor.runner.termination import ending_of
from proctor.runner.workspace import discard_workspace, workspace
from proctor.sandbox.cores import reserve_cores
from proctor.sandbox.wrapper import wrap_sandbox

_log = logging.getLogger(__name__)

_LEFT_OUT_RECORDED = 100


def run_attempt(context: RunContext, ready: ReadyTask, seed: int) -> Attempt:
    """Makes one try at an attempt on this machine. A fault of the machine is returned as an attempt that is not done.

    If the last try was stopped only after its agent had ended, that try is graded, and the agent does not run again.
    """
    folder = attempt_folder(context.run, ready.task.id, seed)
    try:
        number = begin_try(folder) if needs_try(context.plan, ready.planned, folder) else None
        result = None
        with _open_try(context, ready, seed, folder) as current:
            if number is None or _run_agent(current, number) not in UNFINISHED:
                result = grade_attempt(current)
        if result:
            masked = context.resources.masker.mask_json(result.model_dump_json().encode())
            Result.model_validate_json(masked).write(folder / RESULT)
            discard_workspace(context.plan, ready.task.id, seed)
    except Exception as error:
        return faulted_attempt(context, ready, seed, explain(error))
    return read_attempt(context.run, ready.planned, seed)


def needs_try(plan: Plan, task: PlannedTask, folder: Path) -> bool:
    """Whether the agent has to run. If not, an earlier try left work that only needs grading."""
    if plan.withholds_code(task):
        return True
    last = read_milestones(folder / EVENTS)
    return not (last.ended and last.collected) or last.ended.ended in UNFINISHED


def faulted_attempt(context: RunContext, ready: ReadyTask, seed: int, detail: str) -> Attempt:
    """Returns the attempt with a fault that its folder may not show, since the disk may have had no room for it."""
    fault = {"ended": "infrastructure", "detail": context.resources.masker.mask_text(detail)}
    _log.info("%s, seed %d: not finished: %r", ready.task.id, seed, fault["detail"])
    return read_attempt(context.run, ready.planned, seed).model_copy(update=fault)


def _run_agent(current: Try, number: int) -> Ended:
    """Runs the agent until it exits or reaches a limit, and copies what it left into the attempt's folder."""
    context, ready, folder, events = current.context, current.ready, current.folder, current.events
    for name in FOLDERS:
        (folder / name).mkdir(exist_ok=True)
    with workspace(current, number) as space:
        _log.info("%s: starting try %d on cores %s", current, number, current.cores)
        used = read_usage(folder) if space.continued else read_usage(folder).restarted()
        started = StartedEvent(
            task=ready.task.id,
            seed=current.seed,
            number=number,
            continued=space.continued,
            cores=current.cores,
            node=context.node.id if context.node else None,
            enforcement={str(limit): way for limit, way in current.sandbox.enforcement().items()},
            starter=space.starter,
            processor=this_processor().model_dump(),
        )
        events.add(started)

        services = Services(current, space, used)
        snapshotter = SubmissionSnapshotter(current, space.home, services, used.snapshots)
        with services.ports() as ports, snapshotter.watching(), context.resources.gpus.reserve() as gpus:
            outcome = current.sandbox.run(agent_job(current, space, services, ports, gpus))
            graded = ready.planned.graded_file
            has_handed_in = any(entry.path == graded for entry in walk(space.home, skip_all_but([graded])))
            ending = ending_of(outcome, services, ready.planned.limits, has_handed_in=has_handed_in)
        events.add(ending)
        _log.info("%s: the agent ended as '%s' after %.1f s", current, ending.ended, ending.seconds)

        collected = collect_work(
            ready.task,
            space.home,
            folder,
            ready.size_limit,
            only_graded=context.plan.agent.gets_solutions,  # the reference agent may have copied a solution anywhere
            aside=current.withheld_code,
            masker=context.resources.masker,
        )
        submitted = collected.hashes.get(ready.planned.graded_file)
        if submitted and ending.ended not in UNFINISHED and not ready.task.grades_folder:
            snapshotter.add_final(submitted, used.seconds + outcome.seconds)
        files = {**collected.hashes, CONSOLE_LOG: hash_file(folder / CONSOLE_LOG)}
        left_out = dict(itertools.islice(collected.left_out.items(), _LEFT_OUT_RECORDED))
        events.add(CollectedEvent(files=files, left_out=left_out))
        _log.debug("%s: collected %d files, and left out %d", current, len(files), len(collected.left_out))
    return ending.ended


@contextmanager
def _open_try(context: RunContext, ready: ReadyTask, seed: int, folder: Path) -> Iterator[Try]:
    with (
        EventLog(folder / EVENTS, context.plan_digest, context.resources.masker) as events,
        _faults_recorded(events),
        scratch() if context.plan.withholds_code(ready.planned) else nullcontext() as withheld_code,
        reserve_cores(context.plan.cores_for(ready.task.id)) as cores,
    ):
        # Validating and grading run an agent's code too, and must not take a neighbour's cores.
        sandbox = wrap_sandbox(context.resources.sandbox, lambda job: replace(job, cores=cores))
        yield Try(context, ready, seed, folder, events, cores, sandbox, withheld_code)


@contextmanager
def _faults_recorded(events: EventLog) -> Iterator[None]:
    try:
        yield
    except InterruptedError:
        events.add(FaultEvent(ended="interrupted", detail="The run was stopped while the submission was graded."))
    except Exception as error:
        with suppress(OSError):
            events.add(FaultEvent(ended="infrastructure", detail=explain(error)))
        raise
