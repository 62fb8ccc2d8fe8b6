"""The provider's own turns, kept so that they go back unchanged although the agent saw them in another API.

A turn is found by all that the agent saw of it: its text, and its tool calls with their ids and arguments. So one that
the agent has edited is not found, and goes as the agent wrote it.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from proctor.core.masking import Masker
from proctor.core.schemas import json_bytes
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
_OVERHEAD = 300
"""Roughly the bytes that a stored turn takes besides its JSON."""


@dataclass(eq=False)
class _Turn:
    key: bytes
    position: int
    """How many of the model's turns came before it. This tells apart turns that read the same."""
    items: bytes


class TurnStore:
    """One attempt's turns. When it is full, it forgets those that have gone unused the longest."""

    def __init__(self, max_size: int = _MAX_SIZE) -> None:
        self._by_key: dict[bytes, list[_Turn]] = {}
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
            if key := _key(original["model"], original["api"], items):
                turn = _Turn(key, int(original["position"]), json_bytes(items))
                self._by_key.setdefault(key, []).append(turn)
                self._by_use[turn] = None
                self._room -= len(turn.items) + _OVERHEAD
        while self._room < 0:
            oldest = next(iter(self._by_use))
            del self._by_use[oldest]
            self._by_key[oldest.key].remove(oldest)
            if not self._by_key[oldest.key]:
                del self._by_key[oldest.key]
            self._room += len(oldest.items) + _OVERHEAD

    def restore(self, request: ProviderRequest) -> tuple[int, list[Json]]:
        """Puts the provider's turns in place of the rebuilt ones. Returns the number of turns, and the items put in."""
        name = "input" if request.api == "responses" else "messages"
        conversation: list[Json] = []
        own: list[Json] = []
        used: set[_Turn] = set()
        ids: dict[str, str] = {}
        position = 0
        for is_models, group in groupby(request.body[name], _is_models):
            items = list(group)
            if not is_models:
                conversation += [_with_ids(item, ids) for item in items]
                continue
            ids = {}
            whole = self._find(request, items, position, used)
            # Messages with nothing between them are one turn that was split, or else several turns.
            for turn in [items] if whole or request.api == "responses" else [[item] for item in items]:
                found = whole or (self._find(request, turn, position, used) if len(turn) < len(items) else None)
                if found:
                    ids.update(zip(_call_ids(turn), _call_ids(found), strict=True))
                    own += found
                conversation += found or turn
            position += 1
        request.body[name] = conversation
        return position, own

    def _find(self, request: ProviderRequest, items: list[Json], position: int, used: set[_Turn]) -> list[Json] | None:
        try:
            key = _key(str(request.endpoint), request.api, items)
        except SHAPE_ERRORS:
            return None
        # A conversation that is shortened moves a turn forward, never back. A text that stands later is another one.
        has_calls = any(not isinstance(part, str) for part in _parts(items))
        alike = [turn for turn in self._by_key.get(key, ()) if has_calls or turn.position >= position]
        unused = [turn for turn in reversed(alike) if turn not in used]
        if not unused:
            return None
        turn = min(unused, key=lambda each: abs(each.position - position))
        used.add(turn)
        self._by_use[turn] = self._by_use.pop(turn)
        own: list[Json] = json.loads(turn.items)
        return own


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
        position, own = self._request.turns.restore(converted) if self._request else (0, [])
        self._own = {id(item): item for item in own}
        self._place = {"model": str(converted.endpoint), "api": converted.api, "position": position}

    @property
    def has_restored(self) -> bool:
        return bool(self._own)

    def is_own(self, item: Json) -> bool:
        """Returns whether this item of the converted request is the provider's own, and so must not be changed."""
        return id(item) in self._own

    def keep(self, reply: Json) -> None:
        if self._request:
            self._request.original.update(self._place, reply=reply)
            self._request.turns.add(self._request.original)


def _is_models(item: object) -> bool:
    kinds = ("reasoning", "function_call", "custom_tool_call")
    return isinstance(item, dict) and (item.get("role") == "assistant" or item.get("type") in kinds)


def _call_ids(items: list[Json]) -> list[str]:
    return [part[0] for part in _parts(items) if not isinstance(part, str)]


def _with_ids(result: Json, ids: dict[str, str]) -> Json:
    """Points a tool's result at the provider's own id, which litellm may have respelled for the agent."""
    return result | {name: ids[result[name]] for name in ("tool_call_id", "call_id") if result.get(name) in ids}


def _items_of(api: Api, reply: Json) -> list[Json]:
    """Returns a reply's turn as the items that a request holds it in."""
    if api == "responses":
        return list(reply["output"])
    if api == "messages":
        return [{"role": "assistant", "content": reply["content"]}]
    message = reply["choices"][0]["message"]
    return [message if "role" in message else {"role": "assistant", **message}]


def _key(model: str, api: Api, items: list[Json]) -> bytes:
    """Digests what an agent sees of a turn, apart from white space and the order of text among calls. Empty if none."""
    parts = list(_parts(items))
    text = "".join("".join(part for part in parts if isinstance(part, str)).split())
    calls = [[NOT_IN_IDS.sub("_", part[0]), *part[1:]] for part in parts if not isinstance(part, str)]
    seen = json.dumps([model, api, text, calls], sort_keys=True)
    return hashlib.sha256(seen.encode()).digest() if text or calls else b""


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
