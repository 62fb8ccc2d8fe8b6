"""The host's side of one try: the ports that its sandbox can reach, its meter and its clock."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from proctor.gateway.budget import Allowance, Meter
from proctor.gateway.server import Handler
from proctor.gateway.wire import Exchange
from proctor.runs.context import Context, ReadyTask
from proctor.runs.events import EventLog
from proctor.runs.history import Used
from proctor.runs.result import Ended
from proctor.runs.validation import validation_server
from proctor.runs.workspace import Workspace
from proctor.sandbox.protocol import Accept

if TYPE_CHECKING:
    from proctor.gateway.calls import Calls

VALIDATION_PORT, GATEWAY_PORT, PROXY_PORT, REMOTE_PORT = 5000, 5801, 5802, 5803

_GRACE = 15


class Services:
    def __init__(self, context: Context, ready: ReadyTask, events: EventLog, used: Used) -> None:
        self._context, self._ready, self._events, self._used = context, ready, events, used
        self._started = time.monotonic()
        self._calls: Calls | None = None
        self._is_over = threading.Event()
        self.halted: tuple[Ended, str] | None = None
        """Why the host wants the try ended, if it does."""
        models, access = context.equipment.models, context.plan.models
        self.meter = Meter(
            dollars=Allowance((access and access.budget) or math.inf, used.cost),
            run_dollars=models.run_dollars if models else Allowance(),
            steps=Allowance((access and access.steps) or math.inf, used.steps),
        )

    def seconds(self) -> float:
        """Of the attempt, with those of the tries that this one continues."""
        return self._used.seconds + time.monotonic() - self._started

    def cost(self) -> float | None:
        return self._context.equipment.cost(self.meter.dollars.spent)

    def outage_seconds(self) -> float:
        """For how long the provider has been failing, if it still is."""
        return self._calls.outage.seconds if self._calls else 0.0

    def should_stop(self) -> bool:
        return self.halted is not None or self._context.stop.is_set()

    @contextmanager
    def ports(self, seed: int, space: Workspace) -> Iterator[dict[int, Accept]]:
        """On leaving, no call is under way any more."""
        context, gateway = self._context, self._context.gateway
        with ExitStack() as stack:
            watch: Callable[[Exchange], None] = lambda exchange: None  # noqa: E731
            if telemetry := context.equipment.telemetry:
                names = context.plan.id, context.plan.agent.name, self._ready.task.id
                watch = stack.enter_context(telemetry.attempt(*names, seed))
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

    def _grace(self) -> float:
        """Replies under way are waited for, so that their true cost is known; but not by a user who has stopped."""
        is_futile = self._context.stop.is_set() or self.outage_seconds() > 0
        return 1 if is_futile else _GRACE

    def _halt(self, ended: Ended, detail: str) -> None:
        self.halted = self.halted or (ended, detail)
        if (models := self._context.equipment.models) and models.fatal_fault:
            self._context.stop.set()

    def _routes(self, watch: Callable[[Exchange], None]) -> Handler:
        from proctor.gateway.calls import Calls
        from proctor.gateway.research import Research
        from proctor.gateway.routes import Routes
        from proctor.gateway.upstream import Direct

        context, record = self._context, self._events.add
        if context.stand_in:
            return context.stand_in.routes(self.meter, self.seconds, self._halt)
        if models := context.equipment.models:
            self._calls = Calls(models, self.meter, Direct(context.gateway.session), record, self._halt, watch)
        research = Research(context.plan.network, self._ready.task.blocked_urls, record, context.gateway.session)
        return Routes(
            self._calls, research, lambda: max(0, self._ready.planned.limits.time - self.seconds()), self._halt
        )
