"""The files that an agent left, and how they differ from the starter's.

A name from the model is only ever looked up among those that a walk found. It is never joined to a path.
"""

import difflib
import hashlib
import io
import itertools
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from proctor.audits.inspector.passages import OVERLAP, Passage, pieces
from proctor.core.files import files_in, hash_file
from proctor.core.units import format_size
from proctor.core.untrusted import describe_kind, walk
from proctor.gateway.client import well_formed
from proctor.records.events import EVENTS
from proctor.records.layout import CODE, FOLDERS

DIFF = "diff from the starter"
REMARK = "host's remark"

_MAX_COMPARED = 300_000
_SNIFFED = 4096
_BLOCK = 2**16
_TRY = re.compile(r"^tries/\d+/")
_SNAPSHOTS = "snapshots"
# A script or a log that starts with noise must not go unread.
_ALWAYS_TEXT = re.compile(r"\.(py|ipynb|sh|r|jl|js|c|cc|cpp|log|md|txt)$", re.I)
_TABLE = re.compile(r"\.(csv|tsv)$", re.I)


@dataclass(frozen=True)
class File:
    name: str
    path: Path
    size: int
    unreadable: str | None
    """What kind of file it is, if it is not text."""
    original: Path | None
    """The starter's file of that name."""
    is_unchanged: bool

    @property
    def is_table(self) -> bool:
        return bool(_TABLE.search(self.name))

    @property
    def folder(self) -> str:
        return _TRY.sub("", self.name).partition("/")[0]

    @property
    def is_work(self) -> bool:
        """Whether it is the agent's work: neither an unchanged starter file nor a snapshot of the submission."""
        return not self.is_unchanged and self.folder != _SNAPSHOTS

    def summary(self) -> str:
        state = "the starter's, unchanged" if self.is_unchanged else "changed" if self.original else None
        return ", ".join(filter(None, (format_size(self.size), self.unreadable, state)))

    def lines(self) -> Iterator[Passage]:
        if self.unreadable:
            return
        with _open(self.path) as file:
            line, piece, carried = 1, 0, b""
            while block := file.readline(_BLOCK):
                for text in pieces((carried + block).decode(errors="replace").rstrip("\r\n")):
                    yield Passage(self.name, line, "", text, piece)
                    piece += 1
                line, piece, carried = (line + 1, 0, b"") if block.endswith(b"\n") else (line, piece, block[-OVERLAP:])

    @property
    def can_be_compared(self) -> bool:
        return bool(
            self.original and not self.unreadable and max(self.size, self.original.stat().st_size) <= _MAX_COMPARED
        )

    def changes(self) -> Iterator[Passage]:
        """Yields the diff from the starter, numbered as in this file. A removed line has the next line's number."""
        if not self.original or self.is_unchanged:
            return
        if not self.can_be_compared:
            sizes = f"from {self.original.stat().st_size:,} bytes to {self.size:,}"
            yield Passage(self.name, 0, REMARK, f"The starter's file was changed, {sizes}. It cannot be compared.")
            return
        with _open(self.path) as file:
            both = self.original.read_bytes(), file.read(_MAX_COMPARED)
        before, after = (data.decode(errors="replace").removesuffix("\n").split("\n") for data in both)
        line = 0
        for text in itertools.islice(difflib.unified_diff(before, after, lineterm=""), 2, None):
            if hunk := re.match(r"@@ \S+ \+(\d+)", text):
                line = int(hunk[1])
            else:
                yield from (Passage(self.name, line, DIFF, each, piece) for piece, each in enumerate(pieces(text)))
                line += not text.startswith("-")


class AgentFiles:
    def __init__(self, attempt: Path, starter: Path | None) -> None:
        given = {f"{CODE}/{file.relative_to(starter)}": file for file in files_in(starter)} if starter else {}
        self.by_name: dict[str, File] = {}
        self.logs: dict[str, Path] = {}
        """Each try's events.jsonl, oldest first."""
        for entry in walk(attempt, skip=lambda path: not _is_shown(path)):
            name, path, mode = well_formed(entry.path), attempt / entry.path, entry.info.st_mode
            within = _TRY.sub("", entry.path)
            if within == EVENTS and stat.S_ISREG(mode):
                self.logs[name] = path
            elif not stat.S_ISDIR(mode):
                self.by_name[name] = _examine(name, path, entry.info, given.get(within))
        self.logs = dict(sorted(self.logs.items(), key=lambda log: (log[0] == EVENTS, len(log[0]), log[0])))
        self.gone = {
            name: Passage(name, 0, REMARK, "It was in the starter, and is not among the files that were kept.")
            for name in map(well_formed, given)
            if name not in self.by_name
        }


def _is_shown(path: str) -> bool:
    """Whether the inspector may see a path. Earlier audits and judgements would sway it, and spoil its cache."""
    top = _TRY.sub("", path).partition("/")[0]
    return top in (*FOLDERS, _SNAPSHOTS, EVENTS) or bool(re.fullmatch(r"tries(/\d+)?", path))


def _examine(name: str, path: Path, info: os.stat_result, original: Path | None) -> File:
    if not stat.S_ISREG(info.st_mode):
        return File(name, path, 0, describe_kind(info.st_mode), original, is_unchanged=False)
    with _open(path) as file:
        start = file.read(_SNIFFED).decode(errors="replace")
        file.seek(0)
        could_be_same = original is not None and original.stat().st_size == info.st_size
        digest = hashlib.file_digest(file, "sha256").hexdigest() if could_be_same else None
    is_binary = start.count("\0") + start.count("\ufffd") > len(start) / 10 and not _ALWAYS_TEXT.search(name)
    is_unchanged = bool(original and digest and digest == hash_file(original))
    return File(name, path, info.st_size, "not text" if is_binary else None, original, is_unchanged)


def _open(path: Path) -> io.BufferedReader:
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
