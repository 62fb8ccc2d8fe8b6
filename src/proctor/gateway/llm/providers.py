"""Model providers: the protocol, the two ways to implement it, and the table of built-in ones."""

import json
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from proctor.core.http import HttpRequest
from proctor.core.registry import Registry
from proctor.core.schemas import json_bytes
from proctor.gateway.faults import NoAnswerError
from proctor.gateway.llm.pricing import estimated_usage
from proctor.gateway.llm.streams import as_chat_stream, error_body
from proctor.gateway.types import Endpoint, ProviderRequest, ProviderResponse
from proctor.records.access import Price
from proctor.records.tokens import Api, Json

SendHttp = Callable[[HttpRequest], AbstractAsyncContextManager[ProviderResponse]]
"""Sends one request over the gateway's connections, through the host's proxy. It follows no redirect."""

_PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}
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
        endpoint, headers = request.endpoint, {**self.headers, **request.headers}
        if endpoint.key:
            headers[self.key_header] = self.key_prefix + endpoint.key
        return http(HttpRequest(endpoint.base_url + _PATHS[request.api] + request.suffix, headers, request.body))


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
        chat = {name: value for name, value in request.body.items() if name not in ("stream", "stream_options")}
        try:
            converted = self.write_request(request.endpoint, chat)
        except _SHAPE_ERRORS as error:
            reason = f"This request cannot be converted for {request.endpoint}: {type(error).__name__}: {error}"
            yield ProviderResponse.of(400, json_bytes(error_body("chat", 400, reason[:500])))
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


PROVIDERS = Registry[Provider](
    "provider",
    "proctor.providers",
    {
        "openai": PassThroughProvider("https://api.openai.com/v1", ("chat", "responses")),
        "anthropic": PassThroughProvider(
            "https://api.anthropic.com",
            ("messages",),
            key_header="x-api-key",
            key_prefix="",
            headers={"anthropic-version": "2023-06-01"},
        ),
    },
)
