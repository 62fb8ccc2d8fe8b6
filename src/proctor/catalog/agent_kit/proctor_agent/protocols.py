"""One form of conversation, written as OpenAI's chat completions or as Anthropic's messages.

Neither is sent a temperature, and chat no limit on its output: newer OpenAI models refuse both.
"""

import inspect
import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from proctor_agent.tools import Tool, schema
from proctor_agent.transport import Json

Message = dict[str, Any]
"""In the form of OpenAI's chat, with the role `user`, `assistant` or `tool`, and text as its content."""

_EMPTY = "(nothing)"  # Anthropic refuses blank text
_CACHED = {"cache_control": {"type": "ephemeral"}}
_REASONING = ("reasoning_content", "reasoning_details")  # servers that send these want them back


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[Call]
    message: Message
    """To add to the conversation. Its broken calls are mended, so that the provider takes them back."""
    tokens: int
    """The size of the conversation, this reply included. 0 if the provider did not say."""
    truncated: bool
    """Whether it stopped at the limit on its length."""


def write_chat(system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
    written: list[Message] = [{"role": "system", "content": system}] if system else []
    for message in messages:
        if written and written[-1]["role"] == message["role"] == "user":  # some chat templates insist on turns
            written[-1]["content"] += f"\n\n{message['content']}"
            continue
        content = message["content"] or (None if message.get("tool_calls") else _EMPTY)
        written.append(
            {key: value for key, value in message.items() if key != "thinking_blocks"} | {"content": content}
        )
    described = [{"type": "function", "function": _describe(tool, "parameters")} for tool in tools]
    return {"messages": written, **({"tools": described} if tools else {})}


def read_chat(body: Json) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    calls: list[Call] = []
    for call in message.get("tool_calls") or []:
        function = call.get("function") or {}
        calls.append(_call(call.get("id"), function.get("name"), function.get("arguments"), calls))
    kept = _assistant(text, calls) | {key: message[key] for key in _REASONING if message.get(key)}
    tokens = sum(usage.get(kind) or 0 for kind in ("prompt_tokens", "completion_tokens"))
    return Reply(text, calls, kept, tokens, choice.get("finish_reason") == "length")


def write_messages(system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
    written: list[Json] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if not written or written[-1]["role"] != role:
            written.append({"role": role, "content": []})
        written[-1]["content"] += _blocks(message)
    if len(written) > 1:  # writing to the cache costs extra, and a lone question is not read again
        written[-1]["content"][-1] |= _CACHED
    return {
        **({"system": [{"type": "text", "text": system, **_CACHED}]} if system.strip() else {}),
        **({"tools": [_describe(tool, "input_schema") for tool in tools]} if tools else {}),
        "messages": written,
    }


def read_messages(body: Json) -> Reply:
    blocks, usage = body["content"], body.get("usage") or {}
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls: list[Call] = []
    for block in blocks:
        if block["type"] == "tool_use":
            calls.append(_call(block.get("id"), block.get("name"), block.get("input"), calls))
    kept = _assistant(text, calls)
    if thinking := [block for block in blocks if block["type"] in ("thinking", "redacted_thinking")]:
        kept["thinking_blocks"] = thinking  # signed, and must come back unchanged
    kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    truncated = body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded")
    return Reply(text, calls, kept, sum(usage.get(kind) or 0 for kind in kinds), truncated)


def _describe(tool: Tool, key: str) -> Json:
    return {"name": tool.__name__, "description": inspect.getdoc(tool) or tool.__name__, key: schema(tool)}


def _call(id: object, name: object, arguments: object, earlier: list[Call]) -> Call:
    if not isinstance(id, str) or not id or any(call.id == id for call in earlier):
        id = f"call_{uuid.uuid4().hex}"
    return Call(id, str(name or ""), arguments if isinstance(arguments, str) else json.dumps(arguments or {}))


def _assistant(text: str, calls: list[Call]) -> Message:
    mended = []
    for call in calls:
        try:
            arguments = json.loads(call.arguments, strict=False)
            written = json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False, allow_nan=False)
        except (ValueError, RecursionError):
            written = "{}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
        mended.append({"id": call.id, "type": "function", "function": {"name": name, "arguments": written}})
    return {"role": "assistant", "content": text, **({"tool_calls": mended} if mended else {})}


def _blocks(message: Message) -> list[Json]:
    text = message["content"] if (message["content"] or "").strip() else ""
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text or _EMPTY}]
    uses = [
        {"type": "tool_use", "id": call["id"], "name": function["name"], "input": json.loads(function["arguments"])}
        for call in message.get("tool_calls", [])
        for function in [call["function"]]
    ]
    said = [{"type": "text", "text": text or _EMPTY}] if text or not uses else []
    return [*message.get("thinking_blocks", []), *said, *uses]
