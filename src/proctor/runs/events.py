"""events.jsonl: what happened in one try, each line holding the hash of the one before."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from proctor.base.records import SCHEMA

EVENTS = "events.jsonl"


class EventLog:
    def __init__(self, path: Path, previous: str) -> None:
        """The first line's `previous` is the plan's hash, which ties the try to its run."""
        self.head = previous
        self._file = path.open("xb", buffering=0)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock, self._file:
            os.fsync(self._file.fileno())

    def add(self, kind: str, **facts: object) -> None:
        with self._lock:
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            line = json.dumps({"schema": SCHEMA, "event": kind, "time": time, **facts, "previous": self.head})
            data = memoryview(line.encode() + b"\n")
            while data:
                data = data[self._file.write(data) :]
            self.head = hashlib.sha256(line.encode()).hexdigest()


def read_events(path: Path) -> Iterator[dict[str, Any]]:
    """The events up to the first line that a crash cut short."""
    with path.open("rb") as file:
        for line in file:
            try:
                event = json.loads(line)
            except ValueError:
                return
            if not isinstance(event, dict) or not {"event", "time"} <= event.keys():
                return
            yield event
