"""The text and the tool calls in requests and replies of chat completions, responses and messages."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from proctor.records.tokens import Json

Role = Literal["system", "user", "assistant", "call", "result"]
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""The errors that come from reading JSON of an unexpected shape, which any request or reply may have."""


class Part(NamedTuple):
    role: Role
    text: str
    tool: str | None = None
    arguments: Json | None = None
    id: str | None = None
    """For a result, the id of the call that it answers."""


def parts_of_reply(reply: Json) -> Iterator[Part]:
    """Yields a reply's text and tool calls. A malformed piece is skipped, and hides nothing that follows it."""
    for choice in reply.get("choices") or []:
        with suppress(*SHAPE_ERRORS):
            if text := _text(choice["message"].get("content")):
                yield Part("assistant", text)
            for call in choice["message"].get("tool_calls") or []:
                with suppress(*SHAPE_ERRORS):
                    yield _call(call.get("function") or call["custom"])
    for item in (*(reply.get("output") or []), *(reply.get("content") or [])):
        with suppress(*SHAPE_ERRORS):
            if item["type"] == "tool_use" or item["type"].endswith("_call"):
                yield _call(item)
            elif text := _text(item.get("text") or item.get("thinking") or item.get("content") or item.get("summary")):
                yield Part("assistant", text)


def parts_of_item(item: Any, role: Role) -> Iterator[Part]:
    """Yields the parts of a request's item, except the model's earlier words. `role` is the default role."""
    if isinstance(item, str):
        yield Part(role, item)
    elif str(item.get("type")).endswith("_call_output"):
        yield Part("result", _text(item.get("output")), id=str(item.get("call_id")))
    elif item.get("type") == "tool_result" or item.get("role") == "tool":
        yield Part("result", _text(item.get("content")), id=str(item.get("tool_use_id") or item.get("tool_call_id")))
    elif item.get("role") in ("system", "developer", "user"):
        content = item.get("content") or []
        for block in content if isinstance(content, list) else [content]:
            yield from parts_of_item(block, "user" if item["role"] == "user" else "system")
    elif "role" not in item and isinstance(item.get("text"), str):
        yield Part(role, item["text"])


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    return str((content.get("text") if isinstance(content, dict) else content) or "")


def _call(call: Json) -> Part:
    """Makes a part from a tool call, with its arguments unescaped so that code can be read and quoted."""
    given = next((call[key] for key in ("arguments", "input", "action", "operation") if key in call), "")
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    tool = str(call.get("name") or call["type"])
    if isinstance(given, dict):
        return Part("call", "\n".join(f"{name}: {value}" for name, value in given.items()), tool, given)
    return Part("call", str(given), tool)
