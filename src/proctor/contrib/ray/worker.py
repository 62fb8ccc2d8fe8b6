"""The process on a node that makes one try."""

import asyncio
import math
import os
import threading
import time
from dataclasses import dataclass, field
from functools import cache

from proctor.contrib.ray.budget import DriversAllowance
from proctor.contrib.ray.connection import DriverConnection, HeartbeatReply, WorkerMessage
from proctor.contrib.ray.mirror import Mirror
from proctor.contrib.ray.node_setup import Receiver, pieces_of
from proctor.contrib.ray.spec import ATTEMPT, AttemptSpec, variable_prefixes
from proctor.contrib.ray.transfer import unpack
from proctor.core.errors import ProctorError, explain
from proctor.core.files import hash_folder
from proctor.core.home import PACKAGE
from proctor.core.scratch import scratch, sweep_scratch
from proctor.gateway.budget import Budget
from proctor.gateway.searches import SCHOLAR_PACE
from proctor.gateway.server import Gateway
from proctor.records.events import EVENTS, read_milestones
from proctor.records.folder import attempt_folder, begin_try
from proctor.records.plugins import require_same_plugins
from proctor.records.result import RESULT
from proctor.runner.attempt import needs_try, run_attempt
from proctor.runner.context import Node, RunContext
from proctor.runner.smoke_test import try_resources
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.version import __version__

_LEASE = 300
"""A node that is cut off ends its try after this long, since the driver will have it made elsewhere."""


@dataclass(frozen=True)
class WorkerSettings:
    """What every node must have."""

    code: str
    sandbox: str
    base_image: str | None

    def meet(self) -> Sandbox:
        if installed_code() != self.code:
            raise ProctorError(f"It has another Proctor ({__version__}) than the driver. Install the driver's there.")
        sandbox = choose_sandbox(self.sandbox, self.base_image)
        if not sandbox.isolates:
            raise ProctorError(f"Its sandbox '{sandbox.name}' does not isolate. Install the driver's version there.")
        sandbox.check()
        return sandbox


@dataclass(frozen=True)
class Done:
    result: bytes | None = field(default=None, repr=False)
    fault: str | None = None
    """Of the node, so that another may do better."""
    is_recorded: bool = False
    """Whether the try's events have that fault."""
    is_unfit: bool = False
    """Whether no attempt can run on this node."""
    fatal_fault: str | None = None
    has_worked: tuple[bool, bool] = (False, False)


@cache
def installed_code() -> str:
    """A version number does not tell two checkouts apart."""
    return hash_folder(PACKAGE)


class Worker:
    """Its methods are called from several threads."""

    def __init__(self) -> None:
        self._link = DriverConnection()

    def start(self, setting: WorkerSettings, order: AttemptSpec, node: str) -> None:
        threading.Thread(target=self._work, args=(setting, order, node), name="try", daemon=True).start()
        threading.Thread(target=self._keep_lease, name="lease", daemon=True).start()

    def listen(self, news: HeartbeatReply) -> list[WorkerMessage]:
        return self._link.listen(news)

    def answer(self, number: int, value: object) -> None:
        self._link.answer(number, value)

    def renew(self) -> None:
        self._link.renew()

    def _keep_lease(self) -> None:
        while self._link.silence < _LEASE:
            time.sleep(1)
        os._exit(1)  # a sandbox ends with the process that holds it

    def _work(self, setting: WorkerSettings, order: AttemptSpec, node: str) -> None:
        sandbox = None
        try:
            require_same_plugins(order.plan)
            sandbox = setting.meet()
            done = self._make_try(order, sandbox, node)
        except BaseException as error:  # the driver must hear of it, whatever it was
            done = Done(fault=explain(error), is_unfit=sandbox is None)
        self._link.tell("done", done)

    def _make_try(self, order: AttemptSpec, sandbox: Sandbox, node: str) -> Done:
        link, plan = self._link, order.plan
        # The node's own key must not go to the driver's server.
        for name in [name for name in os.environ if name.startswith(variable_prefixes(plan))]:
            del os.environ[name]
        os.environ.update(order.variables)
        SCHOLAR_PACE.reserve_elsewhere = lambda: asyncio.wrap_future(link.ask("pace"))  # all nodes share one key
        funds = DriversAllowance(order.run_budget, link) if order.run_budget < math.inf else Budget()
        sweep_scratch()
        with scratch() as run, Gateway() as gateway:
            resources = Receiver(order, link, sandbox).equip(run)
            try:
                try_resources(resources)
            except ProctorError as error:
                return Done(fault=str(error), is_unfit=True)
            if models := resources.models:
                models.first.has_worked, models.second.has_worked = order.has_worked
            folder = attempt_folder(run, order.planned.id, order.seed)
            unpack(pieces_of(ATTEMPT, link), folder)
            if needs_try(plan, order.planned, folder):
                begin_try(folder)
                link.ask("begin_try").result()
            place = Node(node, lambda: link.news.cluster)
            context = RunContext(run, plan, order.plan_digest, resources, gateway, link.stop, node=place, funds=funds)
            with Mirror(folder, link).following():
                attempt = run_attempt(context, resources.tasks[order.planned.id], order.seed)
            if resources.telemetry:
                resources.telemetry.close()
            last = read_milestones(folder / EVENTS)
            is_providers = not last.fault and last.ended and last.ended.ended == "infrastructure"
            # A signal to the node's processes, as when it is drained, is no reason to leave the attempt undone.
            is_nodes = attempt.ended == "interrupted" and not link.stop.is_set()
            return Done(
                result=(folder / RESULT).read_bytes() if attempt.done else None,
                fault=attempt.detail if is_nodes or (attempt.ended == "infrastructure" and not is_providers) else None,
                is_recorded=is_nodes or (last.fault is not None and last.fault.detail == attempt.detail),
                fatal_fault=models.fatal_fault if models else None,
                has_worked=(models.first.has_worked, models.second.has_worked) if models else (False, False),
            )
