"""An agent's model calls: each is screened, routed, reserved for, sent, retried, charged and recorded."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from aiohttp import web

from proctor.core.masking import Masker
from proctor.core.schemas import json_bytes
from proctor.gateway.budget import Halt, LimitReachedError, Meter
from proctor.gateway.faults import account_fault
from proctor.gateway.llm.apis.wire import Target, Wire, without
from proctor.gateway.llm.conversion.bridge import stays_on_chat
from proctor.gateway.llm.conversion.turn_store import AgentRequest, TurnStore
from proctor.gateway.llm.effort import with_effort
from proctor.gateway.llm.refusals import Refusals
from proctor.gateway.llm.replies import ReplyRelay, refusal
from proctor.gateway.llm.request_policy import RefusedError, parse_object
from proctor.gateway.llm.run_models import Route, RunModels
from proctor.gateway.llm.sender import ModelCall
from proctor.gateway.llm.usage import estimated_usage
from proctor.gateway.outages import Outages
from proctor.gateway.types import FinishedCall, ProviderRequest, Transport
from proctor.records.access import sdk_for
from proctor.records.calls import VECTOR_FIELDS, Packer, pack_stream
from proctor.records.event_types import (
    Event,
    ModelProbeEvent,
    ModelRefusedEvent,
    ModelReplyEvent,
    ModelRequestEvent,
    ModelRetryEvent,
)
from proctor.records.routing import Way, way_of
from proctor.records.tokens import Api, Json, Tokens

# Not those that choose an account or a project: the host's key alone decides who pays.
_PASSED_ON = ("accept", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta", "session_id", "originator")
_MAX_RECORD_SIZE = 2**31
_MAX_VECTORS_SIZE = 2**28
"""The bytes of packed vectors that one try's record keeps. A few tokens can give megabytes of them."""
_REFUSALS_RECORDED = 1000

CUT_OFF = "The attempt ended before the reply was complete."

_log = logging.getLogger(__name__)


@dataclass
class Calls:
    """The model calls of one try."""

    models: RunModels
    meter: Meter
    direct: Transport
    record: Callable[[Event], None]
    halt: Halt
    watch: Callable[[FinishedCall], None]
    masker: Masker = field(default_factory=Masker)
    turns: TurnStore = field(default_factory=TurnStore)
    outages: dict[Route, Outages] = field(default_factory=dict)
    last_failed: dict[Route, ModelCall] = field(default_factory=dict)
    _under_way: dict[ModelCall, asyncio.Task[Any]] = field(default_factory=dict)
    _refusals: Refusals = field(default_factory=Refusals)
    _vectors_size: int = 0
    _made: int = 0
    _refused: int = 0
    _unproven_cost: float = 0.0

    def __post_init__(self) -> None:
        self._packer = Packer(self.masker)

    @property
    def last_refusal(self) -> str | None:
        """The provider's reason, if the last call that a model answered was refused."""
        return self._refusals.last

    async def call(self, http: web.BaseRequest, target: Target, data: bytes) -> web.StreamResponse:
        api = target.wire.api
        try:
            call, arrived = self._prepare(http, target, data), time.monotonic()
            if futile := self._refusals.why_futile(call.relay.request):
                raise LimitReachedError("refused", futile)
            body = call.relay.request.body
            max_cost = call.route.pricer.max_cost(body, len(data), target.wire.output_limit(body))
            async with self.meter.holding(max_cost):
                if http.transport is None:
                    return refusal(api, 503, "The agent hung up.")
                return await self._make(http, call, waited=time.monotonic() - arrived)
        except RefusedError as error:
            return self.refuse(api, 400, str(error))
        except LimitReachedError as error:
            self.halt(error.ended, str(error))
            return self.refuse(api, 403, str(error))

    async def count_tokens(self, http: web.BaseRequest, target: Target, data: bytes) -> web.StreamResponse:
        """Serves the provider's free token count, or an estimate if it has none. It is not a step."""
        try:
            call = self._prepare(http, target, data)
            if self._way(call.route, target.wire.api) == "direct":
                response = await call.relay.try_once(http, self.direct)
                if response.status == 200:
                    return response
        except RefusedError as error:
            return self.refuse(target.wire.api, 400, str(error))
        return web.json_response(target.wire.token_count(estimated_usage(len(data), 0).tokens.input))

    def refuse(self, api: Api, status: int, reason: str) -> web.Response:
        self._refused += 1
        if self._refused <= _REFUSALS_RECORDED:
            _log.info("Refused a model request with status %d: %r", status, reason)
            self.record(ModelRefusedEvent(api=api, status=status, reason=reason))
        return refusal(api, status, reason)

    async def cut_off(self, grace: float) -> list[ModelCall]:
        """Waits `grace` seconds for the calls in flight, then cancels and returns the rest, to be settled."""
        if self._under_way:
            await asyncio.wait(self._under_way.values(), timeout=grace)
        left, self._under_way = self._under_way, {}
        for task in left.values():
            task.cancel()
        await asyncio.gather(*left.values(), return_exceptions=True)
        return list(left)

    def settle(self, call: ModelCall) -> None:
        """Prices a finished call, charges it and records it."""
        relay, pricer = call.relay, call.route.pricer
        usage = relay.usage()
        tokens, cost = usage.tokens, pricer.cost(usage)
        status, ended = relay.status or 499, time.time()
        if call.is_excused:
            self.meter.excuse(cost)
        else:
            self.meter.charge(cost, 1)
        event = ModelReplyEvent(
            call=call.number,
            status=status,
            error=relay.error,
            tokens=tokens,
            cost=cost,
            estimated=usage.estimated,
            steps=int(not call.is_excused),
            excused=call.is_excused,
            seconds=round(ended - call.started, 3),
            reply=relay.reply,
            stream=self._stored_stream(relay),
            refusal=relay.refused,
            original=cast(AgentRequest, relay.request).recorded_original(self.masker),
        )
        if relay.wire.embeds and relay.reply and not relay.error:
            event.reply, event.vectors = without(relay.reply, VECTOR_FIELDS), self._stored_vectors(relay.reply)
        self._refusals.note(relay.request, event.refusal, is_answer=not relay.error, sent=relay.sent)
        self.record(event)
        _log.debug("Model call %d ended with status %d, and cost $%s", call.number, status, cost)
        self.watch(FinishedCall(relay.request, relay.reply, status, tokens, cost, call.started, ended, relay.error))
        if self._packer.size > _MAX_RECORD_SIZE:
            self.halt("disk", "The agent's requests reached the record's limit of 2 GB.")

    def _stored_stream(self, relay: ReplyRelay) -> str | None:
        """Packs a stream for the record. None if it holds a secret, which would be in pieces that cannot be masked."""
        if not relay.stream:
            return None
        reply = json_bytes(relay.reply)
        if self.masker.mask(reply) is not reply:
            return None
        return pack_stream(self.masker.mask(bytes(relay.stream)))

    def _stored_vectors(self, reply: Json) -> str | None:
        """Packs a reply of embeddings for the record, where only a replay needs it. None once there is no room."""
        if self._vectors_size > _MAX_VECTORS_SIZE:
            return None
        packed = pack_stream(self.masker.mask(json_bytes(reply)))
        self._vectors_size += len(packed)
        return packed if self._vectors_size <= _MAX_VECTORS_SIZE else None

    def _prepare(self, http: web.BaseRequest, target: Target, data: bytes, *, screen: bool = True) -> ModelCall:
        wire, body = target.wire, parse_object(data)
        if screen:
            wire.check(body)
        asked_for = target.model or body.get("model")
        route, transport = self._route(wire, asked_for)
        wire.set_model(body, route.endpoint.name, target)
        hides_usage = wire.ask_for_usage(body)
        headers = {name: ",".join(http.headers.getall(name)) for name in _PASSED_ON if name in http.headers}
        query = "?beta=true" if wire.is_translated and http.query.get("beta") == "true" else ""
        if route not in self.outages:
            self.outages[route] = Outages(self.models.patience)
        request: ProviderRequest
        request = AgentRequest(route.endpoint, wire.api, body, headers, target.suffix + query, turns=self.turns)
        if self._way(route, wire.api) == "direct" and not wire.embeds:
            request = with_effort(request, route.reasoning_effort)
        relay = ReplyRelay(request, len(data), hides_usage)
        pay = partial(self._pay_for_probe, route)
        return ModelCall(relay, route, self.outages[route], transport, self.direct, pay, asked_for)

    def _route(self, wire: Wire, asked_for: object) -> tuple[Route, Transport]:
        """Picks a request's model and transport. Raises RefusedError if the run has none that could answer it."""
        models, api = self.models, wire.api
        route = models.route_for(asked_for)
        if wire.embeds and (asked_for is None or models.reroutes(asked_for)):
            name = str(asked_for or "ALIAS")[:100]
            raise RefusedError(
                f"A request for embeddings must name a model of this run: {', '.join(models.names)}. "
                f"To add one, run with --extra-model {name}=PROVIDER/NAME."
            )
        if route.model.embeds_only and route.model.alias and wire.is_translated:
            raise RefusedError(f"{route.endpoint} gives only embeddings. Name another model for the {api} API.")
        if transport := models.transport_for(route, api, self.direct):
            return route, self.direct if wire.embeds else transport
        advice = f"It speaks {', '.join(route.apis)}. Use one of those, or add a model with --extra-model."
        if wire.is_translated:
            advice = f"Use {route.apis[0]}, at {sdk_for(route.apis[0]).upper()}_BASE_URL, or run with --translate."
        raise RefusedError(f"This run's model is {route.endpoint}, which does not speak the {api} API. {advice}")

    def _way(self, route: Route, api: Api) -> Way | None:
        return way_of(self.models.access, route.model, api)

    async def _make(self, http: web.BaseRequest, call: ModelCall, waited: float) -> web.StreamResponse:
        request, route = call.relay.request, call.route
        way = self._way(route, request.api)
        packed = self._packer.pack(self._made + 1, request.body)
        call.number = self._made = self._made + 1
        call.started, expected = time.time(), call.relay.usage()
        # Written first, with an estimate, so that a killed run still knows of the call and its cost.
        event = ModelRequestEvent(
            call=call.number,
            api=request.api,
            model=str(route.endpoint),
            asked_for=None if call.asked_for is None else str(call.asked_for)[:200],
            rerouted=self.models.reroutes(call.asked_for),
            translated=way == "translated",
            bridged=(way == "bridged" and not stays_on_chat(request.body)) or None,
            tokens=expected.tokens,
            cost=route.pricer.cost(expected),
            waited=round(waited, 3),
            request=packed,
        )
        self.record(event)
        self._under_way[call] = cast(asyncio.Task[Any], asyncio.current_task())
        try:
            return await self._send(http, call)
        except asyncio.CancelledError:
            call.relay.error = call.relay.error or CUT_OFF
            raise
        finally:
            if self._under_way.pop(call, None):  # else `cut_off` has taken it
                self.settle(call)

    async def _send(self, http: web.BaseRequest, call: ModelCall) -> web.StreamResponse:
        """Retries until the provider answers, the request is shown to be at fault, or PROCTOR_PATIENCE has passed."""
        relay, api = call.relay, call.relay.request.api
        while True:
            response = await call.send(http)
            if relay.failure:
                self.last_failed[call.route] = call
            verdict = await call.diagnose()
            if not verdict or verdict.fault == "request":
                call.is_excused = False
                return response
            if verdict.fault == "account":
                fault = self.models.fatal_fault = account_fault(relay.request.endpoint, api, verdict.evidence)
                relay.error, relay.reply = fault, None  # the provider's own may quote part of the key
                self.halt("infrastructure", fault)
                return refusal(api, 403, fault) if relay.passed_on is None else response
            if verdict.fault == "outage":
                self.halt("infrastructure", verdict.outage)
                return refusal(api, 503, verdict.outage) if relay.passed_on is None else response
            if relay.passed_on is not None:  # only the agent can ask again
                call.is_excused = self._excuses_broken_stream(call)
                return response
            event = ModelRetryEvent(
                call=call.number, status=relay.status, error=(relay.error or "")[:200], pause=round(verdict.pause, 2)
            )
            event.tokens, event.cost = self._excuse(call.route, relay)
            self.record(event)
            if not self.meter.run_dollars.left:
                self.meter.check()
            await asyncio.sleep(verdict.pause)
            if http.transport is None:
                return refusal(api, 503, "The agent hung up.")

    def _excuses_broken_stream(self, call: ModelCall) -> bool:
        """Decides whether a stream that broke after the agent had read part of it is free.

        Unless an outage is proven, such streams are free only up to the size of the agent's budget, since an agent
        might be able to break them on purpose.
        """
        outage = call.outages.current(time.monotonic())
        if not (outage and outage.is_proven):
            self._unproven_cost += call.route.pricer.cost(call.relay.usage()) or 0
            return self._unproven_cost <= self.meter.dollars.limit
        return True

    def _pay_for_probe(self, route: Route, relay: ReplyRelay) -> None:
        request, failure = relay.request, relay.failure
        event = ModelProbeEvent(api=request.api, model=str(route.endpoint), status=relay.status)
        if failure:
            event.error = account_fault(route.endpoint, request.api, failure) if failure.is_refusal else str(failure)
        event.tokens, event.cost = self._excuse(route, relay)
        self.record(event)

    def _excuse(self, route: Route, relay: ReplyRelay) -> tuple[Tokens, float | None]:
        """Pays for a request from the run's funds alone, and returns its tokens and cost."""
        usage = relay.usage()
        cost = route.pricer.cost(usage)
        relay.mark_paid()
        self.meter.excuse(cost)
        return usage.tokens, cost
