"""Writing the host's own conversations as chat completions or Anthropic's messages, and reading the replies."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from proctor.core.text import well_formed
from proctor.records.tokens import Api, Json

_CACHED = {"cache_control": {"type": "ephemeral"}}
_BLANK = "(nothing)"  # Anthropic refuses blank text
_REASONING = ("reasoning_content", "reasoning_details")
_THINKING = ("thinking", "redacted_thinking")
_TRUNCATED = ("length", "content_filter", "max_tokens", "refusal", "model_context_window_exceeded")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    """A JSON schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The arguments as the model wrote them, which may not be JSON."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    answers: str | None = None
    """For a `tool` message, the id of the call that it answers."""
    reasoning: Json = field(default_factory=dict)
    """The reasoning that came with a reply, which the provider expects back unchanged."""


def write_request(api: Api, messages: Sequence[Message], tools: Sequence[Tool], max_output: int) -> Json:
    """Builds a request's body. It sets no temperature, which newer OpenAI models refuse."""
    if api == "chat":
        body: Json = {"messages": [_chat_message(each) for each in messages], "max_completion_tokens": max_output}
        functions = [{"type": "function", "function": vars(tool)} for tool in tools]
        return body | ({"tools": functions} if tools else {})
    system = "\n\n".join(message.text for message in messages if message.role == "system")
    turns = [message for message in messages if message.role != "system"]
    if not tools:
        body = {"messages": [{"role": each.role, "content": each.text} for each in turns], "max_tokens": max_output}
        return body | ({"system": system} if system else {})
    return {
        "messages": _in_blocks(turns),
        "max_tokens": max_output,
        "tools": [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools],
        **({"system": [{"type": "text", "text": system, **_CACHED}]} if system else {}),
    }


def read_reply(reply: Json) -> Message:
    """Parses a reply of either API; an unknown shape gives an empty message.

    A truncated reply gives no tool calls, since their arguments may be incomplete.
    """
    try:
        if "choices" in reply:
            message, ending = reply["choices"][0]["message"], reply["choices"][0].get("finish_reason")
            content = message.get("content") or ""
            uses = [(each.get("id"), each["function"], "arguments") for each in message.get("tool_calls") or []]
            reasoning = {key: message[key] for key in _REASONING if message.get(key)}
        else:
            content, ending = reply["content"], reply.get("stop_reason")
            blocks = [] if isinstance(content, str) else content
            uses = [(block.get("id"), block, "input") for block in blocks if block["type"] == "tool_use"]
            thinking = [block for block in blocks if block["type"] in _THINKING]
            reasoning = {"blocks": thinking} if thinking else {}
        text = content if isinstance(content, str) else "".join(p["text"] for p in content if p["type"] == "text")
        calls: list[ToolCall] = []
        for id, use, key in () if ending in _TRUNCATED else uses:
            calls.append(_call(id, use.get("name"), use.get(key), calls))
    except (LookupError, TypeError, AttributeError, RecursionError):
        return Message("assistant", "")
    return Message("assistant", well_formed(text), tuple(calls), reasoning=reasoning)


def _call(id: Any, name: Any, arguments: Any, earlier: list[ToolCall]) -> ToolCall:
    """Builds a tool call whose id and name the provider will accept when they are sent back."""
    if not isinstance(id, str) or not id or any(call.id == id for call in earlier):
        id = f"call_{len(earlier)}_unnamed"
    written = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return ToolCall(well_formed(id), re.sub(r"[^A-Za-z0-9_-]", "_", str(name))[:64] or "_", well_formed(written))


def _valid_arguments(call: ToolCall) -> Json:
    """Parses a call's arguments; malformed ones become an empty object, since providers refuse them."""
    try:
        arguments = json.loads(call.arguments, strict=False)
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _chat_message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.answers, "content": message.text or _BLANK}
    if not message.calls:
        return {"role": message.role, "content": message.text or _BLANK}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(_valid_arguments(call))},
        }
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls, **message.reasoning}


def _in_blocks(messages: Sequence[Message]) -> list[Json]:
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
    if len(turns) > 1:  # writing to the provider's cache costs extra, and a lone question may never be read again
        turns[-1]["content"][-1] |= _CACHED
    return turns


def _blocks(message: Message) -> list[Json]:
    text = message.text if message.text.strip() else ""
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.answers, "content": text or _BLANK}]
    uses = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": _valid_arguments(call)}
        for call in message.calls
    ]
    texts = [{"type": "text", "text": text or _BLANK}] if text or not uses else []
    return [*message.reasoning.get("blocks", []), *texts, *uses]
