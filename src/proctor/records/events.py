"""Writing and reading events.jsonl, the log of one try. Each line holds the hash of the line before it."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from pydantic_core import from_json

from proctor.core.errors import ProctorError
from proctor.core.masking import Masker
from proctor.core.read_limits import open_plain
from proctor.core.schemas import json_bytes
from proctor.records.event_types import CollectedEvent, EndedEvent, Event, FaultEvent, StartedEvent, parse_event
from proctor.records.tokens import Json

EVENTS = "events.jsonl"
EVENTS_SCHEMA = 1
MAX_LOG_SIZE = 2**33
"""The largest log that is read, in bytes: four times what the gateway records of one try."""
MAX_LINE = 2**29
"""The longest line that is parsed, in bytes: twice the largest reply that the gateway accepts."""

_BLOCK = 2**20
_ENVELOPE = ("schema", "event", "time", "previous")
_KIND = re.compile(rb'\{"schema":\d+,"event":"(\w+)"')
_PREVIOUS = re.compile(rb',"previous":"([0-9a-f]{64})"\}\Z')
_TAIL = 80


class EventLog:
    """Appends events to a log, with secrets masked. It may be used from several threads."""

    def __init__(self, path: Path, previous: str, masker: Masker | None = None) -> None:
        """Opens a log, or continues one. `previous` is the plan's hash, which ties the first line to its run."""
        self.head = previous
        """The hash of the last line."""
        self._masker = masker or Masker()
        self._file = path.open("ab", buffering=0)
        with path.open("rb") as earlier:
            for line in LogReader(max_line=0).lines(earlier):
                self.head = line.digest
                if not line.is_complete:  # a crash cut it short; it stays, and the chain goes through it
                    self._file.write(b"\n")
                    break
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock, self._file:
            os.fsync(self._file.fileno())

    def add(self, event: Event) -> None:
        facts = event.stored_fields()
        with self._lock:
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            stored = {"schema": EVENTS_SCHEMA, "event": event.kind, "time": time, **facts, "previous": self.head}
            line = self._masker.mask_json(json_bytes(stored))
            data = memoryview(line + b"\n")
            size = os.fstat(self._file.fileno()).st_size
            try:
                while data:
                    data = data[self._file.write(data) :]
            except OSError:
                with suppress(OSError):  # on a full disk; the next event must not be joined to half of this one
                    self._file.truncate(size)
                raise
            self.head = hashlib.sha256(line).hexdigest()


@dataclass(slots=True)
class LogEntry:
    """An event, as it was read from a log."""

    line: int
    """Its line number, from 1."""
    kind: str
    time: datetime
    event: Event
    fields: Json
    """The whole line as it was stored, unchecked. It has the content of an unknown event."""
    is_valid: bool
    """False if a field is missing or has the wrong type. `event` then holds what could be read."""

    def details(self) -> Json:
        """Returns the stored fields without those that every event has, for display."""
        return {name: value for name, value in self.fields.items() if name not in _ENVELOPE}


@dataclass
class LogLine:
    """One line of a log, whatever it holds. It is parsed only when `entry` is first used."""

    number: int
    data: bytes
    """Without the newline. Of a line that is too long, only the start and the end."""
    size: int
    digest: str
    expected: str | None
    """The hash of the line before it. None for the first line."""
    is_complete: bool
    """Whether it ends with a newline. A crash, or a write under way, can leave the last line without one."""
    is_too_long: bool

    @cached_property
    def entry(self) -> LogEntry | None:
        """Its event, or None if the line is too long or is not an event."""
        if self.is_too_long:
            return None
        try:
            fields = _parse_json(self.data)
            kind, time = fields["event"], datetime.fromisoformat(fields["time"]).astimezone(UTC)
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
            return None
        if not isinstance(kind, str):
            return None
        event, is_valid = parse_event(kind, fields)
        return LogEntry(self.number, kind, time, event, fields, is_valid)

    @property
    def is_damaged(self) -> bool:
        """Whether it is not a valid event, and is not merely a last line that a crash cut short."""
        return not self.entry.is_valid if self.entry else self.is_complete

    @property
    def kind(self) -> str | None:
        """The kind of event, found without parsing. None unless the line starts as `EventLog` starts one."""
        match = _KIND.match(self.data)
        return match[1].decode() if match else None

    @property
    def previous(self) -> str | None:
        """The line's `previous` field, found without parsing. None unless the line ends as `EventLog` ends one."""
        match = _PREVIOUS.search(self.data[-_TAIL:])
        return match[1].decode() if match else None

    @property
    def is_chained(self) -> bool:
        """Whether it names the hash of the line before it. The first line names a plan's, which is not checked."""
        return self.expected in (None, self.previous)


class LogReader:
    """Reads one log in bounded memory. It keeps its place, so that it can read on when the log has grown."""

    def __init__(
        self, max_line: int = MAX_LINE, on_bytes: Callable[[bytes], None] | None = None, offset: int = 0
    ) -> None:
        """A line of over `max_line` bytes is hashed, but not kept. `on_bytes` is called with every byte, in order."""
        self._max_line, self._on_bytes = max_line, on_bytes
        self._offset, self._number = offset, 0
        self._digest: str | None = None

    def lines(self, file: IO[bytes], *, may_grow: bool = False) -> Iterator[LogLine]:
        """Yields the lines not yet read. If the log `may_grow`, a half-written last line is left for the next call."""
        file.seek(self._offset)
        while line := self._read_line(file):
            if may_grow and not line.is_complete:
                return
            self._offset += line.size + line.is_complete
            self._number, self._digest = line.number, line.digest
            yield line

    def _read_line(self, file: IO[bytes]) -> LogLine | None:
        digest = hashlib.sha256()
        blocks: list[bytes] = []
        size, is_complete = 0, False
        while not is_complete and (block := file.readline(_BLOCK)):
            if self._on_bytes:
                self._on_bytes(block)
            is_complete, block = block.endswith(b"\n"), block.removesuffix(b"\n")
            digest.update(block)
            size += len(block)
            blocks.append(block)
            if size > self._max_line:
                del blocks[1:-2]  # keeps the last two, since the very last may be too short to hold `previous`
        if not blocks:
            return None
        number, data = self._number + 1, b"".join(blocks)
        return LogLine(number, data, size, digest.hexdigest(), self._digest, is_complete, size > self._max_line)


def _parse_json(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:  # the slower parser also takes half a surrogate pair, and deeper nesting
        return json.loads(data)


def read_lines(path: Path, max_line: int = MAX_LINE) -> Iterator[LogLine]:
    """Yields every line of a log. Raises OSError unless it is a plain file within `MAX_LOG_SIZE`."""
    with open_plain(path, MAX_LOG_SIZE) as file:
        yield from LogReader(max_line).lines(file)


def read_entries(path: Path) -> Iterator[LogEntry]:
    """Yields the events of a log, and skips the lines that hold none."""
    return (line.entry for line in read_lines(path) if line.entry)


@dataclass
class Milestones:
    """The last event of each kind that marks a step of a try. It is None if the try has not got there."""

    started: StartedEvent | None = None
    ended: EndedEvent | None = None
    collected: CollectedEvent | None = None
    fault: FaultEvent | None = None


def read_milestones(path: Path) -> Milestones:
    """Reads how far a try has got, if it has a log. Raises ProctorError if an event that grading needs is damaged."""
    entries = read_entries(path) if path.exists() else ()
    last = {entry.kind: entry for entry in entries if entry.kind in Milestones.__annotations__}
    for kind, name in (("ended", "ended"), ("collected", "files")):
        if kind in last and not last[kind].is_valid:
            problem = "has an invalid field" if name in last[kind].fields else f"lacks `{name}`"
            raise ProctorError(f"{path} is damaged: its `{kind}` event {problem}. Restore it from a copy.")
    events: dict[str, Any] = {kind: entry.event for kind, entry in last.items() if entry.event.kind == kind}
    return Milestones(**events)
