"""The model APIs that the gateway speaks. Each has one module, which holds all that differs about it."""

from proctor.gateway.llm.apis.chat import Chat
from proctor.gateway.llm.apis.completions import Completions
from proctor.gateway.llm.apis.embeddings import Embeddings
from proctor.gateway.llm.apis.gemini import Gemini, GeminiEmbeddings
from proctor.gateway.llm.apis.messages import Messages
from proctor.gateway.llm.apis.responses import Responses
from proctor.gateway.llm.apis.wire import Target, Wire
from proctor.gateway.llm.usage import Usage
from proctor.gateway.types import ProviderRequest
from proctor.records.tokens import Api, Json

WIRES: dict[Api, Wire] = {
    wire.api: wire for wire in (Chat(), Responses(), Messages(), Gemini(), Embeddings(), Completions())
}
ALL_WIRES = (*WIRES.values(), GeminiEmbeddings())
"""Gemini's one API has a second format, for embeddings."""


def target_of(path: str) -> Target | None:
    """Returns what a POST to this path of the gateway asks for; None if no API has the path."""
    return next(filter(None, (wire.target(path) for wire in ALL_WIRES)), None)


def wire_of(request: ProviderRequest) -> Wire:
    """Returns the format of a request that is on its way to a provider."""
    return ALL_WIRES[-1] if request.suffix in GeminiEmbeddings.methods else WIRES[request.api]


def reported_usage(api: Api, reply: Json | None) -> Usage | None:
    """Reads a reply's token counts. None if it has none, or only zeros, which some servers send instead."""
    return WIRES[api].usage(reply) if reply else None


def failure_in(api: Api, reply: Json) -> str | None:
    """Returns why a complete reply with status 200 is a failure, or None. An empty text or a refusal is an answer."""
    return WIRES[api].failure_in(reply)


def error_body(api: Api, status: int, message: str) -> Json:
    """Builds an error in the shape that the API's own SDK reads."""
    return WIRES[api].error_body(status, message)
