"""A reply of any of the three APIs as Inspect's message."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessageAssistant,
    Content,
    ContentReasoning,
    ContentText,
    ModelUsage,
    StopReason,
)
from inspect_ai.tool import ToolCall

from proctor.contrib.integrations.inspect.texts import Cleaner
from proctor.records.messages import SHAPE_ERRORS, Part, parts_of_reply
from proctor.records.tokens import Json, Tokens

_CUT_SHORT: dict[str, StopReason] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(("content_filter", "refusal"), "content_filter"),
}


def usage_of(tokens: Tokens, cost: float | None) -> ModelUsage:
    """Converts tokens and cost. Inspect's input tokens leave out the cached ones, which Proctor's include."""
    return ModelUsage(
        input_tokens=max(0, tokens.input - tokens.cached - tokens.cache_written),
        input_tokens_cache_read=tokens.cached or None,
        input_tokens_cache_write=tokens.cache_written or None,
        output_tokens=tokens.output,
        total_tokens=tokens.input + tokens.output,
        total_cost=cost,
    )


def choice_of(reply: Json, model: str, name: str, clean: Cleaner) -> ChatCompletionChoice:
    """Converts a reply. A tool call without an id gets one that starts with `name`."""
    content: list[Content] = []
    calls: list[ToolCall] = []
    for item, part in _pieces(reply):
        if part.role == "call":
            given = item.get("call_id") or item.get("id") or f"{name}-{len(calls)}"
            arguments = {"input": part.text} if part.arguments is None else part.arguments
            calls.append(ToolCall(clean.text(str(given)), clean.text(str(part.tool)), clean.value(arguments)))
        elif item.get("type") in ("thinking", "reasoning"):
            content.append(ContentReasoning(reasoning=clean.text(part.text)))
        else:
            content.append(ContentText(text=clean.text(part.text)))
    message = ChatMessageAssistant(content=content or "", tool_calls=calls or None, model=model, source="generate")
    return ChatCompletionChoice(message=message, stop_reason=_cut_short(reply) or ("tool_calls" if calls else "stop"))


def _pieces(reply: Json) -> Iterator[tuple[Json, Part]]:
    """Yields each part with the item that it came from, which has a call's id and marks reasoning."""
    alone: list[tuple[Json, Json]] = []
    for message in (choice.get("message") for choice in _items(reply, "choices")):
        if isinstance(message, dict):
            thought = {"type": "reasoning", "text": message.get("reasoning_content") or message.get("reasoning")}
            alone.append((thought, {"output": [thought]}))
            alone.append(({}, {"choices": [{"message": {"content": message.get("content")}}]}))
            alone += [
                (each, {"choices": [{"message": {"tool_calls": [each]}}]}) for each in _items(message, "tool_calls")
            ]
    alone += [(item, {"output": [item]}) for item in (*_items(reply, "output"), *_items(reply, "content"))]
    return ((item, part) for item, as_reply in alone for part in parts_of_reply(as_reply))


def _items(holder: Json, key: str) -> list[Json]:
    items: Any = holder.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _cut_short(reply: Json) -> StopReason | None:
    with suppress(*SHAPE_ERRORS):
        reason = reply.get("stop_reason") or (reply.get("incomplete_details") or {}).get("reason")
        return _CUT_SHORT.get(reason or reply["choices"][0]["finish_reason"])
    return None
