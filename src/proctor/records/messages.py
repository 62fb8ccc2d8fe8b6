"""The text and the tool calls in requests and replies of every model API."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from proctor.records.tokens import Json

Role = Literal["system", "user", "assistant", "call", "result"]
SYSTEM_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
CONVERSATION_FIELDS = ("messages", "input", "contents", "prompt", "suffix", "content", "requests")
"""The fields of a request that a model reads. The last two are those of Gemini's embeddings."""
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""The errors that come from reading JSON of an unexpected shape, which any request or reply may have."""


class Part(NamedTuple):
    role: Role
    text: str
    tool: str | None = None
    arguments: Json | None = None
    id: str | None = None
    """A call's id, or that of the call that a result answers."""
    is_reasoning: bool = False


def parts_of_reply(reply: Json) -> Iterator[Part]:
    """Yields a reply's reasoning, text and tool calls. A malformed piece is skipped, and hides nothing after it."""
    for choice in _listed(reply.get("choices")):
        with suppress(*SHAPE_ERRORS):
            yield from _parts_of_choice(choice)
    for item in (*_listed(reply.get("output")), *_listed(reply.get("content"))):
        with suppress(*SHAPE_ERRORS):
            yield from _parts_of_block(item)
    for candidate in _listed(reply.get("candidates")):
        with suppress(*SHAPE_ERRORS):
            for part in _listed(candidate["content"]["parts"]):
                with suppress(*SHAPE_ERRORS):
                    if call := part.get("functionCall"):
                        yield _call(call, call.get("id"))
                    elif text := part.get("text"):
                        yield Part("assistant", str(text), is_reasoning=bool(part.get("thought")))


def _parts_of_choice(choice: Json) -> Iterator[Part]:
    message = choice.get("message") or {"content": choice["text"]}
    details = [each.get("text") or each.get("summary") for each in _objects(message.get("reasoning_details"))]
    if thoughts := _text(message.get("reasoning_content") or message.get("reasoning") or details):
        yield Part("assistant", thoughts, is_reasoning=True)
    for block in (*_listed(message.get("content")), message.get("refusal")):
        with suppress(*SHAPE_ERRORS):
            yield from _parts_of_block(block if isinstance(block, dict) else {"text": block})
    for call in _listed(message.get("tool_calls")):
        with suppress(*SHAPE_ERRORS):
            yield _call(call.get("function") or call["custom"], call.get("id"))
    if message.get("function_call"):
        yield _call(message["function_call"], None)


def _parts_of_block(item: Json) -> Iterator[Part]:
    kind = str(item.get("type"))
    if kind == "tool_use" or kind.endswith("_call"):
        yield _call(item, item.get("call_id") or item.get("id"))
    elif text := _text(item.get("text") or item.get("thinking") or item.get("content") or item.get("summary")):
        yield Part("assistant", text, is_reasoning=kind in ("thinking", "reasoning"))


def opening_of(request: Json) -> tuple[str, ...]:
    """Returns the texts of the user's first message, which a conversation keeps as it grows."""
    for item in (item for field in CONVERSATION_FIELDS for item in _listed(request.get(field))):
        if texts := tuple(part.text for part in parts_of_item(item, "user") if part.role != "system"):
            return texts
    return ()


def parts_of_item(item: Any, role: Role) -> Iterator[Part]:
    """Yields the parts of a request's item, except the model's earlier words. `role` is the default role."""
    if isinstance(item, str):
        yield Part(role, item)
    elif not isinstance(item, dict):  # a prompt given as tokens
        return
    elif "parts" in item:
        for part in _listed(item["parts"]) if item.get("role") != "model" else ():
            yield from parts_of_item(part, role)
    elif result := item.get("functionResponse") or item.get("function_response"):
        yield Part("result", _result_text(result.get("response")), id=str(result.get("id") or result.get("name")))
    elif "role" not in item and isinstance(item.get("content"), dict) and "parts" in item["content"]:
        yield from parts_of_item(item["content"], role)
    elif str(item.get("type")).endswith("_call_output"):
        yield Part("result", _text(item.get("output")), id=str(item.get("call_id")))
    elif item.get("type") == "tool_result" or item.get("role") in ("tool", "function"):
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
    return str((content.get("text") or content.get("refusal") if isinstance(content, dict) else content) or "")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _objects(value: Any) -> list[Json]:
    return [each for each in _listed(value) if isinstance(each, dict)]


def _result_text(response: Any) -> str:
    """Gives the text of a tool's result for Gemini, which is always an object, often with just one field."""
    if not isinstance(response, dict):
        return _text(response)
    return str(*response.values()) if len(response) == 1 else _as_lines(response)


def _as_lines(fields: Json) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items())


def _call(call: Json, given_id: object) -> Part:
    """Makes a part from a tool call, with its arguments unescaped so that code can be read and quoted."""
    given = next((call[key] for key in ("arguments", "args", "input", "action", "operation") if key in call), "")
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    tool, call_id = str(call.get("name") or call["type"]), str(given_id) if given_id else None
    if isinstance(given, dict):
        return Part("call", _as_lines(given), tool, given, call_id)
    return Part("call", str(given), tool, None, call_id)
