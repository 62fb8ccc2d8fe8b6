"""Sending one model call, and finding out whose fault it is when it fails."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from proctor.core.schemas import json_bytes
from proctor.gateway.faults import SILENCE, ProviderFailure
from proctor.gateway.llm.apis import WIRES, wire_of
from proctor.gateway.llm.apis.wire import Wire
from proctor.gateway.llm.replies import ReplyRelay, refusal
from proctor.gateway.llm.run_models import Route
from proctor.gateway.llm.streams import error_event
from proctor.gateway.outages import FaultVerdict, Outages
from proctor.gateway.types import ProviderRequest, Transport
from proctor.records.tokens import Api

_Mode = tuple[Wire, bool]
"""A format, and whether the reply is streamed."""

_PROBE_WAIT = 2, 20
"""The least and the most seconds to wait for a probe."""

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class ModelCall:
    """One request to a model, by an agent or by the host, through all its tries."""

    relay: ReplyRelay
    route: Route
    outages: Outages
    """Shared by the caller's calls to this model."""
    transport: Transport
    direct: Transport
    """The transport that does not translate."""
    pay: Callable[[ReplyRelay], None]
    """Charges and records a probe or a repeat, which is sent only to learn whose fault a failure is."""
    asked_for: object = None
    number: int = 0
    started: float = 0.0
    is_excused: bool = True
    """Whether the call is free for the agent: true unless it was answered, or failed by the request's own fault."""

    async def send(self, http: web.BaseRequest | None) -> web.StreamResponse:
        """Sends the request once. It times out only if the provider stops answering all requests, probes included."""
        relay = self.relay
        try:
            async with asyncio.timeout(None) as deadline:
                watching = asyncio.ensure_future(self._expire_if_dead(deadline))
                try:
                    return await relay.try_once(http, self.transport)
                finally:
                    watching.cancel()
        except TimeoutError:
            relay.give_up_on_silence()
            if relay.passed_on is None:
                return refusal(relay.request.api, 502, str(relay.error))
            with suppress(ConnectionError):
                await relay.passed_on.write(error_event(relay.request.api, str(relay.error)))
            return relay.passed_on

    async def diagnose(self) -> FaultVerdict | None:
        """Decides whose fault the last try's failure was. None if it was answered."""
        request, failure = self.relay.request, self.relay.failure
        if failure and not self.relay.is_models_own_error:
            return await self.outages.diagnose(hash(json_bytes(request.body)), failure, self.relay.sent, self.probe)
        self.outages.note_answer(hash(json_bytes(request.body)) if self.outages.has_failures else None)
        self._note_answer(request, self.transport)
        return FaultVerdict("request", failure) if failure else None

    async def probe(self, failure: ProviderFailure) -> ProviderFailure | None:
        """Sends a minimal request with this call's API and streaming. Returns its failure, or None."""
        route, mode = self.route, _mode(self.relay.request)
        found = await route.prober.probe(mode, partial(self._send_minimal, mode, self.transport), failure)
        wire, stream = mode
        may_lack_api = route.has_worked or not wire.is_translated
        if (
            found
            and found.is_refusal
            and may_lack_api
            and (wire.embeds or (wire.api, stream) not in route.working_modes)
        ):
            # An agent must not stop a run that works by calling an API that the server never offered.
            api: Api = "embeddings" if route.model.embeds_only else route.model.main_api
            plain = (api, False), self.direct
            (api, stream), through = next(iter(route.working_modes.items()), plain)
            if (usual := (WIRES[api], stream)) != mode:
                return await route.prober.probe(usual, partial(self._send_minimal, usual, through), failure)
        return found

    async def repeat(self, seconds: float) -> ProviderFailure | None:
        """Sends the request again as evidence. Returns its failure, or None if it is answered within `seconds`."""
        return await self._fetch(self.relay.request, self.transport, seconds)

    async def _fetch(self, request: ProviderRequest, transport: Transport, seconds: float) -> ProviderFailure | None:
        relay = ReplyRelay(request, len(json_bytes(request.body)))
        try:
            async with asyncio.timeout(seconds):
                await relay.try_once(None, transport)
        except (TimeoutError, asyncio.CancelledError) as error:
            relay.give_up_on_silence()
            if isinstance(error, asyncio.CancelledError):
                raise
        finally:
            self.pay(relay)
        return None if relay.is_models_own_error else relay.failure

    async def _send_minimal(self, mode: _Mode, transport: Transport) -> ProviderFailure | None:
        endpoint, (wire, stream) = self.route.endpoint, mode
        seconds = min(max(self.outages.patience, _PROBE_WAIT[0]), _PROBE_WAIT[1])
        _log.info("Sending %s a minimal request, to learn whose fault a failure is", endpoint)
        for body in wire.probes(endpoint.name, stream=stream):
            request = ProviderRequest(endpoint, wire.api, body, {}, wire.probe_suffix(stream=stream))
            found = await self._fetch(request, transport, seconds)
            if not found:
                self._note_answer(request, transport)
            if not (found and found.is_refusal and found.status in (200, 400, 422)):
                break
        return found

    async def _expire_if_dead(self, deadline: asyncio.Timeout) -> None:
        """Expires the deadline if probes get no answer either. Silence alone may be a slow model or a busy server."""
        patience = self.outages.patience
        while True:
            await asyncio.sleep(patience)
            asked = time.monotonic()
            while time.monotonic() - max(self.relay.heard, self.route.prober.answered) >= patience:
                if time.monotonic() - asked >= patience:
                    deadline.reschedule(0)
                    return
                found = await self.probe(SILENCE)
                if not found or found.status:
                    break

    def _note_answer(self, request: ProviderRequest, transport: Transport) -> None:
        self.route.has_worked = True
        wire, stream = _mode(request)
        if wire is WIRES[wire.api]:
            self.route.working_modes[wire.api, stream] = transport
        self.route.prober.answered = time.monotonic()


def _mode(request: ProviderRequest) -> _Mode:
    return wire_of(request), bool(request.body.get("stream"))
