"""The types that the gateway's modules and providers share."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol, Self

from proctor.core.http import HttpRequest
from proctor.records.tokens import Api, Json, Tokens

_MAX_REPLY_SIZE = 2**28


class Credentials(Protocol):
    """A cloud account's identity, which takes the place of an API key and may expire."""

    description: str
    """What a user should check if the provider refuses it."""
    secrets: list[str]
    """Every secret value that it has held so far."""

    async def authorize(self, request: HttpRequest) -> HttpRequest:
        """Signs a request or adds a token to it. Raises ProctorError if the credentials cannot be renewed."""


@dataclass(frozen=True)
class Endpoint:
    """A model, and how the host reaches it.

    Attributes:
        provider: The provider's registered name.
        name: The model's name at that provider.
        base_url: The server's address, without a trailing slash.
        key: The API key. It may be empty for a server other than the provider's own.
        query: The query of the address that the user gave, such as Azure's "api-version=2024-10-21".
        credentials: What authorizes requests if there is no key.
        variables: The variables that `base_url` and `key` were read from, if not the provider's usual ones.
    """

    provider: str
    name: str
    base_url: str
    key: str = field(repr=False)
    query: str = ""
    credentials: Credentials | None = field(default=None, repr=False, compare=False)
    variables: tuple[str, str] = field(default=("", ""), compare=False)

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def url_variable(self) -> str:
        """The environment variable that sets `base_url`."""
        return self.variables[0] or f"{self.provider.upper()}_BASE_URL"

    @property
    def key_variable(self) -> str:
        """The environment variable that sets `key`, or words for the credentials that are used in its place."""
        if self.credentials:
            return self.credentials.description
        return self.variables[1] or f"{self.provider.upper()}_API_KEY"

    @property
    def secrets(self) -> list[str]:
        """The values that must never be stored or shown to an agent. It grows as credentials are renewed."""
        return [secret for secret in (self.key, *(self.credentials.secrets if self.credentials else ())) if secret]


@dataclass(frozen=True)
class ProviderRequest:
    """A request on its way to a provider.

    Attributes:
        endpoint: The model that it is for.
        api: The API that the body is written in.
        body: The parsed body, already screened, with `model` set to the endpoint's name.
        headers: Those of the agent's headers that may be passed on, with names in lower case. None holds a key.
        suffix: What follows the API's path: a query such as "?beta=true", or "/count_tokens". In Gemini's API it
            is the method, such as ":streamGenerateContent?alt=sse", and the provider moves `model` into the path.
    """

    endpoint: Endpoint
    api: Api
    body: Json
    headers: Mapping[str, str]
    suffix: str = ""


@dataclass(frozen=True)
class ProviderResponse:
    """A provider's response: JSON, or server-sent events.

    Attributes:
        status: The HTTP status.
        headers: The headers, with names in lower case.
        chunks: The body as it arrives. It raises ConnectionError if the body is cut short.
    """

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]

    @classmethod
    def of(cls, status: int, body: bytes | ConnectionError, content_type: str = "application/json") -> Self:
        """Makes a response whose body is already complete.

        Args:
            status: The HTTP status.
            body: The body, or the error to raise when it is read.
            content_type: "text/event-stream" for server-sent events.

        Returns:
            The response.
        """

        async def chunks() -> AsyncIterator[bytes]:
            if isinstance(body, ConnectionError):
                raise body
            yield body

        return cls(status, {"content-type": content_type}, chunks())

    async def read(self) -> bytes:
        """Reads the rest of the body.

        Returns:
            The bytes.

        Raises:
            ConnectionError: If the body is cut short, or is over 256 MB.
        """
        data = bytearray()
        async for chunk in self.chunks:
            data += chunk
            check_reply_size(data)
        return bytes(data)


def check_reply_size(data: bytearray) -> None:
    if len(data) > _MAX_REPLY_SIZE:
        raise ConnectionError("the reply is over 256 MB")


class Transport(Protocol):
    def send(self, request: ProviderRequest) -> AbstractAsyncContextManager[ProviderResponse]:
        """Sends a request once. Raises ConnectionError if no response comes; so do its chunks if it is cut short."""


@dataclass(frozen=True)
class FinishedCall:
    """One finished model call, as an observer gets it."""

    request: ProviderRequest
    reply: Json | None
    """The complete reply, even if it was streamed."""
    status: int
    tokens: Tokens
    cost: float | None
    started: float
    ended: float
    """Like `started`, in seconds since 1970."""
    error: str | None
