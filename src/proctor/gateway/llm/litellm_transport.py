"""The HTTP transport that litellm sends a translated request through. It keeps the provider's real response."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress

import httpx

from proctor.gateway.llm.pricing import Usage, reported_usage
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.llm.streams import StreamAccumulator, failure_in, split_events
from proctor.gateway.transport import HttpTransport, new_session
from proctor.gateway.types import ProviderRequest, ProviderResponse
from proctor.records.tokens import Json

_PASSED_ON = ("anthropic-version", "anthropic-beta")


class LiteLLMTransport(httpx.AsyncBaseTransport):
    """Sends one request, and only to the run's provider."""

    def __init__(self, request: ProviderRequest) -> None:
        self.incoming: ProviderResponse | None = None
        self.body = b""
        """The body of a response that is not a stream."""
        self.fault: str | None = None
        """Why no complete reply came."""
        self.is_no_answer = False
        """Whether the reply itself reported the fault."""
        self._endpoint = request.endpoint
        self._api = PROVIDERS.get(request.endpoint.provider).apis[0]
        self._needs_objects = request.api == "messages"
        self._accumulator = StreamAccumulator(self._api)
        self._events: AsyncIterator[bytes] | None = None
        self._open = AsyncExitStack()

    @property
    def usage(self) -> Usage | None:
        return reported_usage(self._api, self._accumulator.reply)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self.incoming or self.fault:
            raise RuntimeError("litellm asked for a second call, which would not be metered")
        if request.url.path.endswith("/responses"):
            self._api = "responses"
            self._accumulator = StreamAccumulator(self._api)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        outgoing = ProviderRequest(self._endpoint, self._api, json.loads(request.content), headers)
        session = await self._open.enter_async_context(new_session())
        try:
            self.incoming = incoming = await self._open.enter_async_context(
                HttpTransport(lambda: session).send(outgoing)
            )
            if incoming.status == 200 and outgoing.body.get("stream"):
                self._events = self._read_events(incoming)
                return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=self._events)
            self.body = await incoming.read()
        except ConnectionError as error:
            self.fault = str(error)
            raise
        if incoming.status != 200:
            return httpx.Response(incoming.status, content=self.body)
        self._accumulator.reply = reply = dict(json.loads(self.body))
        if failure := failure_in(self._api, reply):  # of which litellm might make an ordinary reply
            self.fault, self.is_no_answer = failure, True
            raise ConnectionError(failure)
        if self._needs_objects:
            _wrap_broken_arguments(reply)
        # litellm fails on a reply without usage. Whatever it counts is replaced.
        content = json.dumps({"usage": {}, **reply} if self._api == "messages" else reply)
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

    async def _read_events(self, incoming: ProviderResponse) -> AsyncIterator[bytes]:
        try:
            async for events in split_events(incoming.chunks):
                for event in events:
                    self._accumulator.add(event)
                    if self._accumulator.error:
                        self.is_no_answer = True
                        raise ConnectionError(self._accumulator.error)
                    yield event
            if not self._accumulator.complete:
                raise ConnectionError("the stream stopped before its end")
        except ConnectionError as error:
            self.fault = str(error)
            raise


def _wrap_broken_arguments(reply: Json) -> None:
    """Wraps malformed tool arguments in an object, as Anthropic's API needs, so that the agent gets to see them."""
    messages = (choice["message"] for choice in reply.get("choices", ()))
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    for call in (*calls, *reply.get("output", ())):
        text = call.get("arguments") or "{}"
        with suppress(ValueError):
            if not isinstance(text, str) or isinstance(json.loads(text), dict):
                continue
        call["arguments"] = json.dumps({"invalid_json": text})
