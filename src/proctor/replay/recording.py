"""What the last try of a stored attempt was told, read from a record that anyone may have written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.records.calls import Call, unpack_calls, unpack_stream
from proctor.records.events import EVENTS, read_events
from proctor.records.messages import ODD_SHAPE
from proctor.records.result import Attempt
from proctor.records.tokens import Json

_MAX_LOG_SIZE = 2**30


@dataclass(frozen=True)
class RecordedCall:
    call: Call
    packed_stream: str | None
    steps: int
    answered: float | None
    """Seconds into the try. None if it ended first."""

    def stream(self) -> bytes | None:
        """Raises ConnectionError if it is damaged."""
        if not self.packed_stream:
            return None
        try:
            return unpack_stream(self.packed_stream)
        except ValueError:
            raise ConnectionError("its record is damaged") from None


@dataclass
class Recording:
    calls: list[RecordedCall] = field(default_factory=list)
    research: dict[tuple[str, int], Json] = field(default_factory=dict)
    """By tool and number."""
    files: dict[str, str] = field(default_factory=dict)
    """The hashes of those that were collected, by path."""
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
    replies: dict[int, tuple[str | None, int, float | None]] = {}
    try:
        for call in unpack_calls(_calls_among(log, recording, replies)):
            recording.calls.append(RecordedCall(call, *replies.get(call.number, (None, 0, None))))
    except ODD_SHAPE:
        raise ProctorError(f"Its {EVENTS} is damaged. Restore it from a copy.") from None
    if not recording.charges_tools:  # then a try also began with all that its earlier ones had spent
        recording.earlier_cost = max(0, (attempt.cost or 0) - sum(each.call.cost or 0 for each in recording.calls))
    return recording


def is_plain_file(path: Path) -> bool:
    """`path` lies in a run, whose own path has no link in it."""
    return path.is_file() and path.resolve() == path


def _calls_among(
    log: Path, recording: Recording, replies: dict[int, tuple[str | None, int, float | None]]
) -> Iterator[Json]:
    """Notes the other events on the way. Streams stay packed until they are played."""
    began: datetime | None = None
    is_whole = False
    for event in read_events(log):
        time = datetime.fromisoformat(event["time"])
        began = began or time
        match event["event"]:
            case "started":
                recording.continued = bool(event.get("continued"))
            case "model_request":
                yield event
            case "model_reply":
                answered = None if event["status"] == 499 else (time - began).total_seconds()
                replies[event["call"]] = str(event.get("stream") or ""), int(event["steps"]), answered
                yield {**event, "stream": None}
            case "research":
                recording.research[event["tool"], event["call"]] = event
            case "network_request":
                recording.used_network = True
            case "ended" if "earlier_charge" in event:
                recording.earlier_cost, recording.charges_tools = max(0.0, float(event["earlier_charge"])), True
            case "collected":
                recording.files = {str(path): str(digest) for path, digest in event["files"].items()}
                is_whole = True
    if not is_whole:
        raise ValueError("it was cut short")
