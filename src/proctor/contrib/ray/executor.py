"""The executor for Ray: it places each try on a node, and tries again elsewhere if the node is lost."""

import logging
import math
import signal
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants
from ray.exceptions import RayError

from proctor.contrib.ray.budget import TryAccount
from proctor.contrib.ray.connection import HeartbeatReply
from proctor.contrib.ray.nodes import AUTOSCALER_DELAY, NODE_LABEL, Capacity, Nodes, NodeWait, demanding, short_id
from proctor.contrib.ray.spec import TaskPayload, make_payload
from proctor.contrib.ray.supervisor import Supervisor
from proctor.contrib.ray.worker import Done, Worker, WorkerSettings, installed_code
from proctor.core.errors import InfrastructureError, ProctorError, explain
from proctor.core.progress import activity
from proctor.core.text import last_lines
from proctor.core.units import format_duration
from proctor.gateway.faults import patience
from proctor.records.event_types import FaultEvent
from proctor.records.events import EVENTS, EventLog
from proctor.records.folder import attempt_folder, read_attempt
from proctor.records.result import Attempt
from proctor.records.usage import last_start
from proctor.runner.attempt import faulted_attempt
from proctor.runner.context import ReadyTask, RunContext
from proctor.sandbox.protocol import Job, Sandbox
from proctor.sandbox.wrapper import wrap_sandbox

_log = logging.getLogger(__name__)

_MOST_LOSSES = 3
"""An attempt that brings its nodes down must not go through the whole cluster."""
_GRACE = 120


@ray.remote
class ProctorWorker(Worker):
    def node(self) -> str:
        return str(ray.get_runtime_context().get_node_id())


@dataclass(frozen=True)
class _Lost:
    unsettled: float
    """Dollars that its calls under way may have cost."""


class RayExecutor:
    """Runs attempts on a Ray cluster, through the program's own connection to Ray if it has one."""

    is_local = False

    def __init__(self, sandbox: Sandbox, cores: int, gpus: int) -> None:
        if not sandbox.isolates:
            raise ProctorError(
                f"Without a sandbox an agent could run code on every node. Leave out --sandbox {sandbox.name}."
            )
        self.sandbox = wrap_sandbox(sandbox, _off_the_network)
        self._settings = WorkerSettings(installed_code(), sandbox.name, sandbox.base_image)
        self._payloads: dict[str, TaskPayload] = {}
        self._lock = threading.Lock()
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            _connect()
        try:
            self._nodes = Nodes()
            with activity("Looking at the cluster's nodes"):
                self.machines, self.warnings = self._nodes.survey(self._settings, gpus, cores)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._owns_connection:
            ray.shutdown()

    def run_attempt(self, context: RunContext, ready: ReadyTask, seed: int) -> Attempt:
        folder, wanted = attempt_folder(context.run, ready.task.id, seed), self._wanted(context, ready)
        avoided: set[str] = set()
        losses = 0
        try:
            while losses < _MOST_LOSSES and (placed := self._place(context, folder, wanted, avoided)):
                worker, node = placed
                _log.info("%s, seed %d: placed on node %s", ready.task.id, seed, short_id(node))
                try:
                    outcome = self._supervise(context, ready, seed, worker, node)
                finally:
                    ray.kill(worker)
                if isinstance(outcome, _Lost):
                    _log.info("%s, seed %d: lost its worker on node %s", ready.task.id, seed, short_id(node))
                    losses += 1
                    lost = f"Its worker on node {short_id(node)} was lost."
                    _record_fault(context, folder, lost, node=short_id(node), unsettled=outcome.unsettled)
                    continue
                if not (outcome and outcome.fault):
                    break
                if outcome.is_recorded:  # the agent may have run, and may be what fills each node's disk
                    losses += 1
                else:
                    _record_fault(
                        context, folder, f"Node {short_id(node)} failed. {outcome.fault}", node=short_id(node)
                    )
                avoided.add(node)
                if outcome.is_unfit:
                    self._nodes.unfit[node] = outcome.fault
                if not self._nodes.eligible(wanted, avoided):
                    break
        except Exception as error:
            detail = _explained(error)
            with suppress(OSError):  # the disk may have no room even for the cause
                _record_fault(context, folder, detail)
            return faulted_attempt(context, ready, seed, detail)
        return read_attempt(context.run, ready.planned, seed)

    def _wanted(self, context: RunContext, ready: ReadyTask) -> Capacity:
        """Returns what to ask Ray for: at most what the largest node has, as a run may be resumed on smaller ones."""
        plan, largest = context.plan, max(self.machines, key=lambda each: (each.cores, each.memory))
        needs = plan.needs[ready.task.id]
        cores: float = min(needs.cores, largest.cores)
        if plan.shares_cores:
            each = math.ceil(plan.jobs / len(self.machines))
            cores = min(1, math.floor(1000 * min(machine.cores for machine in self.machines) / each) / 1000)
        return Capacity("", cores, min(needs.memory, largest.room.memory), plan.gpus)

    def _place(self, context: RunContext, folder: Path, wanted: Capacity, avoided: set[str]) -> tuple[Any, str] | None:
        """Waits until a node has room, and returns a worker and its node. None if the run is stopped first."""
        # An agent that can resume goes back to its workspace, as long as that node lives.
        started = last_start(folder) if context.plan.agent.resume else None
        last = started.node if started else None
        worker: Any = None
        answer: Any = None
        asked, failures, wait = None, 0, NodeWait(patience())
        reaction: NodeWait | None = NodeWait(AUTOSCALER_DELAY)
        demand = ExitStack()
        try:
            while not context.stop.is_set():
                if eligible := self._nodes.eligible(wanted, avoided):
                    wait.renew()
                elif wait.is_over():
                    raise InfrastructureError(
                        f"For {format_duration(patience())} no node could run it. Add one with `ray start --address`."
                    )
                if reaction and reaction.is_over():  # the autoscaler may know of no node with the worker's memory
                    demand.enter_context(demanding(wanted.cores, wanted.gpus))
                    reaction = None
                # Nodes are named by what they are not, so that one which joins later is used too.
                others = ",".join(sorted({*avoided, *self._nodes.unfit}))
                selector = next((node for node in eligible if short_id(node) == last), others and f"!in({others})")
                if selector != asked:
                    if worker:
                        ray.kill(worker)
                    worker = ProctorWorker.options(  # type: ignore[attr-defined]
                        max_concurrency=4,
                        num_cpus=wanted.cores,
                        memory=int(wanted.memory),
                        num_gpus=wanted.gpus,
                        label_selector={NODE_LABEL: selector} if selector else None,
                    ).remote()
                    asked, answer = selector, worker.node.remote()
                if ray.wait([answer], timeout=0.5)[0]:
                    try:
                        placed, worker = (worker, ray.get(answer)), None
                        return placed
                    except RayError as error:
                        failures += 1
                        if failures > _MOST_LOSSES:
                            raise InfrastructureError(f"No worker would start. {last_lines(str(error), 1)}") from None
                        asked = None
            return None
        finally:
            demand.close()
            if worker:
                ray.kill(worker)

    def _supervise(
        self, context: RunContext, ready: ReadyTask, seed: int, worker: Any, node: str
    ) -> Done | _Lost | None:
        """Serves the worker until its try is over. None if it was given up, as the run was stopped."""
        with self._lock:
            if ready.task.id not in self._payloads:
                self._payloads[ready.task.id] = make_payload(context, ready)
        payload, models = self._payloads[ready.task.id], context.resources.models
        funds = context.funds
        account = TryAccount(funds, context.gateway)
        folder = attempt_folder(context.run, ready.task.id, seed)
        supervisor = Supervisor(folder, payload, account, worker.answer.remote, worker.renew.remote)
        spec, deadline = replace(payload.spec, seed=seed, has_worked=models.worked if models else ()), math.inf
        try:
            ray.get(worker.start.remote(self._settings, spec, short_id(node)))
            while not supervisor.done:
                if stop := context.stop.is_set():
                    deadline = min(deadline, time.monotonic() + _GRACE * supervisor.has_begun)
                    if time.monotonic() >= deadline:
                        return None
                heartbeat = HeartbeatReply(stop, funds.spent, self._nodes.addresses())
                for message in ray.get(worker.listen.remote(heartbeat)):
                    supervisor.take(message)
        except RayError:
            return _Lost(account.close(is_lost=True))
        finally:
            account.close(is_lost=not supervisor.done)
        if models:
            models.note_worked(supervisor.done.has_worked)
            if supervisor.done.fatal_fault:
                models.fatal_fault = supervisor.done.fatal_fault
                context.stop.set()
        return supervisor.done


def _connect() -> None:
    handler = signal.getsignal(signal.SIGTERM)
    # Under `uv run`, Ray would upload the working folder, with its keys, runs and answers. It reads the variable
    # of this name when it is imported, which the calling program may have done long ago.
    uploads, ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV, False
    try:
        with activity("Connecting to Ray"):
            ray.init(address="auto", log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise ProctorError(
            "No Ray cluster could be joined. Run `ray start --head` here, or `ray start --address HEAD:6379` to make "
            f"this machine a node; RAY_ADDRESS chooses among several. Ray said:\n{last_lines(str(error), 2)}"
        ) from None
    finally:
        ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = uploads
    if handler and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # Ray's own would leave the tries unrecorded


def _off_the_network(job: Job) -> Job:
    if job.host_network:
        raise ProctorError(
            "A task prepares its data with the network, from where it could run code on the cluster. "
            "Run `proctor prepare` on the tasks first."
        )
    return job


def _record_fault(
    context: RunContext, folder: Path, detail: str, node: str | None = None, unsettled: float | None = None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with EventLog(folder / EVENTS, context.plan_digest, context.resources.masker) as events:
        events.add(FaultEvent(ended="infrastructure", detail=detail, node=node, unsettled=unsettled))


def _explained(error: Exception) -> str:
    if isinstance(error, RayError):
        return f"The cluster cannot be reached. Start Ray again. It said: {last_lines(str(error), 1)}"
    return explain(error)
