"""Server-sent events: splitting them, writing them, and putting a streamed reply together."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import pairwise

from proctor.gateway.llm.apis import WIRES
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.tokens import Api, Json

END_OF_CHAT = b"data: [DONE]\n\n"

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n")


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
        self.error: str | None = None
        self.stated_error: object = None
        """The error, if the stream itself has an event at which an SDK raises it."""
        self._wire = WIRES[api]
        self._draft = self._wire.draft()

    @property
    def reply(self) -> Json:
        return self._draft.reply

    @reply.setter
    def reply(self, reply: Json) -> None:
        self._draft.reply = reply

    @property
    def complete(self) -> bool:
        return self._draft.complete

    @property
    def output_size(self) -> int:
        """The characters of text and tool arguments so far."""
        return self._draft.output_size

    @property
    def states_error(self) -> bool:
        return self.stated_error is not None

    def add(self, event: bytes) -> Json | None:
        """Adds an event, and returns its data. A malformed event is skipped, and left for the agent to handle."""
        text = b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
        self._draft.complete |= text == b"[DONE]"
        data = self._take(text) if text else self._take(event, only_error=True)  # Gemini's errors are bare JSON
        if self.complete and not self.error:
            self.error = self._wire.failure_in(self.reply)
        return data

    def _take(self, text: bytes, *, only_error: bool = False) -> Json | None:
        with suppress(*SHAPE_ERRORS):
            data: Json = parse_reply(text) or {}
            if data.get("type") == "error" or data.get("error"):
                self._fail(data.get("error") or data)
            elif only_error or not data:
                return None
            else:
                self._draft.add(data)
                if data.get("type") == "response.failed":
                    self._fail(self.reply.get("error") or {})
            return data
        return None

    def _fail(self, error: object) -> None:
        self.error, self.stated_error = json.dumps(error)[:500], error


def parse_reply(data: bytes) -> Json | None:
    """Parses a reply or an event; None unless it is a JSON object. Gemini puts an error inside a list."""
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if isinstance(parsed, list) and len(parsed) == 1 and isinstance(parsed[0], dict) and "error" in parsed[0]:
        return parsed[0]
    return parsed if isinstance(parsed, dict) else None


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


def error_event(api: Api, message: str) -> bytes:
    """Writes the event at which the API's own SDK raises an error."""
    return encode_event(WIRES[api].error_event(message))
