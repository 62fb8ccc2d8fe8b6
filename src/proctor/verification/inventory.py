"""Comparing the files in a part of a run with those that its records name. No link is followed."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from proctor.core.errors import ProctorError
from proctor.core.files import hash_file
from proctor.core.schemas import Record, is_sealed
from proctor.core.units import format_size
from proctor.core.untrusted import describe_kind

R = TypeVar("R", bound=Record)

MAX_RECORD = 32 * 2**20
"""The most that is parsed at once: a JSON file, or one line of a log."""

_OS_METADATA = re.compile(r"__MACOSX/.*|(.*/)?(\.DS_Store|Thumbs\.db|\._[^/]+)", re.DOTALL)
_PARTIAL = re.compile(r"([a-z_]+/)?\.\w+\.json\.[0-9a-f]{8}\.partial")
_LOCK = ".lock"
_AGENTS_OWN = ("agent/", "code/", "logs/", "submission/")


def is_os_metadata(path: str) -> bool:
    return bool(_OS_METADATA.fullmatch(path))


class BrokenError(Exception):
    """A record cannot be trusted, so what depends on it cannot be checked."""

    def __init__(self, path: str, problem: str) -> None:
        self.path, self.problem = path, problem


@dataclass
class Inventory:
    """The files under `folder`, by relative path. A problem is the rest of a sentence that begins with its path."""

    folder: Path
    entries: dict[str, os.stat_result] = field(default_factory=dict)
    """Everything but folders."""
    problems: dict[str, str] = field(default_factory=dict)
    _named: set[str] = field(default_factory=set)
    _hashes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path, leave: Callable[[str], bool] = lambda path: False) -> "Inventory":
        """Lists a folder, except the subfolders to `leave`. It changes no mode, and reports what it cannot read."""
        found, waiting = cls(folder), [""]
        while waiting:
            prefix = waiting.pop()
            try:
                with os.scandir(folder / prefix) as children:
                    for child in children:
                        if not child.is_dir(follow_symlinks=False):
                            found.entries[prefix + child.name] = child.stat(follow_symlinks=False)
                        elif not leave(prefix + child.name):
                            waiting.append(f"{prefix}{child.name}/")
            except OSError as error:
                found.problems[prefix.rstrip("/")] = f"cannot be read ({error.strerror})"
        return found

    def file(self, path: str) -> Path:
        """Returns the full path of a listed plain file. Raises BrokenError for any other path that a record gives."""
        self._named.add(path)
        if path not in self.entries:
            raise BrokenError(path, "is missing")
        if not stat.S_ISREG(mode := self.entries[path].st_mode):
            raise BrokenError(path, f"is {describe_kind(mode)}, not a plain file")
        if not os.access(self.folder / path, os.R_OK):
            raise BrokenError(path, "cannot be read (Permission denied)")
        return self.folder / path

    def hash(self, path: str) -> str:
        if path not in self._hashes:
            self._hashes[path] = hash_file(self.file(path))
        return self._hashes[path]

    def expect(self, hashes: Mapping[str, str], prefix: str = "") -> None:
        for path, digest in hashes.items():
            with self.noting_problems():
                if self.hash(prefix + path) != digest:
                    raise BrokenError(prefix + path, "has changed since it was recorded")

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Catches a BrokenError, and keeps it as its path's problem unless that has one already."""
        try:
            yield
        except BrokenError as error:
            self.problems.setdefault(error.path, error.problem)

    def record(self, path: str, kind: type[R]) -> R:
        file = self.file(path)
        if (size := self.entries[path].st_size) > MAX_RECORD:
            raise BrokenError(path, f"is too large to be a record ({format_size(size)})")
        if not is_sealed(data := file.read_bytes()):
            how = "has changed since it was written" if data.endswith(b"}\n") else "is cut short or has changed"
            raise BrokenError(path, f"{how}: its seal does not match")
        try:
            return kind.read(file)
        except ProctorError as error:
            if str(error).endswith("Upgrade Proctor."):  # no fault of the run's
                raise
            raise BrokenError(path, "is sealed, but is not the record that belongs there") from None

    def is_harmless(self, path: str) -> bool:
        """Whether it is what zipping, a file manager or a crash leaves, and nothing reads."""
        is_partial = _PARTIAL.fullmatch(path) and not path.startswith(_AGENTS_OWN)
        return stat.S_ISREG(self.entries[path].st_mode) and bool(is_partial or is_os_metadata(path))

    def unnamed(self) -> list[str]:
        """Returns the paths that no record has named so far, except the empty lock file."""
        lock = self.entries.get(_LOCK)
        is_lock = lock and stat.S_ISREG(lock.st_mode) and not lock.st_size
        return sorted(self.entries.keys() - self._named - ({_LOCK} if is_lock else set()))

    def close(self) -> list[str]:
        """Makes a problem of each file that no record has named, and returns the harmless ones."""
        unnamed = self.unnamed()
        for path in (path for path in unnamed if not self.is_harmless(path)):
            mode = self.entries[path].st_mode
            what = "was added" if stat.S_ISREG(mode) else f"is {describe_kind(mode)}"
            self.problems.setdefault(path, f"{what}: no record names it")
        return [path for path in unnamed if self.is_harmless(path)]
