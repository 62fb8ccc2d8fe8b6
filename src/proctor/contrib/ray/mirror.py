"""Copying an attempt's folder from the node to the driver as it grows, so that little is lost with a node."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.contrib.ray.connection import DriverConnection
from proctor.contrib.ray.transfer import PIECE_SIZE, Chunk
from proctor.core.files import files_in
from proctor.core.threads import repeating
from proctor.records.event_types import CollectedEvent, GradedEvent, SnapshotEvent
from proctor.records.events import EVENTS, MAX_LOG_SIZE, LogReader
from proctor.records.layout import CONSOLE_LOG

_EVERY = 0.2
_NAMING_FILES = (SnapshotEvent.kind, CollectedEvent.kind, GradedEvent.kind)


class Mirror:
    """Wherever it is cut off, the copy is one that a killed local run could have left.

    Events go as whole lines, and a file goes before the event that names it. Files only ever grow.
    """

    def __init__(self, folder: Path, link: DriverConnection) -> None:
        """Starts from what the folder holds now, which the driver has already."""
        self._folder, self._link = folder, link
        self._sent = {file.relative_to(folder).as_posix(): file.stat().st_size for file in files_in(folder)}
        self._reader = LogReader(MAX_LOG_SIZE, offset=self._sent.get(EVENTS, 0))
        self._piece: list[Chunk] = []
        self._size = 0

    @contextmanager
    def following(self) -> Iterator[None]:
        """Sends new data until the block is left. The driver then has everything but the result."""
        with repeating(self._catch_up, _EVERY, "mirror"):
            yield
        self._catch_up()

    def _catch_up(self) -> None:
        if (self._folder / EVENTS).exists():
            with (self._folder / EVENTS).open("rb") as log:
                for line in self._reader.lines(log, may_grow=True):
                    event = line.entry.event if line.kind in _NAMING_FILES and line.entry else None
                    if isinstance(event, SnapshotEvent):
                        self._send_file(event.path)
                    elif isinstance(event, CollectedEvent | GradedEvent):
                        for path in event.files:
                            self._send_file(path)
                    self._add(EVENTS, stat.S_IFREG | 0o644, line.data + b"\n")
            self._send_file(CONSOLE_LOG)
        self._flush()

    def _send_file(self, path: str) -> None:
        if not (self._folder / path).exists():
            return
        with (self._folder / path).open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            if path not in self._sent:
                self._add(path, mode, b"")
            file.seek(self._sent[path])
            while block := file.read(PIECE_SIZE):
                self._add(path, mode, block)

    def _add(self, path: str, mode: int, data: bytes) -> None:
        self._piece.append(Chunk(path, mode, 0, data))
        self._sent[path] = self._sent.get(path, 0) + len(data)
        self._size += len(data)
        if self._size >= PIECE_SIZE:
            self._flush()

    def _flush(self) -> None:
        if self._piece:
            self._link.ask("append", self._piece).result()
            self._piece, self._size = [], 0


def append(piece: list[Chunk], folder: Path) -> None:
    """Adds what a `Mirror` sent to the driver's copy of the folder."""
    for chunk in piece:
        (path := folder / chunk.path).parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(chunk.data)
        if chunk.mode & stat.S_IXUSR:
            path.chmod(0o755)
