"""An attempt's events as the rows of a transcript. A log that grows is read on from where it was left."""

import errno
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO

from proctor.records.events import EVENTS, MAX_LOG_SIZE
from proctor.records.messages import ODD_SHAPE
from proctor.records.tokens import Json
from proctor.records.turns import TurnReader
from proctor.records.usage import try_folders
from proctor.viewer.files import open_inside
from proctor.viewer.library import Placed

MOST_CHARACTERS = 50_000
"""Of one row. The middle of a longer text is left out."""

_MOST_IN_ALL = 2**26
_ROW_COSTS = 200
_LONGEST_LINE = 2**26
_BATCH_ROWS, _BATCH_CHARACTERS = 500, 2**19
_NO_NEWS = ("alive", "collected", "graded", "model_request", "commanded", "observed", "interacted")
_BOOKKEEPING = ("schema", "event", "time", "previous", "sha256", "starter", "enforcement", "reply", "stream", "tokens")

Row = dict[str, Any]


class TranscriptView:
    def __init__(self, placed: Placed, hide: Callable[[str], str], hide_more: Callable[[str], str]) -> None:
        """`hide` is for every text, and `hide_more` also for the harness's own."""
        self._run, self._prefix, self._folder = placed.run.path, placed.inside(""), placed.attempt.path
        self._hide, self._hide_more = hide, hide_more
        self._begin([])

    def batch(self, start: int, *, is_growing: bool) -> Json:
        """The rows from `start`, as many as a page can take in without a pause."""
        self._read_on(is_growing)
        end, size = start, 0
        while end < min(len(self._rows), start + _BATCH_ROWS) and size < _BATCH_CHARACTERS:
            end, size = end + 1, size + len(self._rows[end]["text"])
        return {"rows": self._rows[start:end], "next": end, "total": len(self._rows), "tries": len(self._logs)}

    def _begin(self, logs: list[str]) -> None:
        self._logs = logs
        self._rows: list[Row] = []
        self._log = self._offset = self._line = self._size = 0
        self._reader: TurnReader | None = None
        self._began: datetime | None = None

    def _read_on(self, is_growing: bool) -> None:
        logs = [(folder / EVENTS).relative_to(self._folder).as_posix() for folder in try_folders(self._folder)]
        if logs != self._logs:  # a new try has moved the last one's log
            self._begin(logs)
        while self._log < len(logs):
            name, is_last = logs[self._log], self._log == len(logs) - 1
            try:
                with open_inside(self._run, self._prefix + name) as file:
                    self._read(name, file, may_grow=is_growing and is_last)
                if is_last:
                    return
            except OSError as error:
                self._add(name, {"role": "damage", "text": f"{name} cannot be read. {error.strerror}."})
            self._log, self._offset, self._line, self._reader = self._log + 1, 0, 0, None

    def _read(self, name: str, file: BinaryIO, *, may_grow: bool) -> None:
        self._reader = reader = self._reader or TurnReader(name)
        if (size := os.fstat(file.fileno()).st_size) > MAX_LOG_SIZE:
            raise OSError(errno.EFBIG, "It is larger than any run writes")
        file.seek(min(self._offset, size))
        while self._size <= _MOST_IN_ALL and (line := file.readline(_LONGEST_LINE)):
            end = line
            while len(end) == _LONGEST_LINE and not end.endswith(b"\n"):
                end = file.readline(_LONGEST_LINE)
            if may_grow and not end.endswith(b"\n"):  # half written
                return
            self._offset, self._line = file.tell(), self._line + 1
            try:
                rows = list(self._rows_of(reader, json.loads(line)))
            except ODD_SHAPE:
                rows = [{"role": "damage", "text": f"Line {self._line:,} of {name} is damaged, or too long to show."}]
            for row in rows:
                self._add(name, row)
            if self._size > _MOST_IN_ALL:
                self._add(name, {"role": "damage", "text": f"The rest is too long to show. It is in {name}."})

    def _rows_of(self, reader: TurnReader, event: Json) -> Iterator[Row]:
        kind, time = event["event"], datetime.fromisoformat(event["time"])
        self._began = self._began or time
        rows: list[Row] = [
            {"role": turn.role, "text": turn.text, "tool": turn.tool and str(turn.tool)[:80]}
            for turn in reader.turns(self._line, event)
        ]
        if kind not in _NO_NEWS and (not rows or event.get("error")):
            facts = (f"{key}: {value}" for key, value in event.items() if key not in _BOOKKEEPING and _says(value))
            rows.append({"role": "event", "tool": str(kind)[:80], "text": self._hide_more(" · ".join(facts))})
        if kind == "model_reply":
            with suppress(*ODD_SHAPE):
                tokens = [int(event["tokens"][each]) for each in ("input", "output")]
                cost = None if event["cost"] is None else f"${event['cost']:.4f}"
                rows[0]["charge"] = {"call": int(event["call"]), "tokens": tokens, "cost": cost}
        return (row | {"seconds": round((time - self._began).total_seconds())} for row in rows)

    def _add(self, file: str, row: Row) -> None:
        text = self._hide(str(row["text"]))
        if (over := len(text) - MOST_CHARACTERS) > 0:
            half = MOST_CHARACTERS // 2
            text = f"{text[:half]}\n[{over:,} characters are left out here]\n{text[-half:]}"
        self._size += len(text) + _ROW_COSTS
        self._rows.append(row | {"text": text, "file": file, "line": self._line})


def _says(value: object) -> bool:
    return value not in (None, "", [], {})
