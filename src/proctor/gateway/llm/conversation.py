"""The host's own conversations with a model, in chat completions, responses, messages and Gemini's API.

A model's turn is kept as the provider sent it, and goes back unchanged. One that cannot go back, such as a tool call
without an id, is never repaired: it is left out, and the model is told in the user's words what it had called.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from proctor.core.text import quoted, well_formed
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.tokens import Api, Json

_CACHED = {"cache_control": {"type": "ephemeral"}}
_BLANK = "(nothing)"  # Anthropic refuses blank text
_TRUNCATED = ("length", "model_length", "max_tokens", "model_context_window_exceeded", "incomplete", "MAX_TOKENS")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_SIGNED = re.compile(r'"signature": "|"type": "redacted_thinking"')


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
    api: Api | None = None
    """For a model's turn, the API that it came in."""
    items: tuple[Json, ...] = ()
    """The turn as the provider sent it, as entries of a request's conversation. Empty if it cannot go back."""

    def after_edit(self) -> "Message":
        """Returns the message as it can follow an edit. Claude's signed thinking holds only after what it first saw."""
        return replace(self, items=()) if _SIGNED.search(json.dumps(self.items)) else self


def write_request(api: Api, messages: Sequence[Message], tools: Sequence[Tool], max_output: int) -> Json:
    """Builds a request's body, without the model. It sets no temperature, which newer OpenAI models refuse."""
    system = "\n\n".join(message.text for message in messages if message.role == "system")
    turns = list(_sendable(api, [message for message in messages if message.role != "system"]))
    return _WRITERS[api](system, turns, tools, max_output)


def read_reply(reply: Json) -> Message:
    """Parses a reply of any of the APIs; an unknown shape gives an empty message.

    A truncated reply gives no tool calls, since their arguments may be incomplete.
    """
    try:
        turn = _turn_in(reply)
        text = well_formed(turn.text)
        if turn.ending in _TRUNCATED:
            return Message("assistant", text, api=turn.api)
        ids = [id for id, _, _ in turn.calls]
        can_go_back = all(_is_valid(*call) for call in turn.calls) and len(set(ids)) == len(ids)
        calls = tuple(
            ToolCall(id if can_go_back else f"call_{number}", well_formed(str(name)), _as_text(arguments))
            for number, (id, name, arguments) in enumerate(turn.calls)
        )
    except SHAPE_ERRORS:
        return Message("assistant", "")
    items = tuple(turn.items) if can_go_back and (calls or text.strip()) else ()
    return Message("assistant", text, calls, api=turn.api, items=items)


class _Turn(NamedTuple):
    api: Api
    items: list[Json]
    text: str
    calls: list[tuple[Any, Any, Any]]
    """The id, name and arguments of each."""
    ending: object


def _turn_in(reply: Json) -> _Turn:
    if "choices" in reply:
        choice = reply["choices"][0]
        message = {**choice["message"], "role": "assistant"}
        uses = message.get("tool_calls") or []
        calls = [(use.get("id"), use["function"].get("name"), use["function"].get("arguments")) for use in uses]
        return _Turn("chat", [message], _text(message.get("content")), calls, choice.get("finish_reason"))
    if "output" in reply:
        items = reply["output"]
        text = "".join(_text(item["content"]) for item in items if item["type"] == "message")
        uses = [item for item in items if item["type"] == "function_call"]
        calls = [(use.get("call_id"), use.get("name"), use.get("arguments")) for use in uses]
        return _Turn("responses", items, text, calls, reply.get("status"))
    if "candidates" in reply:
        candidate = reply["candidates"][0]
        parts = candidate["content"]["parts"]
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        uses = [part["functionCall"] for part in parts if "functionCall" in part]
        calls = [(use.get("id") or f"#{number}", use.get("name"), use.get("args")) for number, use in enumerate(uses)]
        return _Turn("gemini", [candidate["content"]], text, calls, candidate.get("finishReason"))
    content = reply["content"]
    uses = [] if isinstance(content, str) else [block for block in content if block["type"] == "tool_use"]
    calls = [(use.get("id"), use.get("name"), use.get("input")) for use in uses]
    items = [{"role": "assistant", "content": content}]
    return _Turn("messages", items, _text(content), calls, reply.get("stop_reason"))


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] in ("text", "output_text"))


def _as_text(arguments: Any) -> str:
    return well_formed(arguments) if isinstance(arguments, str) else json.dumps(arguments or {})


def _is_valid(id: Any, name: Any, arguments: Any) -> bool:
    """Returns whether every provider takes such a call back. Some parse the arguments of earlier calls."""
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
        json.dumps([id, parsed], allow_nan=False, ensure_ascii=False).encode()
        return bool(isinstance(id, str) and id and _TOOL_NAME.fullmatch(name) and isinstance(parsed, dict))
    except SHAPE_ERRORS:
        return False


def _sendable(api: Api, messages: Sequence[Message]) -> Iterator[Message]:
    """Leaves out each turn that cannot go back in this API, and gives the results of its calls as the user's text."""
    left_out: dict[str | None, ToolCall] = {}
    for message in messages:
        if message.role == "assistant":
            goes_back = bool(message.items) and message.api == api
            left_out = {} if goes_back else {call.id: call for call in message.calls}
            if goes_back:
                yield message
        elif call := left_out.get(message.answers):
            called = f"You called the tool {quoted(call.name, 64)} with {quoted(call.arguments, 2000)}."
            yield Message("user", f"{called} Its result:\n{message.text}")
        else:
            yield message if message.text.strip() else replace(message, text=_BLANK)


def _chat(system: str, turns: list[Message], tools: Sequence[Tool], max_output: int) -> Json:
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    for turn in turns:
        if turn.items:
            messages += turn.items
        elif turn.role == "tool":
            messages.append({"role": "tool", "tool_call_id": turn.answers, "content": turn.text})
        elif messages and messages[-1]["role"] in ("user", "tool"):  # Mistral's models take no user turn after these
            messages[-1]["content"] += f"\n\n{turn.text}"
        else:
            messages.append({"role": "user", "content": turn.text})
    functions = [{"type": "function", "function": vars(tool)} for tool in tools]
    return {"messages": messages, "max_completion_tokens": max_output} | ({"tools": functions} if tools else {})


def _responses(system: str, turns: list[Message], tools: Sequence[Tool], max_output: int) -> Json:
    items: list[Json] = []
    for turn in turns:
        if turn.role == "tool":
            items.append({"type": "function_call_output", "call_id": turn.answers, "output": turn.text})
        else:
            items += turn.items or [{"role": "user", "content": turn.text}]
    body: Json = {"input": items, "max_output_tokens": max_output, "store": False}
    if tools:  # with nothing stored at the provider, reasoning can come back only in its encrypted form
        body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in tools]
        body["include"] = ["reasoning.encrypted_content"]
    return body | ({"instructions": system} if system else {})


def _messages(system: str, turns: list[Message], tools: Sequence[Tool], max_output: int) -> Json:
    if not tools:
        plain = [item for turn in turns for item in turn.items or [{"role": "user", "content": turn.text}]]
        return {"messages": plain, "max_tokens": max_output} | ({"system": system} if system else {})

    def block(turn: Message) -> Json:
        if turn.role == "tool":
            return {"type": "tool_result", "tool_use_id": turn.answers, "content": turn.text}
        return {"type": "text", "text": turn.text}

    messages = _in_parts(turns, "content", block)
    # Writing to the provider's cache costs extra, and a lone question may never be read again.
    if len(messages) > 1 and not turns[-1].items:
        messages[-1]["content"][-1] |= _CACHED
    return {
        "messages": messages,
        "max_tokens": max_output,
        "tools": [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools],
        **({"system": [{"type": "text", "text": system, **_CACHED}]} if system else {}),
    }


def _gemini(system: str, turns: list[Message], tools: Sequence[Tool], max_output: int) -> Json:
    def part(turn: Message) -> Json:
        if turn.role != "tool":
            return {"text": turn.text}
        earlier = turns[: next(index for index, each in enumerate(turns) if each is turn)]
        call = next(call for each in reversed(earlier) for call in each.calls if call.id == turn.answers)
        given_id = {} if call.id.startswith("#") else {"id": call.id}
        return {"functionResponse": {**given_id, "name": call.name, "response": {"output": turn.text}}}

    body: Json = {"contents": _in_parts(turns, "parts", part), "generationConfig": {"maxOutputTokens": max_output}}
    if tools:
        declared = [{"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters} for t in tools]
        body["tools"] = [{"functionDeclarations": declared}]
    return body | ({"systemInstruction": {"parts": [{"text": system}]}} if system else {})


def _in_parts(turns: list[Message], field: str, write: Callable[[Message], Json]) -> list[Json]:
    """Joins all that follows a model's turn into one turn of the user's, with a part for each message."""
    written: list[Json] = []
    for turn in turns:
        if turn.items:
            written += turn.items
        elif written and written[-1].get("role") == "user":
            written[-1][field].append(write(turn))
        else:
            written.append({"role": "user", field: [write(turn)]})
    return written


_WRITERS = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}
