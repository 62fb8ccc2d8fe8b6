"""Reading a model's reply, in any of the three APIs, while keeping its turn as the provider sent it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from proctor_agent.transport import Json

Message = dict[str, Any]
"""In the form of OpenAI's chat, with the role `user`, `assistant` or `tool`. Its content is text or a list of parts."""

RECEIVED = "received"
"""The key under which a reply's message holds the provider's own turn."""

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MALFORMED = re.compile(r"malformed_(function_call|tool_use)|unexpected_tool_call|schema_enforcement_failed", re.I)
_FILTERED = re.compile(r"refusal|content_filter.*|guardrail_intervened|safety|prohibited_content|blocklist|spii", re.I)
_TRUNCATED = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


class MalformedCallError(Exception):
    """The provider could not read the model's tool call, and so did not pass it on."""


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
    """To add to the conversation. It is plain JSON, and holds the provider's whole turn, which goes back unchanged."""
    tokens: int
    """The size of the conversation, this reply included. 0 if the provider did not say."""
    truncated: bool
    """Whether it stopped at the limit on its length."""
    refusal: str | None = None
    """The reason, if the model or the provider's filter refused to answer. There are then no calls."""


def read_reply(api: str, body: Json, position: int) -> Reply:
    """Reads the reply to a conversation of `position` messages."""
    turn, stop = _turn_and_stop(api, body)
    if _MALFORMED.search(stop):
        raise MalformedCallError(stop)
    _fill_in_ids(api, turn, position)
    text, calls = read_turn(api, turn)
    refusal = _refusal(body, turn, stop)
    left_out: str | None
    if refusal:
        calls, left_out = [], "it was a refusal"
    elif not text.strip() and not calls:
        left_out = "it had no text and no tool call"
    else:
        left_out = None if _is_returnable(api, turn) else "it was incomplete"
    received = {"api": api, "turn": turn, "refused": bool(refusal), "left_out": left_out}
    message = plain_message(text, calls) | {RECEIVED: received}
    return Reply(text, calls, message, _tokens(api, body.get("usage") or {}), stop in _TRUNCATED, refusal)


def read_turn(api: str, turn: list[Json]) -> tuple[str, list[Call]]:
    """The text and the calls of a turn, which is a list of messages or of the responses API's items."""
    texts = [part.get("text") or "" for part in _parts(turn) if part.get("type") in ("text", "output_text")]
    calls = []
    for call, id_key in _raw_calls(api, turn):
        function = (call.get("function") or {}) if api == "chat" else call
        arguments = function.get("input" if api == "messages" else "arguments")
        calls.append(Call(call[id_key], str(function.get("name") or ""), as_written(arguments)))
    return "".join(texts) or _refusal_text(turn), calls


def as_written(arguments: object) -> str:
    """A call's arguments as text. Anthropic, and some chat servers, give an object."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)


def plain_message(text: str, calls: list[Call]) -> Message:
    """An assistant's message with nothing in it that belongs to one provider."""
    written = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in calls
    ]
    return {"role": "assistant", "content": text, **({"tool_calls": written} if written else {})}


def is_well_formed(call: Call) -> bool:
    """Whether every provider takes this call in a conversation. Many servers parse the arguments again."""
    try:
        arguments = json.loads(call.arguments or "{}")
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        return False
    return isinstance(arguments, dict) and bool(_NAME.fullmatch(call.name))


def call_id(position: int, number: int) -> str:
    """An id that is the same in a replay. Mistral takes only nine letters and digits."""
    return f"c{position:05}{number:03}"


def _turn_and_stop(api: str, body: Json) -> tuple[list[Json], str]:
    if api == "messages":
        return [{"role": "assistant", "content": list(body["content"])}], body.get("stop_reason") or ""
    if api == "responses":
        if body.get("error"):
            raise ValueError(body["error"])
        return list(body["output"]), (body.get("incomplete_details") or {}).get("reason") or ""
    choice = body["choices"][0]
    stop = choice.get("finish_reason") or ""
    if _MALFORMED.search(native := choice.get("native_finish_reason") or "") or _FILTERED.fullmatch(native):
        stop = native  # OpenRouter's own word for these is "stop" or "error"
    message = choice.get("message") or {}  # Gemini sends none when it filters a reply
    return [message if message.get("role") else message | {"role": "assistant"}], stop


def _parts(turn: list[Json]) -> Iterator[Json]:
    for item in turn:
        if item.get("type") != "reasoning":
            content = item.get("content") or []
            yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def _raw_calls(api: str, turn: list[Json]) -> list[tuple[Json, str]]:
    """Each call as the provider wrote it, with the key of the id that its result must name."""
    if api == "chat":
        return [(call, "id") for call in turn[0].get("tool_calls") or []]
    if api == "messages":
        return [(block, "id") for block in turn[0]["content"] if block["type"] == "tool_use"]
    return [(item, "call_id") for item in turn if item.get("type") == "function_call"]


def _fill_in_ids(api: str, turn: list[Json], position: int) -> None:
    """The one edit of a turn. A server that gives no ids does so in every turn, and the model cannot correct that."""
    taken = set()
    for number, (call, key) in enumerate(_raw_calls(api, turn)):
        if not isinstance(call.get(key), str) or not call[key] or call[key] in taken:
            call[key] = call_id(position, number)
        taken.add(call[key])


def _refusal_text(turn: list[Json]) -> str:
    return "".join(each.get("refusal") or "" for each in [*turn, *_parts(turn)])


def _refusal(body: Json, turn: list[Json], stop: str) -> str | None:
    if said := _refusal_text(turn):
        return said
    if not _FILTERED.fullmatch(stop):
        return None
    details = body.get("stop_details") or {}
    return ": ".join(filter(None, [details.get("category"), details.get("explanation")])) or f"stop reason '{stop}'"


def _is_returnable(api: str, turn: list[Json]) -> bool:
    """Whether the provider takes back the turn's reasoning and text."""
    if api == "responses":
        return turn[-1].get("type") != "reasoning"  # OpenAI wants the item that the reasoning led to
    if api == "messages":
        return not any(block["type"] == "text" and not block["text"] for block in turn[0]["content"])
    return True


def _tokens(api: str, usage: Json) -> int:
    kinds = {
        "chat": ("prompt_tokens", "completion_tokens"),
        "responses": ("input_tokens", "output_tokens"),
        "messages": ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"),
    }[api]
    return sum(usage.get(kind) or 0 for kind in kinds)
