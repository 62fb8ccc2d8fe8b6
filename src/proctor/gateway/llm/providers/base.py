"""The protocol of a model provider, and the two ways in which a package can implement it."""

import json
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import quote

from proctor.core.http import HttpRequest
from proctor.core.schemas import json_bytes
from proctor.gateway.faults import NoAnswerError
from proctor.gateway.llm.apis import error_body
from proctor.gateway.llm.streams import as_chat_stream
from proctor.gateway.llm.usage import estimated_usage
from proctor.gateway.types import Endpoint, ProviderRequest, ProviderResponse
from proctor.records.access import Price
from proctor.records.tokens import Api, Json

SendHttp = Callable[[HttpRequest], AbstractAsyncContextManager[ProviderResponse]]
"""Sends one request over the gateway's connections, through the host's proxy. It follows no redirect."""

PATHS: dict[Api, str] = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "embeddings": "/embeddings",
    "completions": "/completions",
    "messages": "/v1/messages",
}
_SHAPE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Provider(Protocol):
    """A service that hosts models. Register an instance under the entry-point group `proctor.providers`.

    The registered name is the NAME of `--model NAME/MODEL`. Proctor reads `<NAME>_API_KEY` and `<NAME>_BASE_URL`,
    screens each request, keeps the budget, retries and records. The provider only delivers one request.

    Attributes:
        base_url: The provider's own address, which `<NAME>_BASE_URL` overrides. It needs a key unless it is loopback.
        apis: The APIs that `send` takes. The first must be "chat" or "messages": the judge, the inspector and
            translated requests use it.
    """

    base_url: str
    apis: tuple[Api, ...]

    @abstractmethod
    def send(self, request: ProviderRequest, http: SendHttp) -> AbstractAsyncContextManager[ProviderResponse]:
        """Sends a request once, without retrying. It runs on the gateway's event loop, so it must not block.

        Args:
            request: The model, its address and key, and a body in one of `apis`. Do not modify it.
            http: Sends an HTTP request.

        Returns:
            A context manager that yields the response in the request's API, with the server's own status. If the
            body sets `stream`, a successful response is server-sent events.

        Raises:
            ConnectionError: If no response comes. Its chunks raise the same if it is cut short.
        """

    def price(self, endpoint: Endpoint) -> Price | None:
        """Gives a model's price. It is asked once, when the model is chosen, and `--price` overrides it.

        Args:
            endpoint: The model, and the address at which it will be called.

        Returns:
            The price, or None to use the one that genai-prices publishes for that server, if there is one.
        """
        return None

    def check(self, endpoint: Endpoint) -> list[str]:
        """Checks a model before a run, after one request was sent to it. It may block.

        Args:
            endpoint: The model, and its address and key.

        Returns:
            Warnings for the user.

        Raises:
            ProctorError: If an agent cannot work with the model as it is set up. Say what to change.
        """
        return []


@dataclass
class PassThroughProvider(Provider):
    """A provider whose server speaks OpenAI's or Anthropic's API, so that requests and replies pass unchanged.

    Args:
        base_url: The address as that API's SDK takes it: OpenAI's ends in /v1, and Anthropic's does not.
        apis: The APIs that the server speaks.
        key_header: The header that carries the key, in lower case.
        key_prefix: What precedes the key in that header.
        headers: Headers to send unless the agent sets them, with names in lower case.
    """

    base_url: str
    apis: tuple[Api, ...] = ("chat",)
    key_header: str = "authorization"
    key_prefix: str = "Bearer "
    headers: Mapping[str, str] = field(default_factory=dict)

    def send(self, request: ProviderRequest, http: SendHttp) -> AbstractAsyncContextManager[ProviderResponse]:
        return http(self.write(request))

    def write(self, request: ProviderRequest) -> HttpRequest:
        """Addresses a request, and adds the key.

        Args:
            request: The model, its address and key, and the body.

        Returns:
            The request to send.
        """
        endpoint, headers = request.endpoint, {**self.headers, **request.headers}
        if endpoint.key:
            headers[self.key_header] = self.key_prefix + endpoint.key
        if request.api == "gemini":
            return gemini_request(endpoint.base_url, request, headers)
        return HttpRequest(endpoint.base_url + PATHS[request.api] + request.suffix, headers, request.body)


def gemini_request(root: str, request: ProviderRequest, headers: Mapping[str, str]) -> HttpRequest:
    """Writes a request in Gemini's API, which takes the model and the method in the path below `root`."""
    method = request.suffix or (":streamGenerateContent?alt=sse" if request.body.get("stream") else ":generateContent")
    name = quote(request.endpoint.name.removeprefix("models/").removeprefix("google/"), safe="@")
    return HttpRequest(f"{root}/models/{name}{method}", headers, without(request.body, "model", "stream"))


def without(body: Json, *names: str) -> Json:
    """Copies a body, less some of its fields."""
    return {name: value for name, value in body.items() if name not in names}


def error_response(api: Api, status: int, message: str) -> ProviderResponse:
    """Makes the response to a request that is not sent."""
    return ProviderResponse.of(status, json_bytes(error_body(api, status, message)))


class ChatAdapter(Provider):
    """Base class of a provider with a JSON API of its own. Set `base_url`, and implement the two conversions.

    An error response passes as it is. An agent that asks for a stream gets the complete reply as one.
    """

    apis: tuple[Api, ...] = ("chat",)

    @abstractmethod
    def write_request(self, endpoint: Endpoint, chat: Json) -> HttpRequest:
        """Converts a chat request to the provider's own.

        Args:
            endpoint: The model's name, and the address and key to use.
            chat: The body of a request to OpenAI's chat completions, without `stream`. Do not modify it.

        Returns:
            The request to send.

        Raises:
            ValueError: If the request cannot be converted. The caller gets the message, with status 400.
        """

    @abstractmethod
    def read_reply(self, reply: Json) -> Json:
        """Converts a successful reply to a chat completion.

        Args:
            reply: The parsed body of a response with status 200.

        Returns:
            An object with `choices` and, if the provider counts tokens, `usage`. Without it, tokens are estimated.

        Raises:
            ValueError: If the reply is no answer. The request is then tried again.
        """

    @asynccontextmanager
    async def send(self, request: ProviderRequest, http: SendHttp) -> AsyncIterator[ProviderResponse]:
        chat = without(request.body, "stream", "stream_options")
        try:
            converted = self.write_request(request.endpoint, chat)
        except _SHAPE_ERRORS as error:
            reason = f"This request cannot be converted for {request.endpoint}: {type(error).__name__}: {error}"
            yield error_response("chat", 400, reason[:500])
            return
        async with http(converted) as response:
            yield await self._as_chat(request, response) if response.status == 200 else response

    async def _as_chat(self, request: ProviderRequest, response: ProviderResponse) -> ProviderResponse:
        """Keeps status 200 even if the reply is unusable, which tells the caller that it was paid for."""
        try:
            data = await response.read()
        except ConnectionError as error:
            return ProviderResponse.of(200, error)
        try:
            completion = {"object": "chat.completion", "model": request.endpoint.name}
            completion |= self.read_reply(json.loads(data))
            if request.body.get("stream"):
                return ProviderResponse.of(200, as_chat_stream(completion), "text/event-stream")
            return ProviderResponse.of(200, json_bytes(completion))
        except _SHAPE_ERRORS as error:
            reason = f"it cannot be converted: {type(error).__name__}: {error}"
            usage = estimated_usage(len(json_bytes(request.body)), len(data))
            return ProviderResponse.of(200, NoAnswerError(reason[:500], usage))
