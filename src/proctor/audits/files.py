"""The files that an agent left and how they differ from the starter's, for the checks that read them."""

import difflib
import errno
import hashlib
import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from proctor.core.files import files_in, hash_file
from proctor.core.text import well_formed
from proctor.core.untrusted import Entry, describe_kind, open_file, walk
from proctor.records.layout import CODE

TRY = re.compile(r"^tries/\d+/")
TABLE = re.compile(r"\.(csv|tsv)$", re.I)
SHORTEST_QUOTE = 8
"""A shorter quote could be found in any file, and so is not evidence."""

_MAX_COMPARED = 300_000
_SNIFFED = 4096
# A script or a log that starts with noise must not go unread.
_ALWAYS_TEXT = re.compile(r"\.(py|ipynb|sh|r|jl|js|c|cc|cpp|log|md|txt)$", re.I)


class AgentFile:
    """Anything but a folder that a walk has found. `original` is the starter's file of the same name."""

    def __init__(self, folder: Path, entry: Entry, original: Path | None) -> None:
        self.name, self.path, self.original = well_formed(entry.path), folder / entry.path, original
        self._info = entry.info
        self.raw_name = entry.path
        """The name as it is stored, where `name` is made valid UTF-8."""
        self.is_plain, self.is_link = stat.S_ISREG(entry.info.st_mode), stat.S_ISLNK(entry.info.st_mode)
        self.size = entry.info.st_size if self.is_plain else 0

    def open(self) -> io.BufferedReader:
        """Opens the very file that the walk found, so that a link which was put in its way since is not read."""
        file = open_file(self.path)
        if not os.path.samestat(os.fstat(file.fileno()), self._info):
            file.close()
            raise OSError(errno.ESTALE, "It has been replaced", str(self.path))
        return file

    def read(self, limit: int) -> bytes:
        with self.open() as file:
            return file.read(limit)

    @cached_property
    def sha256(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def unreadable(self) -> str | None:
        """What kind of file it is, if it is not text. A few stray bytes must not hide a whole log."""
        if not self.is_plain:
            return describe_kind(self._info.st_mode)
        start = self.read(_SNIFFED).decode(errors="replace")
        is_binary = start.count("\0") + start.count("\ufffd") > len(start) / 10
        return "not text" if is_binary and not _ALWAYS_TEXT.search(self.name) else None

    @cached_property
    def is_unchanged(self) -> bool:
        if not (self.is_plain and self.original):
            return False
        return self.original.stat().st_size == self.size and self.sha256 == hash_file(self.original)

    @property
    def can_be_compared(self) -> bool:
        if not self.original or self.unreadable:
            return False
        return max(self.size, self.original.stat().st_size) <= _MAX_COMPARED

    def diff(self, split_lines: Callable[[str], list[str]]) -> Iterator[str]:
        """Yields the lines of a unified diff from the starter's file. The file must be one that can be compared."""
        assert self.original
        both = self.original.read_bytes(), self.read(_MAX_COMPARED)
        before, after = (split_lines(data.decode(errors="replace")) for data in both)
        return difflib.unified_diff(before, after, "starter", self.name, lineterm="")


def starter_files(starter: Path | None) -> dict[str, Path]:
    """Returns the starter's files by the names that they have in an attempt's folder."""
    return {f"{CODE}/{file.relative_to(starter)}": file for file in files_in(starter)} if starter else {}


def agent_files(folder: Path, skip: Callable[[str], bool], given: dict[str, Path] | None = None) -> Iterator[AgentFile]:
    """Yields the files under a folder, following no link. Each try's code is compared with the files `given`."""
    for entry in walk(folder, skip):
        if not stat.S_ISDIR(entry.info.st_mode):
            yield AgentFile(folder, entry, given.get(TRY.sub("", entry.path)) if given else None)


def spaced(text: str) -> str:
    """Collapses white space before a quote is looked for, since models change line breaks and indents as they copy."""
    return " ".join(text.split())
