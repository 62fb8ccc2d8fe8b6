"""Sending a request that was converted to another API, and wording its errors in the API that the agent speaks."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from proctor.core.schemas import json_bytes
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.apis import error_body
from proctor.gateway.llm.apis.wire import without
from proctor.gateway.llm.streams import StreamAccumulator, encode_event, split_events
from proctor.gateway.types import ProviderRequest, ProviderResponse, Transport
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.tokens import Json

_TOO_LONG = "context_length_exceeded"
_OPENING_EVENTS = ("response.created", "response.in_progress", "response.queued")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


@asynccontextmanager
async def send_converted(direct: Transport, request: ProviderRequest) -> AsyncIterator[ProviderResponse]:
    """Sends a converted request. A refusal that comes in the start of a stream is given an error status.

    Claude refuses its thinking once the agent has shortened what came before it, and OpenAI refuses reasoning that it
    encrypted for another account. The agent cannot know of either, so the request, which cost nothing, is sent again.
    """
    async with direct.send(request) as response:
        if response.status == 200:
            yield await _opened(request, response)
            return
        data = await response.read()
    failure = ProviderFailure(response.status, data.decode(errors="replace"))
    if failure.cause == "stale_turn" and request.api != "chat":
        retry = _with_leave_to_drop_thinking(request) if request.api == "messages" else _without_reasoning(request)
        async with direct.send(retry) as again:
            yield await _opened(retry, again) if again.status == 200 else again
    else:
        yield replace(response, chunks=ProviderResponse.of(response.status, data).chunks)


def _with_leave_to_drop_thinking(request: ProviderRequest) -> ProviderRequest:
    binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    body = request.body | {"thinking": (request.body.get("thinking") or {"type": "adaptive"}) | binding}
    betas = ",".join(filter(None, (request.headers.get("anthropic-beta"), _BINDING_BETA)))
    return replace(request, body=body, headers={**request.headers, "anthropic-beta": betas})


def _without_reasoning(request: ProviderRequest) -> ProviderRequest:
    """Also removes the other items' ids, by which OpenAI would know that their reasoning is missing."""
    items = [without(item, ("id",)) for item in request.body["input"] if item.get("type") != "reasoning"]
    return replace(request, body=request.body | {"input": items})


async def _opened(request: ProviderRequest, response: ProviderResponse) -> ProviderResponse:
    """Reads a stream of the responses API up to its first output, since that API reports a full context there."""
    if request.api != "responses" or "text/event-stream" not in response.headers.get("content-type", ""):
        return response
    batches, accumulator, start = split_events(response.chunks), StreamAccumulator("responses"), b""
    try:
        async for events in batches:
            start += b"".join(events)
            parsed = [accumulator.add(event) or {} for event in events]
            if accumulator.error and not accumulator.output_size and ProviderFailure(200, accumulator.error).is_refusal:
                stated = next((each for each in parsed if each.get("type") == "error"), accumulator.reply)
                return ProviderResponse.of(400, json_bytes({"error": stated.get("error") or stated}))
            if any(each.get("type") not in _OPENING_EVENTS for each in parsed):
                break
    except ConnectionError as error:
        return ProviderResponse.of(200, error, "text/event-stream")

    async def chunks() -> AsyncIterator[bytes]:
        yield start
        async for events in batches:
            yield b"".join(events)

    return replace(response, chunks=chunks())


def error_response(request: ProviderRequest, response: ProviderResponse, data: bytes) -> ProviderResponse:
    """Words a provider's error for the agent that sent `request`, with the provider's own status and fields."""
    failure = ProviderFailure(response.status, data.decode(errors="replace"), response.headers)
    if failure.cause == "too_long" and failure.is_refusal:
        return _too_long(request, failure.words[:1000])
    body = error_body(request.api, response.status, failure.message[:2000])
    with suppress(*SHAPE_ERRORS):
        stated = json.loads(data)
        stated = stated[0] if isinstance(stated, list) else stated  # Gemini's
        body["error"] |= stated.get("error", stated)
    kept = {name: value for name, value in response.headers.items() if name.startswith(("retry-after", "x-amzn-error"))}
    worded = ProviderResponse.of(response.status, json_bytes(body))
    return replace(worded, headers={**kept, **worded.headers})


@dataclass(frozen=True)
class FullContextTransport:
    """Passes requests on unchanged, and rewords a full context for Claude Code and Codex.

    They shorten their conversation only at the words of their own provider, which other servers do not use.
    """

    direct: Transport

    @asynccontextmanager
    async def send(self, request: ProviderRequest) -> AsyncIterator[ProviderResponse]:
        is_codex = request.api == "responses" and request.headers.get("originator", "").startswith("codex")
        async with self.direct.send(request) as response:
            if response.status == 200 or not (is_codex or request.api == "messages"):
                yield response
                return
            data = await response.read()
            failure = ProviderFailure(response.status, data.decode(errors="replace"), response.headers)
            is_anthropics = not is_codex and (
                "prompt is too long" in failure.message or request.endpoint.provider == "anthropic"
            )
            if failure.cause == "too_long" and failure.is_refusal and not is_anthropics:
                yield _too_long(request, failure.words[:1000])
            else:
                yield replace(response, chunks=ProviderResponse.of(response.status, data).chunks)


def _too_long(request: ProviderRequest, words: str) -> ProviderResponse:
    """Reports a full context in the one form at which this API's agents shorten their conversation."""
    if request.api == "messages":
        message = words if words.startswith("prompt is too long") else f"prompt is too long: {words}"
        return ProviderResponse.of(400, json_bytes(error_body("messages", 400, message)))
    message = f"Your input exceeds the context window of this model, its maximum context length: {words}"
    if request.api == "responses" and request.body.get("stream"):
        failed: Json = {"id": "resp_failed", "object": "response", "status": "failed", "output": []}
        failed["error"] = {"code": _TOO_LONG, "message": message}
        event = encode_event({"type": "response.failed", "sequence_number": 0, "response": failed})
        return ProviderResponse.of(200, event, "text/event-stream")
    body = error_body(request.api, 400, message)
    body["error"]["code"] = _TOO_LONG
    return ProviderResponse.of(400, json_bytes(body))
