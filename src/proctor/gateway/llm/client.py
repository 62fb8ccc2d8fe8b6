"""The client for the host's own model calls: those of the judge, the inspector and paper cards."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from proctor.core.files import hash_value
from proctor.core.schemas import Model, json_bytes
from proctor.core.text import quoted, well_formed
from proctor.gateway.budget import BudgetExhaustedError, HostBudget
from proctor.gateway.faults import ProviderFailure, account_fault, patience
from proctor.gateway.llm.conversation import Message, Tool, ToolCall, read_reply
from proctor.gateway.llm.dialect import Dialect, other_api
from proctor.gateway.llm.replies import ReplyRelay
from proctor.gateway.llm.reply_cache import ReplyCache
from proctor.gateway.llm.run_models import route_to
from proctor.gateway.llm.sender import ModelCall
from proctor.gateway.outages import FaultVerdict, Outages
from proctor.gateway.server import Gateway, cancel_tasks
from proctor.gateway.transport import HttpTransport
from proctor.gateway.types import ProviderRequest
from proctor.records.access import ChosenModel
from proctor.records.tokens import Api, Json, Tokens

T = TypeVar("T")

MAX_OUTPUT = 8000
"""The default limit on a reply's tokens, reasoning included."""

_NO_TURN = Message("assistant", "")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    message: Message
    """The model's turn, with which the conversation can continue."""
    tokens: Tokens
    cost: float | None
    """Dollars; None if the model's price is not known. A cached reply takes no tokens and costs nothing."""
    problem: str | None = None
    """Why there is no text: the call failed or was not made, or the model refused. It may still have a cost."""
    cached: bool = False
    failure: ProviderFailure | None = None
    """How the provider refused the request, if it did."""

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return self.message.calls

    @property
    def too_long(self) -> bool:
        """Whether the request was refused for being over the model's context."""
        return self.failure is not None and self.failure.cause == "too_long"

    @property
    def bad_call(self) -> str | None:
        """The provider's complaint, if it withheld a malformed tool call. The model can correct that."""
        return self.failure.words if self.failure and self.failure.cause == "bad_tool_call" else None


class _StoredReply(Model):
    text: str
    calls: tuple[ToolCall, ...] = ()
    api: Api | None = None
    items: tuple[Json, ...] = ()


class _OtherDialectError(Exception):
    """The request must be written again, in the dialect that is now in use."""


class Client:
    """Makes blocking calls from any thread, under one budget. Creating it raises ProctorError for a bad setting."""

    def __init__(self, models: Sequence[ChosenModel], budget: float | None = None) -> None:
        self._budget = HostBudget(budget)
        self.fatal_fault: str | None = None
        """What the user must fix, once a provider has refused the account. No call is made after that."""
        self._direct = HttpTransport(lambda: self._gateway.session())
        self._routes = {model: route_to(model, needs_price=budget is not None) for model in models}
        self._outages = {model: Outages(patience()) for model in models}
        self._dialects: dict[tuple[ChosenModel, bool], list[Dialect]] = {}
        """For requests with and without tools, the dialects tried so far. The last is in use."""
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
        while True:
            dialect = self._tried(model, tools)[-1]
            try:
                reply = self._fetch(model, dialect, messages, tools, max_output, cache_if)
            except _OtherDialectError:
                continue
            if not (reply.failure and reply.failure.cause == "stale_turn" and any(each.items for each in messages)):
                return reply
            # A cached turn may have been signed for another account.
            messages = [replace(each, items=()) for each in messages]

    def has_cached(
        self,
        model: ChosenModel,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        max_output: int = MAX_OUTPUT,
    ) -> bool:
        body = self._tried(model, tools)[-1].body(model.name, messages, tools, max_output)
        return _cached_reply(model.provider, self._cache_key(model, body)) is not None

    def _fetch(
        self,
        model: ChosenModel,
        dialect: Dialect,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        max_output: int,
        cache_if: Callable[[Reply], bool] | None,
    ) -> Reply:
        body = dialect.body(model.name, messages, tools, max_output)
        request = ProviderRequest(self._routes[model].endpoint, dialect.api, body, {})
        adapt = partial(self._adapt, model, self._tried(model, tools), dialect)
        if not cache_if:
            return self._call(model, request, adapt)
        key = self._cache_key(model, body)
        with self._lock:
            key_lock = self._key_locks[key]
        with key_lock:  # of two threads with the same request, only the first pays
            reply = _cached_reply(model.provider, key)
            if reply and cache_if(reply):
                _log.info("Took a reply of %s from the cache", model)
                return reply
            reply = self._call(model, request, adapt)
            if not (reply.problem or reply.failure) and cache_if(reply):
                turn = reply.message
                stored = _StoredReply(text=turn.text, calls=turn.calls, api=turn.api, items=turn.items)
                ReplyCache(model.provider).put(key, stored.model_dump())
            return reply

    def _tried(self, model: ChosenModel, tools: Sequence[Tool]) -> list[Dialect]:
        first = Dialect(model.main_api if tools else model.apis[0])
        return self._dialects.setdefault((model, bool(tools)), [first])

    def _adapt(self, model: ChosenModel, tried: list[Dialect], used: Dialect, failure: ProviderFailure) -> None:
        """Raises _OtherDialectError if a failure calls for a dialect that the server has not refused yet."""
        api = other_api(model, used.api, failure)
        better = used.without_field(failure) or (api and replace(used, api=api))
        with self._lock:
            if better and better not in tried:
                _log.info("%s refused a request's form, so it is asked in another", model)
                tried.append(better)
            if better and used != tried[-1]:  # another thread may have been first
                raise _OtherDialectError

    def _call(self, model: ChosenModel, request: ProviderRequest, adapt: Callable[[ProviderFailure], None]) -> Reply:
        """Tries until the provider answers, or the patience or the budget runs out."""
        route, size = self._routes[model], len(json_bytes(request.body))
        pricer, tokens, spent = route.pricer, Tokens(), 0.0

        def pay(relay: ReplyRelay) -> None:
            nonlocal tokens, spent
            usage = relay.usage()
            cost = pricer.cost(usage) or 0
            self._budget.charge(cost)
            tokens, spent = tokens + usage.tokens, spent + cost

        def reply(turn: Message = _NO_TURN, problem: str | None = None, **rest: Any) -> Reply:
            is_priced = pricer.knows_price or tokens == Tokens()
            return Reply(turn, tokens, spent if is_priced else None, problem and well_formed(problem), **rest)

        async def send_once() -> FaultVerdict | None:
            is_first = call.relay.status is None
            await call.send(None)
            pay(call.relay)
            if failure := call.relay.failure:
                if is_first and failure.may_be_routing and other_api(model, request.api, failure):
                    return FaultVerdict("transient", failure)  # a change of API is for good
                adapt(failure)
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
            if reason := call.relay.refused:
                return reply(problem=f"The model refused to answer: {quoted(reason, 300)}. Try another model.")
            if not verdict:
                return reply(read_reply(call.relay.reply or {}))
            failure = verdict.evidence
            if verdict.fault == "request":
                problem = (
                    None if failure.cause == "bad_tool_call" else f"The provider refused the request, with {failure}"
                )
                return reply(problem=problem, failure=failure)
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

    def _cache_key(self, model: ChosenModel, body: Json) -> str:
        return hash_value([self._routes[model].endpoint.base_url, body])


def result_of(future: Future[T]) -> T:
    """Waits for a future in short steps, since with polars loaded an unbounded wait does not notice Ctrl-C."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.2)
    return future.result()


def _cached_reply(provider: str, key: str) -> Reply | None:
    try:
        stored = _StoredReply.model_validate(ReplyCache(provider).get(key))
    except ValidationError:
        return None
    turn = Message("assistant", stored.text, stored.calls, api=stored.api, items=stored.items)
    return Reply(turn, Tokens(), 0.0, cached=True)
