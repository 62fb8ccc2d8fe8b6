"""The words that the gateway's parts share."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from proctor.records.tokens import Api, Json, ProviderName, Tokens

PASSED: dict[ProviderName, tuple[Api, ...]] = {"openai": ("chat", "responses"), "anthropic": ("messages",)}
"""What each provider takes unchanged. A run that translates passes only the first."""


class Recorder(Protocol):
    """Adds an event to the attempt's record."""

    def __call__(self, kind: str, **facts: object) -> None: ...


@dataclass(frozen=True)
class Endpoint:
    """A model, and how the host reaches it."""

    provider: ProviderName
    name: str
    base_url: str
    """As its SDK takes it: OpenAI's ends in /v1, and Anthropic's does not."""
    key: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"


@dataclass(frozen=True)
class Outgoing:
    endpoint: Endpoint
    api: Api
    """The one that the agent spoke."""
    body: Json
    headers: Mapping[str, str]
    suffix: str = ""
    """What follows the API's path: a query, or a further part."""


@dataclass(frozen=True)
class Incoming:
    """A provider's answer, in the API that the agent spoke: JSON, or server-sent events."""

    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    chunks: AsyncIterator[bytes]


class Transport(Protocol):
    def send(self, request: Outgoing) -> AbstractAsyncContextManager[Incoming]:
        """Tries once. Raises ConnectionError if no answer comes, and so do the chunks if it is cut short."""


@dataclass(frozen=True)
class Exchange:
    """One finished call, for those who watch."""

    request: Outgoing
    reply: Json | None
    """Whole, also where it was streamed."""
    status: int
    tokens: Tokens
    cost: float | None
    started: float
    ended: float
    """Both in seconds since 1970."""
    error: str | None
