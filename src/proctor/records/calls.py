"""Storing requests so that the record grows with what is new in each, and reading them back.

Each field of a request is a list of items (a field that is no list is one item). It is stored as steps:

    {"new": ITEM}                                       an item that no earlier request had
    {"call": 3, "field": F, "start": 0, "count": 40}    items that call 3 had
    {"call": 3, "field": F, "start": 2, "prefix": 9000, "rest": TEXT}
                                                        an item whose JSON starts as that one's did
"""

import base64
import hashlib
import json
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, AnyStr

from proctor.core.errors import ProctorError
from proctor.core.masking import Masker
from proctor.core.schemas import Model, json_bytes
from proctor.records.event_types import ModelReplyEvent, ModelRequestEvent
from proctor.records.events import LogEntry
from proctor.records.tokens import Api, Json, Tokens

VECTOR_FIELDS = ("data", "embeddings", "embedding")
"""The fields that hold the vectors in a reply of embeddings."""

_encode = json.JSONEncoder(separators=(",", ":")).encode
"""Writes the text whose characters `prefix` counts. `json_bytes` is faster, but spells some numbers differently."""
_SHORT = 80
_WORTHWHILE_PREFIX = 200
_CALLS_REMEMBERED = 256
_TEXTS_REMEMBERED = 8
_LISTS_FOLLOWED = 64
# Requests refer to earlier ones, so a short record can stand for more than the memory holds.
_MOST_ITEMS, _MOST_REPEATED_TEXT = 2**20, 2**29
_MOST_ITEMS_IN_ALL, _MOST_REPEATED_TEXT_IN_ALL = 5 * 10**7, 2**31
_MAX_STREAM_SIZE = 2**29

_Place = tuple[int, str, int]
"""A call, a field and a position."""


class Packer:
    """Packs the requests of one try, replacing what earlier ones held with references to them."""

    def __init__(self, masker: Masker | None = None) -> None:
        self._masker = masker or Masker()
        self.size = 0
        """Roughly how many bytes of packed requests it has returned."""
        self._latest: dict[bytes, _Place] = {}
        self._hashes: dict[tuple[int, str], list[bytes]] = {}
        self._recent: dict[str, deque[tuple[int, list[bytes]]]] = {}
        """By field, the last calls' texts: an agent may take turns between several conversations."""

    def pack(self, call: int, body: Json) -> Json:
        packed: Json = {}
        for field, value in body.items():
            items = value if isinstance(value, list) else [value]
            texts = [json_bytes(item) for item in items]
            if sum(map(len, texts)) <= _SHORT:
                packed[field] = {"value": value}
                self.size += len(field) + _SHORT
            else:
                packed[field] = {"list" if isinstance(value, list) else "one": self._steps(call, field, items, texts)}
        if len(self._recent) > _CALLS_REMEMBERED:  # fields without end would fill the memory
            self._recent.clear()
        while len(self._hashes) > _CALLS_REMEMBERED:
            del self._hashes[next(iter(self._hashes))]
        return packed

    def _steps(self, call: int, field: str, items: list[Any], texts: list[bytes]) -> list[Json]:
        hashes = [hashlib.sha256(text).digest() for text in texts]
        recent = self._recent.setdefault(field, deque(maxlen=_TEXTS_REMEMBERED))
        steps: list[Json] = []
        position = 0
        while position < len(items):
            text, opening = texts[position], texts[position][:_WORTHWHILE_PREFIX]
            alike = [
                (at, old[position]) for at, old in recent if position < len(old) and old[position].startswith(opening)
            ]
            if latest := self._latest.get(hashes[position]):
                # The same place in a recent call is tried too, since an item such as "go on" occurs in many.
                places = [latest, *[(at, field, position) for at, old in alike if old == text][:1]]
                count, (other, other_field, start) = max(
                    (self._run(place, hashes, position), place) for place in places
                )
                steps.append({"call": other, "field": other_field, "start": start, "count": count})
                position += count
                continue
            step = self._continuation(field, position, items[position], alike) if alike else None
            steps.append(step or {"new": items[position]})
            self.size += len(step["rest"] if step else text)
            position += 1
        self.size += len(field) + _SHORT * len(steps)
        self._latest.update((digest, (call, field, at)) for at, digest in enumerate(hashes))
        self._hashes[call, field] = hashes
        recent.appendleft((call, texts))
        return steps

    def _continuation(self, field: str, position: int, item: object, alike: list[tuple[int, bytes]]) -> Json | None:
        """Returns the step that writes an item as the end of the earlier one that is most like it, if that pays."""
        text, fast_text = _encode(item), json_bytes(item)
        other, closest = max(alike, key=lambda each: (shared_length(fast_text, each[1]), each[0]))
        old = _encode(json.loads(closest))
        shared, both = shared_length(text, old), f"{old}\n{text}"
        # Masking would change the text whose characters `prefix` counts.
        if shared < _WORTHWHILE_PREFIX or self._masker.mask_text(both) is not both:
            return None
        return {"call": other, "field": field, "start": position, "prefix": shared, "rest": text[shared:]}

    def _run(self, place: _Place, hashes: list[bytes], position: int) -> int:
        """Counts the items that agree from these two places on. The first is known to agree."""
        earlier = self._hashes.get(place[:2], [])
        count = 1
        most = min(len(earlier) - place[2], len(hashes) - position)
        while count < most and earlier[place[2] + count] == hashes[position + count]:
            count += 1
        return count


def shared_length(first: AnyStr, second: AnyStr) -> int:
    """Returns the length of the common prefix. It bisects, since slices compare far faster than characters."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def pack_stream(stream: bytes) -> str:
    """Compresses a streamed reply, which is some thirty times the size of its text."""
    return base64.b64encode(zlib.compress(stream, 3)).decode()


def unpack_stream(packed: str) -> bytes:
    """Restores a streamed reply. Raises ValueError if it is damaged, or longer than the gateway allows."""
    try:
        stream = (unpacker := zlib.decompressobj()).decompress(base64.b64decode(packed), _MAX_STREAM_SIZE)
    except zlib.error as error:
        raise ValueError(error) from None
    if not unpacker.eof:
        raise ValueError("a stream is cut short, or too long")
    return stream


class Call(Model):
    """One model call, as the host recorded it."""

    number: int
    """Its number in its try, from 1."""
    api: Api
    """The API that the agent used."""
    model: str
    """The model that the request went to."""
    asked_for: str | None = None
    """The model that the agent's request named."""
    rerouted: bool = False
    """Whether the run does not have the model that was named, so that another answered."""
    request: Json
    """The request's body, as it went to the provider or the translator."""
    reply: Json | None = None
    """The whole reply, even if it was streamed."""
    stream: bytes | None = None
    """The server-sent events of a streamed reply, as they arrived."""
    status: int | None = None
    """The provider's HTTP status. None if the run was killed before the reply."""
    error: str | None = None
    """What went wrong, if anything did."""
    refusal: str | None = None
    """The provider's reason, if the model or a filter refused."""
    tokens: Tokens
    """The tokens that were charged."""
    cost: float | None
    """The cost in dollars. None if the model's price is not known."""
    estimated: bool = True
    """Whether the tokens were estimated from sizes, because the provider gave no count."""
    excused: bool = False
    """Whether it failed through no fault of the agent's, and so counts neither as a step nor against its budget."""
    seconds: float | None = None
    """How long the call took."""


CallEvent = ModelRequestEvent | ModelReplyEvent


def call_events(entries: Iterable[LogEntry]) -> Iterator[CallEvent]:
    """Yields the model requests and replies among a log's entries. Raises ValueError at one that is damaged."""
    for entry in entries:
        if entry.kind in (ModelRequestEvent.kind, ModelReplyEvent.kind) and not entry.is_valid:
            raise ValueError(f"line {entry.line} is damaged")
        if isinstance(entry.event, CallEvent):
            yield entry.event


def unpack_calls(events: Iterable[CallEvent]) -> Iterator[Call]:
    """Returns the calls of one try, with their whole requests, in the order in which they were made."""
    fields: dict[tuple[int, str], list[Any]] = {}
    calls: dict[int, Json] = {}
    for event in _bounded(events):
        if isinstance(event, ModelRequestEvent):
            request = {name: _unpack(event.call, name, stored, fields) for name, stored in event.request.items()}
            calls[event.call] = {**vars(event), "number": event.call, "request": request}
        else:
            stream = unpack_stream(event.stream) if event.stream else None
            calls[event.call] |= {**vars(event), "stream": stream}
            if event.vectors:
                calls[event.call]["reply"] = json.loads(unpack_stream(event.vectors))
    return map(Call.model_validate, calls.values())


def _bounded(events: Iterable[CallEvent]) -> Iterator[CallEvent]:
    items = text = 0
    for event in events:
        for stored in event.request.values() if isinstance(event, ModelRequestEvent) else ():
            for step in (*stored.get("list", ()), *stored.get("one", ())):
                count, prefix = _extent(step)
                items, text = items + count, text + prefix
        if items > _MOST_ITEMS_IN_ALL or text > _MOST_REPEATED_TEXT_IN_ALL:
            raise ProctorError("The attempt's requests unpack to more than can be held in memory.")
        yield event


def _extent(step: Json) -> tuple[int, int]:
    """Returns how many items, and how many characters, a step takes from an earlier request."""
    count, prefix = step.get("count", 0), step.get("prefix", 0)
    if min(count, prefix, step.get("start", 0)) < 0:
        raise ValueError("a place is negative")
    return count, prefix


def _unpack(call: int, field: str, stored: Json, fields: dict[tuple[int, str], list[Any]]) -> object:
    ((shape, steps),) = stored.items()
    if shape == "value":
        return steps
    items = fields[call, field] = []
    for step in steps:
        if "new" in step:
            items.append(step["new"])
        elif "count" in step:
            items += fields[step["call"], step["field"]][step["start"] : step["start"] + step["count"]]
        else:
            items.append(_continued(fields[step["call"], step["field"]][step["start"]], step))
    return items if shape == "list" else items[0]


def _continued(earlier: object, step: Json) -> object:
    return json.loads(_encode(earlier)[: step["prefix"]] + step["rest"])


class NewItems:
    """Follows one try's requests in bounded memory, for a reader who wants only what is new in each."""

    def __init__(self) -> None:
        self._fields: dict[tuple[int, str], list[Any]] = {}
        """The items of the latest requests. An item that only an older call had is None."""

    def of(self, call: int, field: str, stored: Json | None) -> list[tuple[Any, Any]]:
        """Returns each new item of a request's field, with the earlier item that it starts like, or None."""
        if not stored:
            return []
        ((shape, steps),) = stored.items()
        if shape == "value":
            return [(item, None) for item in (steps if isinstance(steps, list) else [steps])]
        items: list[Any] = []
        new: list[tuple[Any, Any]] = []
        if sum(_extent(step)[1] for step in steps) > _MOST_REPEATED_TEXT:
            raise ValueError("it unpacks to more than a request can hold")
        for step in steps:
            if "new" in step:
                new.append((step["new"], None))
            else:
                known = self._fields.get((step["call"], step["field"]), [])
                count = min(step["count"], max(0, _MOST_ITEMS - len(items))) if "count" in step else 1
                earlier = known[step["start"] : step["start"] + count]
                if "count" in step:
                    items += earlier or [None] * count
                    continue
                # Without its start, the rest is still better read than lost.
                new.append((_continued(earlier[0], step), earlier[0]) if any(earlier) else (step["rest"], None))
            items.append(new[-1][0] if "new" in step or new[-1][1] else None)
        self._fields[call, field] = items
        if len(self._fields) > _LISTS_FOLLOWED:
            del self._fields[next(iter(self._fields))]
        return new
