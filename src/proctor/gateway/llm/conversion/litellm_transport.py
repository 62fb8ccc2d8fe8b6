"""The HTTP transport that litellm sends a translated request through. It keeps the provider's real response."""

import copy
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import httpx

from proctor.gateway.llm.apis import WIRES, failure_in, reported_usage
from proctor.gateway.llm.conversion.errors import send_converted
from proctor.gateway.llm.conversion.provider_quirks import fit_chat, fit_claude, plain_choices, wrap_broken_arguments
from proctor.gateway.llm.conversion.turn_store import TurnKeeper
from proctor.gateway.llm.effort import effort_in, with_effort
from proctor.gateway.llm.model_names import is_claude
from proctor.gateway.llm.streams import StreamAccumulator, encode_event, split_events
from proctor.gateway.llm.usage import Usage
from proctor.gateway.types import ProviderRequest, ProviderResponse, Transport
from proctor.records.tokens import Api, Json

_PASSED_ON = ("anthropic-version", "anthropic-beta")


class LiteLLMTransport(httpx.AsyncBaseTransport):
    """Sends one request, and only to the run's provider."""

    def __init__(self, request: ProviderRequest, api: Api, direct: Transport) -> None:
        """`request` is the agent's, and `api` the one that it is translated to."""
        self.incoming: ProviderResponse | None = None
        self.body = b""
        """The body of a response that is not a stream."""
        self.fault: str | None = None
        """Why no complete reply came."""
        self.is_no_answer = False
        """Whether the reply itself reported the fault."""
        self.api = api
        self._request, self._direct = request, direct
        self._accumulator = StreamAccumulator(api)
        self._reply: Json | None = None
        self._events: AsyncIterator[bytes] | None = None
        self._open = AsyncExitStack()

    @property
    def usage(self) -> Usage | None:
        return reported_usage(self.api, self._reply or self._accumulator.reply)

    @property
    def refusal(self) -> str | None:
        """The provider's reason, if the model refused."""
        return WIRES[self.api].refusal_in(self._reply or self._accumulator.reply)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self.incoming or self.fault:
            raise RuntimeError("litellm asked for a second call, which would not be metered")
        outgoing, keeper = self._outgoing(request)
        try:
            self.incoming = incoming = await self._open.enter_async_context(send_converted(self._direct, outgoing))
            if incoming.status == 200 and outgoing.body.get("stream"):
                self._events = self._read_events(incoming, keeper)
                return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=self._events)
            self.body = await incoming.read()
        except ConnectionError as error:
            self.fault = str(error)
            raise
        if incoming.status != 200:
            raise RuntimeError("the provider refused the request")  # litellm would answer some refusals with a retry
        self._reply = dict(json.loads(self.body))
        if failure := failure_in(self.api, self._reply):  # of which litellm might make an ordinary reply
            self.fault, self.is_no_answer = failure, True
            raise ConnectionError(failure)
        keeper.keep(self._reply)
        reply = copy.deepcopy(self._reply)
        plain_choices(reply, reply)
        if self._request.api == "messages":
            wrap_broken_arguments(reply)
        # litellm fails on a reply without usage. Whatever it counts is replaced.
        content = json.dumps({"usage": {}, **reply} if self.api == "messages" else reply)
        return httpx.Response(200, headers={"content-type": "application/json"}, content=content)

    async def finish(self) -> None:
        """Reads the part of a stream that litellm left unread. Raises ConnectionError if the stream is incomplete."""
        if self._events:
            async for _ in self._events:
                pass
        if self.fault:
            raise ConnectionError(self.fault)

    async def aclose(self) -> None:
        await self._open.aclose()

    def _outgoing(self, request: httpx.Request) -> tuple[ProviderRequest, TurnKeeper]:
        """Makes the provider's request of litellm's."""
        endpoint = self._request.endpoint
        body = json.loads(request.content) | {"model": endpoint.name}
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        outgoing = ProviderRequest(endpoint, self.api, body, headers)
        keeper = TurnKeeper(self._request, outgoing)
        if self.api == "messages" and is_claude(endpoint.name):
            fit_claude(body)
        if self.api == "chat":
            fit_chat(body, endpoint.provider, keeper.is_own)
        elif self.api == "responses":
            body |= {"store": False, "include": ["reasoning.encrypted_content"]}
            # Reasoning is valid only beside the items that it led to.
            body["input"] = [item for item in body["input"] if item.get("type") != "reasoning" or keeper.is_own(item)]
        elif "thinking" not in body and keeper.has_restored:
            # litellm turns thinking off for turns that seem to lack it.
            outgoing = with_effort(outgoing, effort_in(self._request.body))
        return outgoing, keeper

    async def _read_events(self, incoming: ProviderResponse, keeper: TurnKeeper) -> AsyncIterator[bytes]:
        try:
            async for events in split_events(incoming.chunks):
                for event in events:
                    data = self._accumulator.add(event)
                    if self._accumulator.error:
                        self.is_no_answer = True
                        raise ConnectionError(self._accumulator.error)
                    if self.api == "chat" and data:
                        chunk = copy.deepcopy(data)
                        plain_choices(chunk, self._accumulator.reply)
                        yield encode_event(chunk)
                    else:
                        yield event
            if not self._accumulator.complete:
                raise ConnectionError("the stream stopped before its end")
        except ConnectionError as error:
            self.fault = str(error)
            raise
        keeper.keep(self._accumulator.reply)
