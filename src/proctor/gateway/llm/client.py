"""The client for the host's own model calls: those of the judge, the inspector and paper cards."""

import asyncio
import logging
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from proctor.core.files import hash_value
from proctor.core.schemas import Model, json_bytes
from proctor.core.text import well_formed
from proctor.gateway.budget import BudgetExhaustedError, HostBudget
from proctor.gateway.faults import account_fault, patience
from proctor.gateway.llm.conversation import Message, Tool, ToolCall, read_reply, write_request
from proctor.gateway.llm.replies import ReplyRelay
from proctor.gateway.llm.reply_cache import ReplyCache
from proctor.gateway.llm.run_models import route_to
from proctor.gateway.llm.sender import ModelCall
from proctor.gateway.outages import FaultVerdict, Outages
from proctor.gateway.server import Gateway, cancel_tasks
from proctor.gateway.transport import HttpTransport
from proctor.gateway.types import ProviderRequest
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json, Tokens

T = TypeVar("T")

MAX_OUTPUT = 8000
"""The default limit on a reply's tokens, reasoning included."""

# No status or code marks it everywhere. The last is OpenAI's, for a request above an account's tokens a minute.
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|input tokens exceed|Request too large", re.I
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: Tokens
    cost: float | None
    """Dollars; None if the model's price is not known. A cached reply takes no tokens and costs nothing."""
    problem: str | None = None
    """Why there is no text, if the call failed or was not made. A reply that broke off still has its cost."""
    cached: bool = False
    calls: tuple[ToolCall, ...] = ()
    reasoning: Json = field(default_factory=dict)
    too_long: bool = False
    """Whether the request was refused for being over the model's context."""

    @property
    def message(self) -> Message:
        """The reply as a message, with which the conversation can continue."""
        return Message("assistant", self.text, self.calls, reasoning=self.reasoning)


class _StoredReply(Model):
    text: str
    calls: tuple[ToolCall, ...] = ()
    reasoning: Json = {}


class Client:
    """Makes blocking calls from any thread, under one budget. Creating it raises ProctorError for a bad setting."""

    def __init__(self, models: Sequence[ChosenModel], budget: float | None = None) -> None:
        self._budget = HostBudget(budget)
        self.fatal_fault: str | None = None
        """What the user must fix, once a provider has refused the account. No call is made after that."""
        self._direct = HttpTransport(lambda: self._gateway.session())
        self._routes = {model: route_to(model, needs_price=budget is not None) for model in models}
        self._outages = {model: Outages(patience()) for model in models}
        self._key_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._is_open = False

    def __enter__(self) -> Self:
        self._gateway, self._is_open = Gateway().__enter__(), True
        return self

    def __exit__(self, *exception: object) -> None:
        """Cancels the calls in flight. They, and any later ones, raise CancelledError."""
        with self._lock:
            self._is_open = False
        self._gateway.submit(cancel_tasks(asyncio.all_tasks)).result()
        self._gateway.__exit__()

    def ask(
        self,
        model: ChosenModel,
        messages: Sequence[Message],
        *,
        max_output: int = MAX_OUTPUT,
        cache_if: Callable[[str], bool] | None = None,
    ) -> Reply:
        """Asks for a text reply. One that `cache_if` accepts is reused for the same request to the same server."""
        keeps = (lambda reply: cache_if(reply.text)) if cache_if else None
        return self.converse(model, messages, (), max_output=max_output, cache_if=keeps)

    def converse(
        self,
        model: ChosenModel,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        *,
        max_output: int = MAX_OUTPUT,
        cache_if: Callable[[Reply], bool] | None = None,
    ) -> Reply:
        """Like `ask`, but the model may call tools. The caller runs them."""
        request = self._request(model, messages, tools, max_output)
        if not cache_if:
            return self._call(model, request)
        key = _cache_key(request)
        with self._lock:
            key_lock = self._key_locks[key]
        with key_lock:  # of two threads with the same request, only the first pays
            reply = _cached_reply(model.provider, key)
            if reply and cache_if(reply):
                _log.info("Took a reply of %s from the cache", model)
                return reply
            reply = self._call(model, request)
            if not reply.problem and cache_if(reply):
                stored = _StoredReply(text=reply.text, calls=reply.calls, reasoning=reply.reasoning)
                ReplyCache(model.provider).put(key, stored.model_dump())
            return reply

    def has_cached(
        self,
        model: ChosenModel,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        max_output: int = MAX_OUTPUT,
    ) -> bool:
        request = self._request(model, messages, tools, max_output)
        return _cached_reply(model.provider, _cache_key(request)) is not None

    def _call(self, model: ChosenModel, request: ProviderRequest) -> Reply:
        """Tries until the provider answers, or the patience or the budget runs out."""
        route, size = self._routes[model], len(json_bytes(request.body))
        pricer, tokens, spent = route.pricer, Tokens(), 0.0

        def pay(relay: ReplyRelay) -> None:
            nonlocal tokens, spent
            usage = relay.usage()
            cost = pricer.cost(usage) or 0
            self._budget.charge(cost)
            tokens, spent = tokens + usage.tokens, spent + cost

        def reply(text: str = "", problem: str | None = None, **rest: Any) -> Reply:
            is_priced = pricer.knows_price or tokens == Tokens()
            return Reply(text, tokens, spent if is_priced else None, problem and well_formed(problem), **rest)

        async def send_once() -> FaultVerdict | None:
            await call.send(None)
            pay(call.relay)
            return await call.diagnose()

        call = ModelCall(ReplyRelay(request, size), route, self._outages[model], self._direct, self._direct, pay)
        while True:
            try:
                with self._budget.holding(pricer.max_cost(request.body, size)):
                    if self.fatal_fault:
                        return reply(problem=self.fatal_fault)
                    verdict = self._run(send_once())
                    if verdict and verdict.fault == "account":  # before the calls that wait for the budget start
                        self.fatal_fault = account_fault(request.endpoint, request.api, verdict.evidence)
                        return reply(problem=self.fatal_fault)
            except BudgetExhaustedError as error:
                return reply(problem=self.fatal_fault or f"{error} Raise it.")
            if not verdict:
                message = read_reply(call.relay.reply or {})
                return reply(message.text, calls=message.calls, reasoning=message.reasoning)
            failure = verdict.evidence
            if verdict.fault == "request":
                too_long = failure.status == 413 or bool(_TOO_LONG.search(failure.message))
                return reply(problem=f"The provider refused the request, with {failure}", too_long=too_long)
            if verdict.fault == "outage":
                return reply(problem=verdict.outage)
            self._run(asyncio.sleep(verdict.pause))

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            if not self._is_open:
                work.close()
                raise CancelledError
            future = self._gateway.submit(work)
        return result_of(future)

    def _request(
        self, model: ChosenModel, messages: Sequence[Message], tools: Sequence[Tool], max_output: int
    ) -> ProviderRequest:
        api = model.apis[0]
        body = {"model": model.name, **write_request(api, messages, tools, max_output)}
        return ProviderRequest(self._routes[model].endpoint, api, body, {})


def result_of(future: Future[T]) -> T:
    """Waits for a future in short steps, since with polars loaded an unbounded wait does not notice Ctrl-C."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.2)
    return future.result()


def _cache_key(request: ProviderRequest) -> str:
    return hash_value([request.endpoint.base_url, request.body])


def _cached_reply(provider: str, key: str) -> Reply | None:
    try:
        stored = _StoredReply.model_validate(ReplyCache(provider).get(key))
    except ValidationError:
        return None
    return Reply(stored.text, Tokens(), 0.0, cached=True, calls=stored.calls, reasoning=stored.reasoning)
