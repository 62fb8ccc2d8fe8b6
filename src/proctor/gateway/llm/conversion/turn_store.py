"""The provider's own turns, kept so that they go back unchanged although the agent saw them in another API.

A turn is found by all that the agent saw of it: its text, and its tool calls with their ids and arguments. So one that
the agent has edited is not found, and goes as the agent wrote it.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from proctor.core.masking import Masker
from proctor.core.schemas import json_bytes
from proctor.gateway.llm.apis.wire import without
from proctor.gateway.types import ProviderRequest
from proctor.records.event_types import ModelReplyEvent
from proctor.records.events import EVENTS, read_entries
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.tokens import Api, Json
from proctor.records.usage import try_folders

NOT_IN_IDS = re.compile(r"[^\w-]", re.ASCII)
"""What Anthropic's API does not allow in the id of a tool call."""
_SHORTEST_KEY = 16
"""A shorter key, as local servers have, may be a common word."""
_MAX_SIZE = 2**25
_OVERHEAD = 2000
"""Roughly the bytes that a stored turn takes besides its JSON."""
_ECHOED = ("instructions", "tools")
"""What a reply of the responses API repeats of its request."""
_encode_sorted = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(eq=False)
class _Turn:
    key: bytes
    history: int
    """A checksum of the conversation that it answered. This tells apart turns that read the same."""
    position: int
    """How many of the model's turns came before it. This tells them apart once the agent has changed its history."""
    items: list[Json]
    call_ids: list[str]
    size: int


class TurnStore:
    """One attempt's turns. When it is full, it forgets those that have gone unused the longest."""

    def __init__(self, max_size: int = _MAX_SIZE) -> None:
        self._by_key: dict[bytes, dict[int, _Turn]] = {}
        self._by_use: dict[_Turn, None] = {}
        self._room = max_size

    @classmethod
    def of_attempt(cls, attempt: Path) -> "TurnStore":
        """Reads back the turns of earlier tries. One that was masked is no longer the provider's, and is left out."""
        store = cls()
        for folder in try_folders(attempt):
            for entry in read_entries(folder / EVENTS):
                original = entry.event.original if isinstance(entry.event, ModelReplyEvent) else None
                if original and not original.get("masked"):
                    store.add(original)
        return store

    def add(self, original: Json) -> None:
        """Keeps the turn of a reply, given as `ModelReplyEvent.original` holds it."""
        with suppress(*SHAPE_ERRORS):
            items = _items_of(original["api"], original["reply"])
            key, call_ids = _key(original["model"], original["api"], items)
            size = len(json_bytes(items)) + _OVERHEAD
            turn = _Turn(key, int(original["history"]), int(original["position"]), items, call_ids, size)
            if earlier := self._by_key.get(key, {}).get(turn.history):  # the agent has asked again
                self._forget(earlier)
            if key:
                self._by_key.setdefault(key, {})[turn.history] = turn
                self._by_use[turn] = None
                self._room -= size
        while self._room < 0:
            self._forget(next(iter(self._by_use)))

    def alike(self, key: bytes) -> dict[int, _Turn]:
        """Returns the turns that read the same, by their history, with the oldest first."""
        return self._by_key.get(key, {})

    def note_use(self, turn: _Turn) -> None:
        self._by_use[turn] = self._by_use.pop(turn)

    def _forget(self, turn: _Turn) -> None:
        del self._by_use[turn], self._by_key[turn.key][turn.history]
        if not self._by_key[turn.key]:
            del self._by_key[turn.key]
        self._room += turn.size


@dataclass(frozen=True)
class AgentRequest(ProviderRequest):
    """A request in a conversation, whose turns are kept if it has to be converted to another API."""

    turns: TurnStore = field(default_factory=TurnStore, kw_only=True)
    original: Json = field(default_factory=dict, kw_only=True)
    """Filled with the provider's own reply to a converted request."""

    def recorded_original(self, masker: Masker) -> Json | None:
        """Returns `original` for the log, which will mask it. It says whether that spoils it for a later try."""
        if not self.original:
            return None
        data = json_bytes(self.original)
        keys = Masker((key for key in self.endpoint.secrets if len(key) >= _SHORTEST_KEY), None)
        without_keys = keys.mask_json(data)
        original = self.original if without_keys is data else json.loads(without_keys)
        return {**original, "masked": masker.mask(without_keys) is not data}


class TurnKeeper:
    """Restores the turns in one converted request, and keeps the turn that answers it."""

    def __init__(self, request: ProviderRequest, converted: ProviderRequest) -> None:
        self._request = request if isinstance(request, AgentRequest) else None  # a probe has no conversation
        self._model, self._api = str(converted.endpoint), converted.api
        self._history = self._position = 0
        self._used: set[_Turn] = set()
        self._own: set[int] = set()
        self._renamed: dict[str, str] = {}
        """The provider's own ids for the latest turn's calls, where litellm respelled them for the agent."""
        if self._request:
            name = "input" if converted.api == "responses" else "messages"
            converted.body[name] = self._restore(self._request.turns, converted.body[name])

    @property
    def has_restored(self) -> bool:
        return bool(self._own)

    def is_own(self, item: Json) -> bool:
        """Returns whether this item of the converted request is the provider's own, and so must not be changed."""
        return id(item) in self._own

    def keep(self, reply: Json) -> None:
        if self._request:
            place = {"model": self._model, "api": self._api, "position": self._position, "history": self._history}
            self._request.original.update(place, reply=without(reply, _ECHOED))
            self._request.turns.add(self._request.original)

    def _restore(self, store: TurnStore, conversation: list[Json]) -> list[Json]:
        restored: list[Json] = []
        for is_models, group in groupby(conversation, _is_models):
            items = list(group)
            if is_models:
                self._renamed = {}
                restored += self._restore_turns(store, items)
                self._position += 1
                continue
            restored += [_with_ids(item, self._renamed) for item in items] if self._renamed else items
            for text in _parts(items):  # not their JSON, in which cache marks move
                self._history = zlib.crc32(str(text).encode(errors="replace"), self._history)
        return restored

    def _restore_turns(self, store: TurnStore, items: list[Json]) -> list[Json]:
        """Restores items that have nothing between them, which are one turn or else several."""
        try:
            key, call_ids = _key(self._model, self._api, items)
        except SHAPE_ERRORS:
            return items
        turn = self._choose(store.alike(key), has_calls=bool(call_ids))
        if not turn and (pieces := _split(items)):
            return [item for piece in pieces for item in self._restore_turns(store, piece)]
        self._history = zlib.crc32(key, self._history)
        if not turn:
            return items
        store.note_use(turn)
        self._used.add(turn)
        self._own.update(map(id, turn.items))
        self._renamed |= {seen: own for seen, own in zip(call_ids, turn.call_ids, strict=True) if seen != own}
        return turn.items

    def _choose(self, alike: dict[int, _Turn], *, has_calls: bool) -> _Turn | None:
        if (turn := alike.get(self._history)) and turn not in self._used:
            return turn
        # A conversation that is shortened moves a turn forward, never back. A text that stands later is another one.
        possible = (turn for turn in reversed(alike.values()) if has_calls or turn.position >= self._position)
        unused = (turn for turn in possible if turn not in self._used)
        return min(unused, key=lambda turn: abs(turn.position - self._position), default=None)


def _split(items: list[Json]) -> list[list[Json]]:
    """Divides items that may be several turns. Only the last can have calls, since results follow those."""
    last = max((index for index, item in enumerate(items) if "role" in item), default=None)
    if last is None or len(items) == 1:
        return []
    cut = last or 1
    return [*([item] for item in items[:cut]), items[cut:]]


def _is_models(item: object) -> bool:
    kinds = ("reasoning", "function_call", "custom_tool_call")
    return isinstance(item, dict) and (item.get("role") == "assistant" or item.get("type") in kinds)


def _with_ids(result: Json, ids: dict[str, str]) -> Json:
    return result | {name: ids[result[name]] for name in ("tool_call_id", "call_id") if result.get(name) in ids}


def _items_of(api: Api, reply: Json) -> list[Json]:
    """Returns a reply's turn as the items that a request holds it in."""
    if api == "responses":
        return list(reply["output"])
    if api == "messages":
        return [{"role": "assistant", "content": reply["content"]}]
    message = reply["choices"][0]["message"]
    return [message if "role" in message else {"role": "assistant", **message}]


def _key(model: str, api: Api, items: list[Json]) -> tuple[bytes, list[str]]:
    """Returns a digest of what an agent sees of a turn, empty if it sees nothing, and the ids of the turn's calls.

    White space and the order of text among calls do not count.
    """
    parts = list(_parts(items))
    text = "".join(part for part in parts if isinstance(part, str)).strip()
    calls = [part for part in parts if not isinstance(part, str)]
    if not (text or calls):
        return b"", []
    seen = _encode_sorted([model, api, *([NOT_IN_IDS.sub("_", call[0]), *call[1:]] for call in calls)]).encode()
    seen += text.encode(errors="replace").translate(None, b" \t\r\n")
    return hashlib.sha256(seen).digest(), [call[0] for call in calls]


def _parts(items: Iterable[Json]) -> Iterator[str | list[Any]]:
    """Yields the texts and tool calls of messages, content blocks or output items, in any of the three APIs."""
    for item in items:
        kind = item.get("type")
        if kind in ("function_call", "custom_tool_call", "tool_use"):
            yield _call(item.get("call_id") or item["id"], item)
        elif kind in ("text", "output_text", "input_text", "refusal"):
            yield item.get("text") or item.get("refusal") or ""
        elif "role" in item:
            content = item.get("content") or item.get("refusal") or ""
            yield from [content] if isinstance(content, str) else _parts(content)
            for call in item.get("tool_calls") or ():
                yield _call(call["id"], call.get("function") or call["custom"])


def _call(identifier: str, call: Json) -> list[Any]:
    arguments = call.get("arguments", call.get("input")) or {}
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    if isinstance(arguments, dict) and list(arguments) == ["invalid_json"]:
        arguments = arguments["invalid_json"]
    if isinstance(arguments, dict):  # Claude Code fills in the defaults of flags
        arguments = {name: value for name, value in arguments.items() if value is not None and value is not False}
    return [identifier, call["name"], arguments]
