"""One tiny exchange with a model, sent as an agent's calls are: it asks for a tool call, and sends back a result."""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from proctor.core.http import pause_before_retry
from proctor.core.schemas import json_bytes
from proctor.gateway.faults import SILENCE, ProviderFailure
from proctor.gateway.llm.apis.wire import PROBE_TEXT
from proctor.gateway.llm.client import result_of
from proctor.gateway.llm.conversation import Message, Tool, read_reply
from proctor.gateway.llm.conversion.turn_store import AgentRequest, TurnStore
from proctor.gateway.llm.dialect import Dialect
from proctor.gateway.llm.replies import ReplyRelay
from proctor.gateway.llm.run_models import Route, RunModels
from proctor.gateway.server import Gateway, cancel_tasks
from proctor.gateway.transport import HttpTransport
from proctor.gateway.types import Transport
from proctor.records.tokens import Api, Json, Tokens

CHECK_TEXT = f"This is a check before a run. {PROBE_TEXT}"

_TOOL = Tool(
    "report_ready",
    "Reports a word to the harness.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
_USE_TOOL = f". But first call the tool `{_TOOL.name}` with that word, and wait for its result."
_MAX_OUTPUT = 2000
"""Leaves room for a little reasoning, and for the 1,024 tokens that are Claude's least budget for it."""
_WAIT = 2, 30
"""The least and the most seconds to wait for a whole exchange. Between them, PROCTOR_PATIENCE decides."""
_TRIES, _LONGEST_PAUSE = 3, 5

_log = logging.getLogger(__name__)


@dataclass
class Exchange:
    api: Api
    has_tool: bool
    failure: ProviderFailure | None = None
    """How its last request failed, if it did."""
    replies: list[Json] = field(default_factory=list)
    refusal: str | None = None
    """The provider's reason, if the model or a filter refused."""
    called_tool: bool = False
    tokens: Tokens = field(default_factory=Tokens)
    cost: float | None = 0.0


def run_exchange(models: RunModels, route: Route, api: Api, *, with_tool: bool) -> Exchange:
    """Makes the exchange, and blocks for half a minute at most. A failure is returned, not raised."""
    exchange = Exchange(api, with_tool)
    _log.info("Checking %s in the %s API", route.endpoint, api)
    with Gateway() as gateway:
        transport = models.transport_for(route, api, HttpTransport(gateway.session))
        if not transport:
            exchange.failure = ProviderFailure(404, f"{route.endpoint.provider} has no {api} API for this model")
            return exchange
        deadline = time.monotonic() + min(max(models.patience, _WAIT[0]), _WAIT[1])
        try:
            result_of(gateway.submit(_Talk(exchange, route, transport, deadline).run()))
        finally:
            gateway.submit(cancel_tasks(asyncio.all_tasks)).result()
    return exchange


class _Talk:
    def __init__(self, exchange: Exchange, route: Route, transport: Transport, deadline: float) -> None:
        self._exchange, self._route, self._transport, self._deadline = exchange, route, transport, deadline
        self._dialect, self._turns = Dialect(exchange.api), TurnStore()

    async def run(self) -> None:
        exchange = self._exchange
        messages = [Message("user", CHECK_TEXT + (_USE_TOOL if exchange.has_tool else ""))]
        await self._ask(messages)
        if exchange.failure or not exchange.has_tool:
            return
        turn = read_reply(exchange.replies[0])
        if turn.calls and turn.items:
            exchange.called_tool = True
            await self._ask([*messages, turn, *(Message("tool", "Noted.", answers=call.id) for call in turn.calls)])

    async def _ask(self, messages: list[Message]) -> None:
        """Sends a request, and again after a failure that may pass within seconds."""
        failures = 0
        while failure := await self._send(self._body(messages)):
            if better := self._dialect.without_field(failure):
                self._dialect = better
                continue
            failures += 1
            pause = pause_before_retry(failures, failure.headers)
            is_late = pause > min(_LONGEST_PAUSE, self._deadline - time.monotonic())
            is_final = failure.is_refusal and not (failures == 1 and failure.may_be_routing)
            if is_final or is_late or failures == _TRIES:
                break
            await asyncio.sleep(0 if failure.is_refusal else pause)
        self._exchange.failure = failure

    def _body(self, messages: list[Message]) -> Json:
        name = self._route.endpoint.name
        if self._dialect.api == "embeddings":
            return {"model": name, "input": CHECK_TEXT}
        if self._dialect.api == "completions":
            return {"model": name, "prompt": CHECK_TEXT, "max_tokens": 16}
        return self._dialect.body(name, messages, [_TOOL] if self._exchange.has_tool else [], _MAX_OUTPUT)

    async def _send(self, body: Json) -> ProviderFailure | None:
        exchange, route = self._exchange, self._route
        request = AgentRequest(route.endpoint, exchange.api, body, {}, turns=self._turns)
        relay = ReplyRelay(request, len(json_bytes(body)))
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()):
                await relay.try_once(None, self._transport)
        except TimeoutError:
            return SILENCE  # charged by estimate, since the provider may still bill it
        finally:
            usage = relay.usage()
            exchange.tokens += usage.tokens
            if usage.tokens != Tokens():
                cost = route.pricer.cost(usage)
                exchange.cost = None if cost is None else (exchange.cost or 0) + cost
        if relay.failure and not relay.is_models_own_error:
            return relay.failure
        exchange.refusal = relay.refused
        exchange.replies.append(relay.reply or {})
        return None
