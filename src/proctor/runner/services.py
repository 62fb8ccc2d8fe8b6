"""The host's side of one try: the ports that its sandbox can reach, its meter and its clock."""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from proctor.gateway.budget import Budget, Meter
from proctor.gateway.server import Handler
from proctor.gateway.types import FinishedCall
from proctor.records.events import EventLog
from proctor.records.result import Ended
from proctor.records.usage import AttemptUsage
from proctor.runner.context import Context, ReadyTask
from proctor.runner.validation import validation_server
from proctor.runner.workspace import Workspace
from proctor.sandbox.protocol import Accept

if TYPE_CHECKING:
    from proctor.gateway.calls import Calls
    from proctor.gateway.outages import Outages

VALIDATION_PORT, GATEWAY_PORT, PROXY_PORT, REMOTE_PORT = 5000, 5801, 5802, 5803

_GRACE = 15


@dataclass(frozen=True)
class Delays:
    """What the provider, the research tools and the run's funds took of a try's time, in seconds."""

    total: float = 0.0
    last: float | None = None
    """The length of the outage in which the try ended, if it ended in one."""


class Services:
    def __init__(self, context: Context, ready: ReadyTask, events: EventLog, used: AttemptUsage) -> None:
        self._context, self._ready, self._events, self._used = context, ready, events, used
        self._started = time.monotonic()
        self._calls: Calls | None = None
        self._tool_outages: list[Outages] = []
        self._is_over = threading.Event()
        self.halted: tuple[Ended, str] | None = None
        """Why the host wants the try ended, if it does."""
        access = context.plan.models
        self.earlier_charge = used.charged
        """What the tries that this one continues took of the agent's budget."""
        self.meter = Meter(
            dollars=Budget(context.plan.budget or math.inf, used.charged),
            run_dollars=context.run_dollars,
            steps=Budget((access and access.steps) or math.inf, used.steps),
            cost=used.cost,
        )

    def seconds(self) -> float:
        """Of the attempt, with those of the tries that this one continues."""
        return self._used.seconds + time.monotonic() - self._started

    def cost(self) -> float | None:
        return self._context.equipment.cost(self.meter.cost)

    def close_calls(self, lasting: float, *, examine: bool) -> Delays:
        """Settles the calls that the agent left. To `examine` them is to ask the provider whose fault they are.

        An outage that has gone on for `lasting` seconds is a serious one.
        """
        if not (self._calls or self._tool_outages):
            return Delays()
        return self._context.gateway.submit(self._close_calls(lasting, examine)).result()

    def should_stop(self) -> bool:
        return self.halted is not None or self._context.stop.is_set()

    @contextmanager
    def ports(self, seed: int, space: Workspace) -> Iterator[dict[int, Accept]]:
        """On leaving, no call is under way any more."""
        context, gateway = self._context, self._context.gateway
        with ExitStack() as stack:
            watch: Callable[[FinishedCall], None] = lambda exchange: None  # noqa: E731
            if telemetry := context.equipment.telemetry:
                names = context.plan.id, context.plan.agent.name, self._ready.task.id
                watch = stack.enter_context(telemetry.attempt(*names, seed, context.equipment.masker.mask_text))
            validation = partial(validation_server, context, self._ready, space, self._events, self._is_over.is_set)
            ports = {
                VALIDATION_PORT: stack.enter_context(gateway.serving(validation, at_once=64)),
                GATEWAY_PORT: stack.enter_context(
                    gateway.serving(lambda: self._routes(watch), at_once=512, grace=self._grace)
                ),
            }
            if context.plan.network.mode != "none" and not context.stand_in:
                from proctor.gateway.egress import Egress

                cluster = context.node.cluster if context.node else None
                egress = Egress(context.plan.network, self._ready.task.blocked_urls, self._events.add, cluster)
                ports[PROXY_PORT] = stack.enter_context(gateway.relaying(egress.handle, at_once=256))
            if context.remote:
                ports[REMOTE_PORT] = context.remote(self._events.add)
            self._started = time.monotonic()
            stack.callback(self._is_over.set)
            yield ports

    async def _close_calls(self, lasting: float, examine: bool) -> Delays:
        from proctor.gateway.faults import SILENCE
        from proctor.gateway.last_calls import examine_last_calls

        ended, waited = time.monotonic(), self.meter.waited
        if calls := self._calls:
            cut_off = await calls.cut_off(self._grace())
            try:
                if examine:
                    await self._unless_stopped(examine_last_calls(calls, cut_off, ended, lasting))
            finally:
                for call in cut_off:
                    if self._context.stop.is_set():  # the agent will have to wait for this reply again
                        call.sender.outages.note_failure(SILENCE, call.relay.sent).is_proven = True
                    calls.settle(call)
        last = [seconds for each in self._outages() if (seconds := each.conclude(ended, lasting)) is not None]
        return Delays(waited + sum(each.lost(ended) for each in self._outages()), max(last, default=None))

    async def _unless_stopped(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        while (await asyncio.wait([task], timeout=0.1))[1]:
            if self._context.stop.is_set():
                self.halted = self.halted or ("interrupted", "The run was stopped while the provider was checked.")
                task.cancel()
        if not task.cancelled():
            task.result()

    def _outages(self) -> list["Outages"]:
        return [*(sender.outages for sender in (self._calls.senders if self._calls else ())), *self._tool_outages]

    def _grace(self) -> float:
        """Replies under way are waited for, so that their true cost is known; but not by a user who has stopped."""
        is_futile = self._context.stop.is_set() or any(each.current(time.monotonic()) for each in self._outages())
        return 1 if is_futile else _GRACE

    def _halt(self, ended: Ended, detail: str) -> None:
        self.halted = self.halted or (ended, detail)
        if (models := self._context.equipment.models) and models.fatal_fault:
            self._context.stop.set()

    def _stop_run(self, fault: str) -> None:
        if models := self._context.equipment.models:
            models.fatal_fault = fault
        self._halt("infrastructure", fault)

    def _routes(self, watch: Callable[[FinishedCall], None]) -> Handler:
        from proctor.gateway.calls import Calls
        from proctor.gateway.research import Research
        from proctor.gateway.routes import Routes
        from proctor.gateway.transport import HttpTransport

        context, record = self._context, self._events.add
        if context.stand_in:
            return context.stand_in.routes(self.meter, self.seconds, self._halt)
        if models := context.equipment.models:
            direct = HttpTransport(context.gateway.session)
            self._calls = Calls(models, self.meter, direct, record, self._halt, watch, context.equipment.masker)
        network, blocked, meter = context.plan.network, self._ready.task.blocked_urls, self.meter
        research = Research(network, blocked, record, context.gateway.session, meter, self._halt, self._stop_run)
        self._tool_outages = list(research.outages.values())
        limit = self._ready.planned.limits.time
        return Routes(self._calls, research, meter, lambda: max(0, limit - self.seconds()), self._halt)
