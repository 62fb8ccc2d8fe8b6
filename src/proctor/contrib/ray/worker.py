"""The process on a node that makes one try."""

import asyncio
import math
import os
import threading
import time
from dataclasses import dataclass, field
from functools import cache

from proctor.contrib.ray.budget import RemoteBudget
from proctor.contrib.ray.connection import DriverConnection
from proctor.contrib.ray.mirror import Mirror
from proctor.contrib.ray.node_setup import NodeSetup, pieces_of
from proctor.contrib.ray.spec import ATTEMPT, AttemptSpec, service_variables
from proctor.contrib.ray.transfer import unpack
from proctor.core.errors import ProctorError, explain
from proctor.core.files import hash_folder
from proctor.core.home import PACKAGE
from proctor.core.scratch import scratch, sweep_scratch
from proctor.gateway.budget import Budget
from proctor.gateway.llm.models import variables_of
from proctor.gateway.server import Gateway
from proctor.gateway.tools.searches import SCHOLAR_RATE_LIMIT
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

    def checked_sandbox(self) -> Sandbox:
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
    """A fault of the node, if there was one. Another node may do better."""
    is_recorded: bool = False
    """Whether the try's events have that fault."""
    is_unfit: bool = False
    """Whether no attempt can run on this node."""
    fatal_fault: str | None = None
    has_worked: tuple[bool, ...] = ()


@cache
def installed_code() -> str:
    """Hashes the installed package, since a version number does not tell two checkouts apart."""
    return hash_folder(PACKAGE)


class Worker(DriverConnection):
    """Makes one try on a node. The driver calls `start`, and then the connection's methods, from several threads."""

    def start(self, settings: WorkerSettings, spec: AttemptSpec, node: str) -> None:
        threading.Thread(target=self._work, args=(settings, spec, node), name="try", daemon=True).start()
        threading.Thread(target=self._keep_lease, name="lease", daemon=True).start()

    def _keep_lease(self) -> None:
        while self.seconds_silent < _LEASE:
            time.sleep(1)
        os._exit(1)  # a sandbox ends with the process that holds it

    def _work(self, settings: WorkerSettings, spec: AttemptSpec, node: str) -> None:
        sandbox = None
        try:
            require_same_plugins(spec.plan)
            sandbox = settings.checked_sandbox()
            done = self._make_try(spec, sandbox, node)
        except BaseException as error:  # the driver must hear of it, whatever it was
            done = Done(fault=explain(error), is_unfit=sandbox is None)
        self.tell("done", done)

    def _make_try(self, spec: AttemptSpec, sandbox: Sandbox, node: str) -> Done:
        plan = spec.plan
        # The node's own key must not go to the driver's server.
        for name in service_variables(plan, variables_of):
            del os.environ[name]
        os.environ.update(spec.variables)
        SCHOLAR_RATE_LIMIT.reserve_elsewhere = lambda: asyncio.wrap_future(self.ask("pace"))  # all nodes share one key
        funds = RemoteBudget(spec.run_budget, self) if spec.run_budget < math.inf else Budget()
        sweep_scratch()
        with scratch() as run, Gateway() as gateway:
            resources = NodeSetup(spec, self, sandbox).prepare(run)
            try:
                try_resources(resources)
            except ProctorError as error:
                return Done(fault=str(error), is_unfit=True)
            if models := resources.models:
                models.note_worked(spec.has_worked)
            folder = attempt_folder(run, spec.planned.id, spec.seed)
            unpack(pieces_of(ATTEMPT, self), folder)
            if needs_try(plan, spec.planned, folder):
                begin_try(folder)
                self.ask("begin_try").result()
            place = Node(node, lambda: self.heartbeat.cluster)
            context = RunContext(run, plan, spec.plan_digest, resources, gateway, self.stop, node=place, funds=funds)
            with Mirror(folder, self).following():
                attempt = run_attempt(context, resources.tasks[spec.planned.id], spec.seed)
            if resources.telemetry:
                resources.telemetry.close()
            last = read_milestones(folder / EVENTS)
            is_provider_fault = not last.fault and last.ended and last.ended.ended == "infrastructure"
            # A signal to the node's processes, as when it is drained, is no reason to leave the attempt undone.
            is_node_fault = attempt.ended == "interrupted" and not self.stop.is_set()
            return Done(
                result=(folder / RESULT).read_bytes() if attempt.done else None,
                fault=attempt.detail
                if is_node_fault or (attempt.ended == "infrastructure" and not is_provider_fault)
                else None,
                is_recorded=is_node_fault or (last.fault is not None and last.fault.detail == attempt.detail),
                fatal_fault=models.fatal_fault if models else None,
                has_worked=models.worked if models else (),
            )
