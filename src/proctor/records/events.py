"""events.jsonl: what happened in one try, each line holding the hash of the one before."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from proctor.core.errors import ProctorError
from proctor.core.masking import Masker
from proctor.core.read_limits import open_plain
from proctor.core.schemas import SCHEMA, json_bytes

EVENTS = "events.jsonl"
MAX_LOG_SIZE = 2**33
"""Four times what the gateway records of one try."""

_MAX_LINE = 2**29
"""Twice the largest reply that the gateway takes."""


class EventLog:
    def __init__(self, path: Path, previous: str, masker: Masker | None = None) -> None:
        """The first line's `previous` is the plan's hash, which ties the try to its run. An existing log goes on."""
        self.head = previous
        self._masker = masker or Masker()
        self._file = path.open("ab", buffering=0)
        line = b"\n"
        with path.open("rb") as earlier:
            for line in earlier:
                self.head = hashlib.sha256(line.removesuffix(b"\n")).hexdigest()
        if not line.endswith(b"\n"):  # a crash cut it short; it stays, and the chain goes through it
            self._file.write(b"\n")
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock, self._file:
            os.fsync(self._file.fileno())

    def add(self, kind: str, **facts: object) -> None:
        with self._lock:
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            line = json_bytes({"schema": SCHEMA, "event": kind, "time": time, **facts, "previous": self.head})
            line = self._masker.mask_json(line)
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


def read_events(path: Path) -> Iterator[dict[str, Any]]:
    """The events, without any line that a crash cut short."""
    return (event for _, event in numbered_events(path))


def numbered_events(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its line, from 1. Raises OSError unless it is a plain file within the limit."""
    with open_plain(path, MAX_LOG_SIZE) as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
            if len(line) == _MAX_LINE:  # no run writes one so long
                while line and not line.endswith(b"\n"):
                    line = file.readline(2**20)
                continue
            try:
                event = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if is_event(event):
                yield number, event


def is_event(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("event"), str) and isinstance(value.get("time"), str)


def last_events(path: Path, *kinds: str) -> dict[str, dict[str, Any]]:
    """The last event of each of these kinds, where there is one. It has the fields that a grading needs."""
    last = {event["event"]: event for event in read_events(path) if event["event"] in kinds} if path.exists() else {}
    for kind, name, wanted in (("ended", "ended", str), ("collected", "files", dict), ("collected", "left_out", dict)):
        if kind in last and not isinstance(last[kind].get(name), wanted):
            raise ProctorError(f"{path} is damaged: its `{kind}` event lacks `{name}`. Restore it from a copy.")
    return last
