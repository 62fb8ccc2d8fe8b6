"""The host's side of one try: the validator, gateway and proxy that its sandbox can reach, its meter and clock."""

import asyncio
import itertools
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.gateway.budget import Budget, Meter
from proctor.gateway.server import Handler
from proctor.gateway.types import FinishedCall
from proctor.grading.collection import misplaced, why_unread
from proctor.grading.submissions import validate_submission
from proctor.grading.work import validate_workspace
from proctor.records.event_types import ValidatedEvent
from proctor.records.grade import GraderError, Validation
from proctor.records.result import Ended
from proctor.records.usage import AttemptUsage
from proctor.runner.context import Try
from proctor.runner.workspace import Workspace
from proctor.sandbox.protocol import Accept

if TYPE_CHECKING:
    from proctor.gateway.llm.calls import Calls
    from proctor.gateway.llm.conversion.turn_store import TurnStore
    from proctor.gateway.outages import Outages

VALIDATION_PORT, GATEWAY_PORT, PROXY_PORT, SESSION_PORT = 5000, 5801, 5802, 5803

_GRACE = 15
_VALIDATIONS_RECORDED = 1000


@dataclass(frozen=True)
class Delays:
    """The seconds that a try lost to outages of the provider or research tools, and to waits for the run's budget."""

    total: float = 0.0
    last: float | None = None
    """The length of the outage in which the try ended, if it ended in one."""


class Services:
    def __init__(self, current: Try, space: Workspace, used: AttemptUsage) -> None:
        context = current.context
        self._try, self._space, self._used = current, space, used
        self._context, self._ready, self._events = context, current.ready, current.events
        self._started = time.monotonic()
        self._calls: Calls | None = None
        self._tool_outages: list[Outages] = []
        self._is_over = threading.Event()
        self.halted: tuple[Ended, str] | None = None
        """Why the host wants the try ended, if it does."""
        access = context.plan.models
        self._turns: TurnStore | None = None
        if access and space.continued and (access.translated or any(model.needs_responses for model in access.all)):
            from proctor.gateway.llm.conversion import turn_store

            self._turns = turn_store.TurnStore.of_attempt(current.folder)  # here, so as not to block the event loop
        self.earlier_charge = used.charged
        """The dollars of the agent's budget that were spent by the earlier tries which this one continues."""
        self.meter = Meter(
            dollars=Budget(context.plan.budget or math.inf, used.charged),
            run_dollars=context.funds,
            steps=Budget((access and access.steps) or math.inf, used.steps),
            cost=used.cost,
        )

    @property
    def last_refusal(self) -> str | None:
        """The provider's reason, if the last call that a model answered was refused."""
        source = self._context.replay or self._calls
        return source.last_refusal if source else None

    def seconds(self) -> float:
        """Returns the time that the attempt has used, in this try and in those that it continues."""
        return self._used.seconds + time.monotonic() - self._started

    def cost(self) -> float | None:
        return self._context.resources.cost(self.meter.cost)

    def close_calls(self, lasting: float, *, examine: bool) -> Delays:
        """Settles the calls that the agent left open. With `examine`, it probes the provider to learn who is at fault.

        A rate limit counts as the provider's fault only once it has lasted `lasting` seconds.
        """
        if not (self._calls or self._tool_outages):
            return Delays()
        return self._context.gateway.submit(self._close_calls(lasting, examine)).result()

    def should_stop(self) -> bool:
        return self.halted is not None or self._context.stop.is_set()

    @contextmanager
    def ports(self) -> Iterator[dict[int, Accept]]:
        """Serves the ports that the sandbox can reach. On leaving, no call is under way any more."""
        context, gateway = self._context, self._context.gateway
        with ExitStack() as stack:
            watch: Callable[[FinishedCall], None] = lambda exchange: None  # noqa: E731
            if telemetry := context.resources.telemetry:
                names = context.plan.id, context.plan.agent.name, self._ready.task.id
                watch = stack.enter_context(
                    telemetry.attempt(*names, self._try.seed, context.resources.masker.mask_text)
                )
            ports = {
                VALIDATION_PORT: stack.enter_context(gateway.serving(self._validator, at_once=64)),
                GATEWAY_PORT: stack.enter_context(
                    gateway.serving(lambda: self._routes(watch), at_once=512, grace=self._grace)
                ),
            }
            if context.plan.network.mode != "none" and not context.replay:
                from proctor.gateway.network.egress import Egress

                cluster = context.node.cluster if context.node else None
                egress = Egress(context.plan.network, self._ready.task.blocked_urls, self._events.add, cluster)
                ports[PROXY_PORT] = stack.enter_context(gateway.relaying(egress.handle, at_once=256))
            if context.session:
                ports[SESSION_PORT] = context.session(self._events)
            self._started = time.monotonic()
            stack.callback(self._is_over.set)
            yield ports

    async def _close_calls(self, lasting: float, examine: bool) -> Delays:
        from proctor.gateway.faults import SILENCE
        from proctor.gateway.llm.last_calls import examine_last_calls

        ended, waited = time.monotonic(), self.meter.waited
        if calls := self._calls:
            cut_off = await calls.cut_off(self._grace())
            try:
                if examine:
                    await self._unless_stopped(examine_last_calls(calls, cut_off, ended, lasting))
            finally:
                for call in cut_off:
                    if self._context.stop.is_set():  # the agent will have to wait for this reply again
                        call.outages.note_failure(SILENCE, call.relay.sent).is_proven = True
                    calls.settle(call)
        last = [
            seconds for each in self._outages() if (seconds := each.final_outage_seconds(ended, lasting)) is not None
        ]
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
        return [*(self._calls.outages.values() if self._calls else ()), *self._tool_outages]

    def _grace(self) -> float:
        """Returns how long to wait for replies under way, to learn their true cost. A stop or an outage shortens it."""
        is_futile = self._context.stop.is_set() or any(each.current(time.monotonic()) for each in self._outages())
        return 1 if is_futile else _GRACE

    def _halt(self, ended: Ended, detail: str) -> None:
        self.halted = self.halted or (ended, detail)
        if (models := self._context.resources.models) and models.fatal_fault:
            self._context.stop.set()

    def _stop_run(self, fault: str) -> None:
        if models := self._context.resources.models:
            models.fatal_fault = fault
        self._halt("infrastructure", fault)

    def _validator(self) -> Handler:
        from proctor.gateway.validation import ValidationReply, ValidationServer

        task, data, size_limit = self._ready.task, self._ready.data, self._ready.size_limit
        sandbox, home, is_over = self._try.sandbox, self._space.home, self._is_over.is_set
        masker, calls = self._context.resources.masker, itertools.count(1)

        def recorded(validation: Validation) -> ValidationReply:
            if is_over():  # the log has gone on to the try's ending
                raise InterruptedError
            call = next(calls)
            if call <= _VALIDATIONS_RECORDED:
                self._events.add(ValidatedEvent(call=call, status=validation.status, problems=validation.problems))
            if validation.status == "grader_error":
                raise GraderError
            return ValidationReply(validation.problems, validation.notes)

        def check_workspace(only_files: bool) -> ValidationReply:
            found = validate_workspace(
                task, data, home, size_limit, sandbox, is_over, only_files=only_files, masker=masker
            )
            return ValidationReply(found.problems, found.notes) if only_files else recorded(found)

        def check_upload(file: Path) -> ValidationReply:
            # A client follows a link as it uploads, and so does whatever copies these bytes to where they are graded.
            if problem := why_unread(task, misplaced(task, home)):
                return recorded(Validation(status="invalid", problems=[problem]))
            validation = validate_submission(task, data, file, sandbox, is_over)
            is_part = task.kind.extra_files(task)
            notes = ["Only this table was checked. Post no file to check the whole submission."] if is_part else []
            return recorded(validation.model_copy(update={"notes": notes}))

        upload = None if task.grades_folder else check_upload
        return ValidationServer(check_workspace, upload, max_size=size_limit, folder=self._space.uploads)

    def _routes(self, watch: Callable[[FinishedCall], None]) -> Handler:
        from proctor.gateway.llm.calls import Calls
        from proctor.gateway.routes import Routes
        from proctor.gateway.tools.research import Research
        from proctor.gateway.transport import HttpTransport

        context, record = self._context, self._events.add
        if context.replay:
            return context.replay.routes(self.meter, self.seconds, self._halt)
        if models := context.resources.models:
            direct = HttpTransport(context.gateway.session)
            self._calls = Calls(models, self.meter, direct, record, self._halt, watch, context.resources.masker)
            self._calls.turns = self._turns or self._calls.turns
        network, blocked, meter = context.plan.network, self._ready.task.blocked_urls, self.meter
        research = Research(network, blocked, record, context.gateway.session, meter, self._halt, self._stop_run)
        self._tool_outages = list(research.outages.values())
        limit = self._ready.planned.limits.time
        return Routes(self._calls, research, meter, lambda: max(0, limit - self.seconds()), self._halt)
