"""Server-sent events: splitting them, and putting a streamed reply together."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from proctor.records.tokens import Api, Json

END_OF_CHAT = b"data: [DONE]\n\n"

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n")
_FAILED = ("error", "failed", "cancelled", "abort", "network_error", "insufficient_system_resource")
"""The finish reasons, stop reasons and statuses by which servers report that a reply failed."""


def failure_in(api: Api, reply: Json) -> str | None:
    """Returns why a complete reply with status 200 is a failure, or None. An empty text or a refusal is an answer."""
    field = {"chat": "choices", "responses": "output", "messages": "content"}[api]
    content = reply.get(field)
    choices = [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []
    for part in (reply, *choices) if api == "chat" else (reply,):
        if part.get("error"):
            return json.dumps(part["error"])[:500]
        for name in ("finish_reason", "stop_reason", "status"):
            if part.get(name) in _FAILED:
                return f"The provider's reply has {name} '{part[name]}'."
    has_content = any(map(_says_something, choices)) if api == "chat" else isinstance(content, list | str)
    return None if has_content else f"The provider's reply has no `{field}`."


def _says_something(choice: Json) -> bool:
    """Returns whether a choice is an answer. A blank message is one only if it has a finish reason."""
    message = choice.get("message")
    if not isinstance(message, dict):
        return False
    return bool(choice.get("finish_reason")) or any(value for key, value in message.items() if key != "role")


async def split_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """Yields the events that each chunk completes, each with its closing blank line."""
    rest = b""
    async for chunk in chunks:
        searched = max(0, len(rest) - 3)
        rest += chunk
        ends = [0, *(end.end() for end in _EVENT_END.finditer(rest, searched))]
        if len(ends) > 1:
            yield [rest[start:end] for start, end in pairwise(ends)]
            rest = rest[ends[-1] :]
    if rest.strip():
        yield [rest]


class StreamAccumulator:
    """Assembles a streamed reply in the shape of one that was not streamed."""

    def __init__(self, api: Api) -> None:
        self.reply: Json = {}
        self.complete = False
        self.error: str | None = None
        self.states_error = False
        """Whether the stream itself has an event at which an SDK raises that error."""
        self.output_size = 0
        """The characters of text and tool arguments so far."""
        self._api = api
        self._add = {"chat": self._add_chat, "responses": self._add_response, "messages": self._add_message}[api]

    def add(self, event: bytes) -> Json | None:
        """Adds an event, and returns its data. A malformed event is skipped, and left for the agent to handle."""
        text = b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
        self.complete |= text == b"[DONE]"
        data = self._take(text)
        if self.complete and not self.error:
            self.error = failure_in(self._api, self.reply)
        return data

    def _take(self, text: bytes) -> Json | None:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            data: Json = json.loads(text)
            if data.get("type") == "error" or data.get("error"):
                self.error, self.states_error = json.dumps(data.get("error") or data)[:500], True
            else:
                self._add(data)
            return data
        return None

    def _add_chat(self, chunk: Json) -> None:
        self.reply |= {key: value for key, value in chunk.items() if key != "choices" and value is not None}
        self.reply["object"] = "chat.completion"
        for choice in chunk.get("choices") or ():
            whole = _at(self.reply.setdefault("choices", []), choice.get("index", 0))
            self._merge(whole.setdefault("message", {}), choice.get("delta") or {})
            if choice.get("finish_reason"):
                whole["finish_reason"] = choice["finish_reason"]
                self.complete = True

    def _merge(self, whole: Json, delta: Json) -> None:
        for key, value in delta.items():
            if isinstance(value, dict):
                self._merge(whole.setdefault(key, {}), value)
            elif key == "tool_calls":
                for call in value or ():
                    self._merge(_at(whole.setdefault(key, []), call.get("index", 0)), call)
            elif isinstance(value, str) and key not in ("role", "id", "type"):
                whole[key] = whole.get(key, "") + value
                self.output_size += len(value)
            elif isinstance(value, list):
                whole.setdefault(key, []).extend(value)
            elif value is not None:
                whole[key] = value

    def _add_response(self, event: Json) -> None:
        kind = event["type"]
        if isinstance(event.get("delta"), str):
            self.output_size += len(event["delta"])
        elif kind == "response.output_item.done":
            self.reply.setdefault("output", []).append(event["item"])
        elif isinstance(response := event.get("response"), dict):
            self.reply = {**response, "output": response.get("output") or self.reply.get("output", [])}
            self.complete = kind in ("response.completed", "response.incomplete", "response.failed")
            if kind == "response.failed":
                self.error, self.states_error = json.dumps(response.get("error"))[:500], True

    def _add_message(self, event: Json) -> None:
        kind = event["type"]
        if kind == "message_start":
            self.reply = {**event["message"], "content": []}
        elif kind == "content_block_start":
            self.reply["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            delta = {key: value for key, value in event["delta"].items() if key != "type"}
            self._merge(self.reply["content"][event["index"]], delta)
        elif kind == "content_block_stop":
            block = self.reply["content"][event["index"]]
            if block.get("partial_json"):
                block["input"] = json.loads(block["partial_json"])  # broken arguments stay as their text
            block.pop("partial_json", None)
        elif kind == "message_delta":
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count}
            self.reply |= {**event["delta"], "usage": {**(self.reply.get("usage") or {}), **counts}}
        elif kind == "message_stop":
            self.complete = True


def _at(items: list[Json], index: Any) -> Json:
    found = next((item for item in items if item["index"] == index), None)
    if found is None:
        found = {"index": index}
        items.append(found)
    return found


def as_chat_stream(completion: Json) -> bytes:
    """Writes a complete chat completion as the events of a stream."""
    choices = []
    for index, choice in enumerate(completion["choices"]):
        delta = dict(choice["message"])
        if delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": number} for number, call in enumerate(delta["tool_calls"])]
        choices.append({"index": index, "delta": delta, "finish_reason": choice.get("finish_reason")})
    chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
    events = [{**chunk, "choices": choices}]
    if completion.get("usage"):
        events.append({**chunk, "choices": [], "usage": completion["usage"]})
    return b"".join(map(encode_event, events)) + END_OF_CHAT


def encode_event(data: Json) -> bytes:
    """Writes one server-sent event, named by its `type` if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def error_body(api: Api, status: int, message: str) -> Json:
    """Builds an error in the shape that the API's own SDK reads."""
    kinds = {400: "invalid_request_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
    error = {"type": kinds.get(status, "api_error"), "message": message}
    return {"type": "error", "error": error} if api == "messages" else {"error": {**error, "code": None, "param": None}}


def error_event(api: Api, message: str) -> bytes:
    body = error_body(api, 502, message)
    if api == "responses":
        body |= {"type": "error", "code": "server_error", "message": message, "param": None}
    return encode_event(body)
