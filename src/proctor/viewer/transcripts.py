"""An attempt's events as the rows of a transcript. Of a log that grows, only the new lines are read."""

import errno
import os
from collections.abc import Callable
from datetime import datetime
from typing import Any, BinaryIO

from proctor.records.event_types import ModelReplyEvent, UnknownEvent
from proctor.records.events import EVENTS, MAX_LOG_SIZE, LogEntry, LogReader
from proctor.records.tokens import Json
from proctor.records.turns import TurnReader
from proctor.records.usage import try_folders
from proctor.viewer.files import open_inside
from proctor.viewer.run_index import AttemptEntry

MOST_CHARACTERS = 50_000
"""The most characters in one row. The middle of a longer text is left out."""

_MAX_TOTAL = 2**26
_ROW_OVERHEAD = 200
_MAX_LINE = 2**26
_BATCH_ROWS, _BATCH_CHARACTERS = 500, 2**19
_KINDS_WITHOUT_ROW = ("alive", "collected", "graded", "model_request", "commanded", "observed", "interacted")
_HIDDEN_FIELDS = ("sha256", "starter", "enforcement", "reply", "stream", "vectors", "original", "tokens")

Row = dict[str, Any]


class TranscriptView:
    def __init__(self, placed: AttemptEntry, hide: Callable[[str], str], hide_more: Callable[[str], str]) -> None:
        """`hide` removes private paths from every text, and `hide_more` is also applied to the host's own messages."""
        self._run, self._prefix, self._folder = placed.run.path, placed.inside(""), placed.attempt.path
        self._hide, self._hide_more = hide, hide_more
        self._begin([])

    def batch(self, start: int, *, is_growing: bool) -> Json:
        """Returns the rows from `start`, as many as a page can take in without a pause."""
        self._read_on(is_growing)
        end, size = start, 0
        while end < min(len(self._rows), start + _BATCH_ROWS) and size < _BATCH_CHARACTERS:
            end, size = end + 1, size + len(self._rows[end]["text"])
        return {"rows": self._rows[start:end], "next": end, "total": len(self._rows), "tries": len(self._logs)}

    def _begin(self, logs: list[str]) -> None:
        self._logs = logs
        self._rows: list[Row] = []
        self._size = 0
        self._began: datetime | None = None
        self._unread = [(name, LogReader(_MAX_LINE), TurnReader(name)) for name in logs]
        self._line = 0

    def _read_on(self, is_growing: bool) -> None:
        logs = [(folder / EVENTS).relative_to(self._folder).as_posix() for folder in try_folders(self._folder)]
        if logs != self._logs:  # a new try has moved the last one's log
            self._begin(logs)
        while self._unread:
            name, is_last = self._unread[0][0], len(self._unread) == 1
            try:
                with open_inside(self._run, self._prefix + name) as file:
                    self._read(file, *self._unread[0], may_grow=is_growing and is_last)
                if is_last:
                    return
            except OSError as error:
                self._add(name, {"role": "damage", "text": f"{name} cannot be read. {error.strerror}."})
            del self._unread[0]
            self._line = 0

    def _read(self, file: BinaryIO, name: str, reader: LogReader, turns: TurnReader, *, may_grow: bool) -> None:
        if os.fstat(file.fileno()).st_size > MAX_LOG_SIZE:
            raise OSError(errno.EFBIG, "It is larger than any run writes")
        if self._size > _MAX_TOTAL:
            return
        for line in reader.lines(file, may_grow=may_grow):
            self._line, entry = line.number, line.entry
            if entry and (entry.is_valid or not isinstance(entry.event, UnknownEvent)):
                rows = self._rows_of(turns, entry)
            else:
                rows = [{"role": "damage", "text": f"Line {self._line:,} of {name} is damaged, or too long to show."}]
            for row in rows:
                self._add(name, row)
            if self._size > _MAX_TOTAL:
                self._add(name, {"role": "damage", "text": f"The rest is too long to show. It is in {name}."})
                return

    def _rows_of(self, turns: TurnReader, entry: LogEntry) -> list[Row]:
        event = entry.event
        rows: list[Row] = [
            {"role": turn.role, "text": turn.text, "tool": turn.tool and turn.tool[:80]}
            for turn in turns.read(entry.line, event)
        ]
        if entry.kind not in _KINDS_WITHOUT_ROW and (
            not rows or entry.fields.get("error") or entry.fields.get("refusal")
        ):
            rows.append({"role": "event", "tool": entry.kind[:80], "text": self._hide_more(_summary(entry))})
        if isinstance(event, ModelReplyEvent) and event.tokens and entry.is_valid:
            cost = None if event.cost is None else f"${event.cost:.4f}"
            rows[0]["charge"] = {"call": event.call, "tokens": [event.tokens.input, event.tokens.output], "cost": cost}
        self._began = self._began or entry.time
        seconds = round((entry.time - self._began).total_seconds())
        return [row | {"seconds": seconds} for row in rows]

    def _add(self, file: str, row: Row) -> None:
        text = self._hide(str(row["text"]))
        if (over := len(text) - MOST_CHARACTERS) > 0:
            half = MOST_CHARACTERS // 2
            text = f"{text[:half]}\n[{over:,} characters are left out here]\n{text[-half:]}"
        self._size += len(text) + _ROW_OVERHEAD
        self._rows.append(row | {"text": text, "file": file, "line": self._line})


def _summary(entry: LogEntry) -> str:
    shown = {name: value for name, value in entry.details().items() if name not in _HIDDEN_FIELDS}
    try:
        return " · ".join(f"{name}: {value}" for name, value in shown.items() if value not in (None, "", [], {}))
    except RecursionError:
        return "It is nested too deeply to show."
