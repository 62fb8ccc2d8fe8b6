"""Reading what the last try of a stored attempt was told. The record is untrusted."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.records.calls import Call, call_events, unpack_calls, unpack_stream
from proctor.records.event_types import (
    CollectedEvent,
    EndedEvent,
    ModelRefusedEvent,
    ModelReplyEvent,
    NetworkRequestEvent,
    ResearchEvent,
    StartedEvent,
)
from proctor.records.events import EVENTS, LogEntry, read_entries
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.result import Attempt

_MAX_LOG_SIZE = 2**30


@dataclass(frozen=True)
class RecordedCall:
    call: Call
    packed_stream: str | None
    steps: int
    answered: float | None
    """When the reply came, in seconds into the try. None if the try ended first."""
    packed_vectors: str | None = None

    @property
    def lacks_vectors(self) -> bool:
        """Whether it was answered with embeddings for which the record had no room."""
        call = self.call
        embeds = call.api == "embeddings" or (
            call.api == "gemini" and bool({"content", "requests"} & set(call.request))
        )
        return embeds and call.status == 200 and not (call.error or self.packed_vectors)

    def stream(self) -> bytes | None:
        """Returns the streamed reply, if there was one. Raises ConnectionError if it is damaged."""
        return _unpacked(self.packed_stream) if self.packed_stream else None

    def body(self) -> bytes:
        """Returns a reply that was not streamed. Raises ConnectionError if it is damaged or was not kept."""
        call = self.call
        if self.packed_vectors:
            return _unpacked(self.packed_vectors)
        if self.lacks_vectors:
            raise ConnectionError("its vectors were not recorded")
        return (call.error or "" if call.reply is None else json.dumps(call.reply)).encode(errors="replace")


def _unpacked(packed: str) -> bytes:
    try:
        return unpack_stream(packed)
    except ValueError:
        raise ConnectionError("its record is damaged") from None


_Replies = dict[int, tuple[str | None, int, float | None, str | None]]
"""By call, the fields of a RecordedCall after the first."""


@dataclass
class Recording:
    calls: list[RecordedCall] = field(default_factory=list)
    research: dict[tuple[str, int], ResearchEvent] = field(default_factory=dict)
    """The calls of research tools, by tool and number."""
    files: dict[str, str] = field(default_factory=dict)
    """The hashes of the collected files, by path."""
    not_offered: dict[str, str] = field(default_factory=dict)
    """What the gateway answered to each method and path that it did not have."""
    continued: bool = False
    used_network: bool = False
    earlier_cost: float = 0.0
    """What the tries before it had taken of its budget."""
    charges_tools: bool = False
    """Whether searches came out of that budget. In runs of the first release they did not."""


def read_recording(attempt: Attempt) -> Recording:
    log = attempt.path / EVENTS
    if not is_plain_file(log):
        raise ProctorError(f"Its {EVENTS} is missing, or not a plain file. Restore it from a copy.")
    if log.stat().st_size > _MAX_LOG_SIZE:
        raise ProctorError(f"Its {EVENTS} is over 1 GB, which is more than a replay holds in memory.")
    recording = Recording()
    replies: _Replies = {}
    try:
        for call in unpack_calls(call_events(_noting(log, recording, replies))):
            recording.calls.append(RecordedCall(call, *replies.get(call.number, (None, 0, None))))
    except SHAPE_ERRORS:
        raise ProctorError(f"Its {EVENTS} is damaged. Restore it from a copy.") from None
    if not recording.charges_tools:  # then a try also began with all that its earlier ones had spent
        recording.earlier_cost = max(0, (attempt.cost or 0) - sum(each.call.cost or 0 for each in recording.calls))
    return recording


def is_plain_file(path: Path) -> bool:
    """Whether a path is a plain file with no link on the way. The run's own path must be resolved already."""
    return path.is_file() and path.resolve() == path


def _noting(log: Path, recording: Recording, replies: _Replies) -> Iterator[LogEntry]:
    """Yields the log's entries, and fills in `recording` and `replies`. Streams stay packed until they are played."""
    began = None
    is_whole = False
    for entry in read_entries(log):
        if not entry.is_valid:
            raise ValueError(f"line {entry.line} is damaged")
        event, began = entry.event, began or entry.time
        match event:
            case StartedEvent():
                recording.continued = event.continued
            case ModelReplyEvent():
                answered = None if event.status == 499 else (entry.time - began).total_seconds()
                replies[event.call] = event.stream, event.steps, answered, event.vectors
                entry.event = replace(event, stream=None, vectors=None)
            case ModelRefusedEvent(status=404):
                recording.not_offered[event.reason.partition(" is not offered")[0]] = event.reason
            case ResearchEvent():
                recording.research[event.tool, event.call] = event
            case NetworkRequestEvent():
                recording.used_network = True
            case EndedEvent() if event.earlier_charge is not None:
                recording.earlier_cost, recording.charges_tools = event.earlier_charge, True
            case CollectedEvent():
                recording.files, is_whole = event.files, True
        yield entry
    if not is_whole:
        raise ValueError("it was cut short")
