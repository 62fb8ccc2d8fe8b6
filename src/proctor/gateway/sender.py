"""Sending requests to one model, and finding out whose fault it is when one fails."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from aiohttp import web

from proctor.core.schemas import json_bytes
from proctor.gateway.faults import SILENCE, ProviderFailure
from proctor.gateway.outages import FaultVerdict, Outages
from proctor.gateway.probes import minimal_bodies
from proctor.gateway.replies import ReplyRelay, refusal
from proctor.gateway.run_models import Route
from proctor.gateway.streams import error_event
from proctor.gateway.types import ProviderRequest, Transport
from proctor.records.tokens import Api

Pay = Callable[[ReplyRelay], None]
"""Charges and records a request that was sent only as evidence."""

_PROBE_WAIT = 2, 20
"""The least and the most seconds to wait for a probe."""

_log = logging.getLogger(__name__)


class Sender:
    """Sends one caller's requests to one model, and tracks its outages."""

    def __init__(self, route: Route, direct: Transport, patience: float) -> None:
        self.route, self.outages = route, Outages(patience)
        self._direct, self._patience = direct, patience
        self._probe_wait = min(max(patience, _PROBE_WAIT[0]), _PROBE_WAIT[1])

    async def send(
        self, http: web.BaseRequest | None, relay: ReplyRelay, transport: Transport, pay: Pay
    ) -> web.StreamResponse:
        """Tries once, for as long as the reply takes, unless the provider turns out to answer nobody."""
        try:
            async with asyncio.timeout(None) as deadline:
                watching = asyncio.ensure_future(self._expire_if_dead(deadline, relay, transport, pay))
                try:
                    return await relay.try_once(http, transport)
                finally:
                    watching.cancel()
        except TimeoutError:
            relay.give_up_on_silence()
            if relay.passed_on is None:
                return refusal(relay.request.api, 502, str(relay.error))
            with suppress(ConnectionError):
                await relay.passed_on.write(error_event(relay.request.api, str(relay.error)))
            return relay.passed_on

    async def diagnose(self, relay: ReplyRelay, transport: Transport, pay: Pay) -> FaultVerdict | None:
        """Decides whose fault the last try's failure was. None if it was answered."""
        request, failure = relay.request, relay.failure
        if failure:
            probe = partial(self.probe, request, transport, pay)
            return await self.outages.diagnose(hash(json_bytes(request.body)), failure, relay.sent, probe)
        self.outages.note_answer(hash(json_bytes(request.body)) if self.outages.has_failures else None)
        self._note_answer(request, transport)
        return None

    async def probe(
        self, request: ProviderRequest, transport: Transport, pay: Pay, failure: ProviderFailure
    ) -> ProviderFailure | None:
        """Sends a minimal request with the same API and streaming as `request`. Returns its failure, or None."""
        route, mode = self.route, _mode(request)
        found = await route.prober.probe(mode, partial(self._send_minimal, mode, transport, pay), failure)
        if found and found.is_refusal and route.has_worked and mode not in route.working_modes:
            # An agent must not stop a run that works by calling an API that the server never offered.
            plain = (route.apis[0], False), self._direct
            usual, through = next(iter(route.working_modes.items()), plain)
            if usual != mode:
                return await route.prober.probe(usual, partial(self._send_minimal, usual, through, pay), failure)
        return found

    async def fetch(
        self, request: ProviderRequest, transport: Transport, pay: Pay, seconds: float
    ) -> ProviderFailure | None:
        """Sends a request that no agent waits for. Returns its failure, or None if it is answered within `seconds`."""
        relay = ReplyRelay(request, len(json_bytes(request.body)), hides_usage=False)
        try:
            async with asyncio.timeout(seconds):
                await relay.try_once(None, transport)
        except (TimeoutError, asyncio.CancelledError) as error:
            relay.give_up_on_silence()
            if isinstance(error, asyncio.CancelledError):
                raise
        finally:
            pay(relay)
        return relay.failure

    async def _send_minimal(self, mode: tuple[Api, bool], transport: Transport, pay: Pay) -> ProviderFailure | None:
        endpoint, (api, stream) = self.route.endpoint, mode
        _log.info("Sending %s a minimal request, to learn whose fault a failure is", endpoint)
        for body in minimal_bodies(api, endpoint.name, stream=stream):
            request = ProviderRequest(endpoint, api, body, {})
            found = await self.fetch(request, transport, pay, self._probe_wait)
            if not found:
                self._note_answer(request, transport)
            if not (found and found.is_refusal and found.status in (200, 400, 422)):
                break
        return found

    async def _expire_if_dead(
        self, deadline: asyncio.Timeout, relay: ReplyRelay, transport: Transport, pay: Pay
    ) -> None:
        """Ends the wait if the provider answers nobody. Mere silence may be a thinking model or a busy server."""
        while True:
            await asyncio.sleep(self._patience)
            asked = time.monotonic()
            while time.monotonic() - max(relay.heard, self.route.prober.answered) >= self._patience:
                if time.monotonic() - asked >= self._patience:
                    deadline.reschedule(0)
                    return
                found = await self.probe(relay.request, transport, pay, SILENCE)
                if not found or found.status:
                    break

    def _note_answer(self, request: ProviderRequest, transport: Transport) -> None:
        self.route.has_worked = True
        self.route.working_modes[_mode(request)] = transport
        self.route.prober.answered = time.monotonic()


def _mode(request: ProviderRequest) -> tuple[Api, bool]:
    return request.api, bool(request.body.get("stream"))
