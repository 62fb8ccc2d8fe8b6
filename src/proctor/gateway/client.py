"""Model calls that the harness makes for itself: messages in; text, tool calls, tokens and cost out."""

import asyncio
import math
import re
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.home import proctor_home
from proctor.core.schemas import Record, json_bytes
from proctor.gateway.access import Route
from proctor.gateway.budget import Budget
from proctor.gateway.conversation import Message as Message
from proctor.gateway.conversation import Tool, ToolCall, read_reply, write_request
from proctor.gateway.conversation import well_formed as well_formed
from proctor.gateway.faults import account_fault, patience
from proctor.gateway.models import endpoint_of
from proctor.gateway.pricing import Pricer
from proctor.gateway.replies import ReplyRelay
from proctor.gateway.sender import Sender
from proctor.gateway.server import Gateway
from proctor.gateway.transport import HttpTransport
from proctor.gateway.types import PASSED, Outgoing
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json, Tokens

T = TypeVar("T")

MAX_OUTPUT = 8000
"""Tokens, reasoning included."""

# No status or code marks it everywhere. The last is OpenAI's, for a request above an account's tokens a minute.
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|input tokens exceed|Request too large", re.I
)


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: Tokens
    cost: float | None
    """None if the model's price is not known. A cached reply takes no tokens and costs nothing."""
    problem: str | None = None
    """Why there is no text, if the call failed or was not made. A reply that broke off still has its cost."""
    cached: bool = False
    calls: tuple[ToolCall, ...] = ()
    reasoning: Json = field(default_factory=dict)
    too_long: bool = False
    """Whether the problem is that the model cannot take so much."""

    @property
    def message(self) -> Message:
        """To go on with the conversation."""
        return Message("assistant", self.text, self.calls, reasoning=self.reasoning)


class _Stored(Record):
    text: str
    calls: tuple[ToolCall, ...] = ()
    reasoning: Json = {}


class Client:
    """Blocking calls from any thread, under one budget. Making one raises ProctorError for whatever cannot work."""

    def __init__(self, models: Sequence[ChosenModel], budget: float | None = None) -> None:
        if budget is not None and not 0 < budget < math.inf:
            raise ProctorError(f"A budget must be a number of dollars above 0, not {budget}.")
        self.fatal_fault: str | None = None
        """Why no call is made any more, once a provider has shown that the user must fix something."""
        self._routes = {model: _route(model, needs_price=budget is not None) for model in models}
        self._direct = HttpTransport(lambda: self._loop.session())
        self._senders = {model: Sender(route, self._direct, patience()) for model, route in self._routes.items()}
        self._dollars = Budget(math.inf if budget is None else budget)
        self._asking: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._loop = _Loop().__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        """Calls under way, and later ones, raise CancelledError."""
        self._loop.__exit__()

    def ask(
        self,
        model: ChosenModel,
        messages: Sequence[Message],
        *,
        max_output: int = MAX_OUTPUT,
        cache_if: Callable[[str], bool] | None = None,
    ) -> Reply:
        """With `cache_if`, a text that it accepts is kept, and given again for the same request to the same server."""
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
        """As `ask`, for a model that may call tools. It is the caller who runs them."""
        request = _request(self._routes[model], messages, tools, max_output)
        if not cache_if:
            return self._loop.run(self._call(model, request))
        file = _cache_file(request)
        with self._lock:
            asking = self._asking[file]
        with asking:  # of two threads with one question, only the first pays
            if (reply := _recall(file)) and cache_if(reply):
                return reply
            reply = self._loop.run(self._call(model, request))
            if not reply.problem and cache_if(reply):
                with suppress(OSError, ValueError):  # a reply that was paid for must not be lost with the cache
                    with self._lock:
                        cached(file.parent, lambda folder: None)  # made so, `proctor clean` knows it for ours
                    _Stored(text=reply.text, calls=reply.calls, reasoning=reply.reasoning).write(file)
            return reply

    def has_cached(
        self,
        model: ChosenModel,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        *,
        max_output: int = MAX_OUTPUT,
    ) -> bool:
        return _recall(_cache_file(_request(self._routes[model], messages, tools, max_output))) is not None

    async def _call(self, model: ChosenModel, request: Outgoing) -> Reply:
        """Tries until the provider answers, or patience or money ends."""
        sender, pricer, size = self._senders[model], self._routes[model].pricer, len(json_bytes(request.body))
        most = pricer.most_it_can_cost(request.body, size)
        tokens, spent = Tokens(), 0.0

        def pay(relay: ReplyRelay) -> None:
            nonlocal tokens, spent
            self._dollars.charge(cost := pricer.cost(usage := relay.usage()) or 0)
            tokens, spent = tokens + usage.tokens, spent + cost

        def reply(text: str = "", problem: str | None = None, **rest: Any) -> Reply:
            is_priced = pricer.knows_price or tokens == Tokens()
            return Reply(text, tokens, spent if is_priced else None, problem and well_formed(problem), **rest)

        while True:
            async with self._holding(most) as is_covered:
                if self.fatal_fault:
                    return reply(problem=self.fatal_fault)
                if not is_covered:
                    return reply(
                        problem=f"The budget of ${self._dollars.limit:g} has run out: a call can cost up to "
                        f"${most:.4f}, and ${self._dollars.left:.4f} is left. Raise it."
                    )
                relay = ReplyRelay(request, size, hides_usage=False)
                await sender.send(None, relay, self._direct, pay)
                pay(relay)
                verdict = await sender.judge(relay, self._direct, pay)
            if not verdict:
                message = read_reply(relay.reply or {})
                return reply(message.text, calls=message.calls, reasoning=message.reasoning)
            failure = verdict.evidence
            if verdict.fault == "request":
                too_long = failure.status == 413 or bool(_TOO_LONG.search(failure.said))
                return reply(problem=f"The provider refused the request, with {failure}", too_long=too_long)
            if verdict.fault == "account":
                self.fatal_fault = account_fault(request.endpoint, request.api, failure)
                return reply(problem=self.fatal_fault)
            if verdict.fault == "outage":
                return reply(problem=verdict.outage)
            await asyncio.sleep(verdict.pause)

    @asynccontextmanager
    async def _holding(self, most: float) -> AsyncIterator[bool]:
        """Whether the budget covers the most that a call can cost. An agent's last call may overrun; these may not."""
        dollars = self._dollars
        while dollars.holds and most <= dollars.left < sum(dollars.holds) + most:
            await dollars.settled.wait()
        if most > dollars.left:
            yield False
            return
        dollars.holds.append(most)
        try:
            yield True
        finally:
            dollars.release(most)


class _Loop(Gateway):
    """The gateway's thread and connections, for callers that block."""

    def __init__(self) -> None:
        super().__init__()
        self._closed = False
        self._closing = threading.Lock()

    def run(self, work: Coroutine[Any, Any, Reply]) -> Reply:
        with self._closing:
            if self._closed:
                work.close()
                raise CancelledError
            future = self.submit(work)
        return result_of(future)

    def __exit__(self, *exception: object) -> None:
        with self._closing:
            self._closed = True
        self._wait_for(self._cancel_all())
        super().__exit__(*exception)

    async def _cancel_all(self) -> None:
        await asyncio.sleep(0)  # a call that was just handed over must have started to be cancelled cleanly
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


def result_of(future: Future[T]) -> T:
    """Waits in steps, since with polars loaded a wait without an end does not notice Ctrl-C."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.2)
    return future.result()


def _route(model: ChosenModel, *, needs_price: bool) -> Route:
    endpoint = endpoint_of(model)
    pricer = Pricer(model, endpoint.base_url)
    if needs_price and not pricer.knows_price:
        raise ProctorError(
            f"The price of {model} is not known, so a dollar budget cannot be kept. Give it as IN,OUT in dollars "
            "per million tokens (as --price 1.25,10), or leave the budget out."
        )
    return Route(endpoint, pricer)


def _request(route: Route, messages: Sequence[Message], tools: Sequence[Tool], max_output: int) -> Outgoing:
    api = PASSED[route.endpoint.provider][0]
    body = {"model": route.endpoint.name, **write_request(api, messages, tools, max_output)}
    return Outgoing(route.endpoint, api, body, {})


def _cache_file(request: Outgoing) -> Path:
    endpoint = request.endpoint
    return proctor_home() / "replies" / endpoint.provider / f"{hash_value([endpoint.base_url, request.body])}.json"


def _recall(file: Path) -> Reply | None:
    try:
        stored = _Stored.read(file)
    except (OSError, ProctorError):
        return None
    return Reply(stored.text, Tokens(), 0.0, cached=True, calls=stored.calls, reasoning=stored.reasoning)
