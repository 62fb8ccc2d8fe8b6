"""A model call as the attributes of a span, in OpenTelemetry's GenAI semantic conventions."""

import json
from typing import Any
from urllib.parse import urlsplit

from proctor.gateway.types import FinishedCall
from proctor.records.tokens import Json

_SETTINGS = {
    "max_tokens": ("max_completion_tokens", "max_output_tokens", "max_tokens"),
    **{name: (name,) for name in ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")},
}


def call_facts(exchange: FinishedCall) -> Json:
    request, reply, tokens = exchange.request, exchange.reply or {}, exchange.tokens
    server = urlsplit(request.endpoint.base_url)
    facts: Json = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": request.endpoint.provider,
        "gen_ai.request.model": request.endpoint.name,
        "gen_ai.response.id": reply.get("id"),
        "gen_ai.response.model": reply.get("model"),
        "gen_ai.usage.input_tokens": tokens.input,
        "gen_ai.usage.cache_read.input_tokens": tokens.cached,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_written,
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.cost": exchange.cost,  # not in the conventions, but where Langfuse looks
        "server.address": server.hostname,
        "server.port": server.port or (443 if server.scheme == "https" else 80),
        "proctor.api": request.api,
    }
    for name, keys in _SETTINGS.items():
        values = (request.body.get(key) for key in keys)
        # The agent wrote these, and OTLP cannot carry an integer past 64 bits.
        numbers = (value for value in values if isinstance(value, int | float) and abs(value) < 2**63)
        facts[f"gen_ai.request.{name}"] = next(numbers, None)
    facts = {name: value for name, value in facts.items() if isinstance(value, str | int | float)}
    reasons = [reason for _, reason in _answers(reply) if isinstance(reason, str)]
    return facts | ({"gen_ai.response.finish_reasons": reasons} if reasons else {})


def _answers(reply: Json) -> list[tuple[list[Any], object]]:
    """Returns the messages and the finish reason of each answer in a reply."""
    if "choices" in reply:
        return [([choice.get("message")], choice.get("finish_reason")) for choice in _objects(reply["choices"])]
    if "output" in reply:
        return [(_objects(reply["output"]), reply.get("status"))]
    return [([reply], reply.get("stop_reason"))] if "content" in reply else []


def call_content(exchange: FinishedCall) -> Json:
    body = exchange.request.body
    given = body.get("input" if exchange.request.api == "responses" else "messages")
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else _objects(given)
    answers = [
        {
            "role": "assistant",
            "parts": [part for each in _objects(output) for part in _parts(each)],
            "finish_reason": why,
        }
        for output, why in _answers(exchange.reply or {})
    ]
    content = {
        "gen_ai.system_instructions": _parts({"content": body.get("system") or body.get("instructions")}),
        "gen_ai.input.messages": [{"role": _role(message), "parts": _parts(message)} for message in messages],
        "gen_ai.output.messages": answers,
    }
    return {name: json.dumps(value) for name, value in content.items() if value}


def _role(message: Json) -> object:
    return message.get("role") or ("tool" if "output" in message else "assistant")


def _parts(message: Json) -> list[Json]:
    """Converts a message of any of the three APIs to the conventions' parts."""
    content = message.get("content")
    if message.get("role") == "tool":
        return [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content}]
    if message.get("type", "message") != "message":
        return [_part(message)]
    blocks = [{"text": content}] if isinstance(content, str) else _objects(content)
    return [_part(block) for block in (*blocks, *_objects(message.get("tool_calls")))]


def _part(block: Json) -> Json:
    match block:
        case {"text": text}:
            return {"type": "text", "content": text}
        case {"thinking": text}:
            return {"type": "reasoning", "content": text}
        case {"tool_use_id": call}:
            return {"type": "tool_call_response", "id": call, "response": block.get("content")}
        case {"call_id": call, "output": output}:
            return {"type": "tool_call_response", "id": call, "response": output}
        case (
            {"id": call, "function": {"name": name, "arguments": arguments}}
            | {"call_id": call, "name": name, "arguments": arguments}
            | {"call_id": call, "name": name, "input": arguments}
            | {"id": call, "name": name, "input": arguments}
        ):
            return {"type": "tool_call", "id": call, "name": name, "arguments": arguments}
    # Images, files and encrypted reasoning are large, and are in the attempt's record.
    return {"type": str(block.get("type"))}


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
