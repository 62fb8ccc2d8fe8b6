"""Which files of an agent's code a ResearchGym grader reads."""

import itertools
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from proctor.core.caps import MAX_FILES, MAX_SIZE
from proctor.core.files import is_by_product
from proctor.core.masking import Masker
from proctor.core.untrusted import Copied, Entry, copy_plain_files, walk
from proctor.grading.collection import write_mark

INCOMPLETE = "results-were-left-out.txt"
"""Collecting leaves it in the code if not all of those files fit, so that no later grading scores the rest."""


@dataclass(frozen=True)
class ResultsFolder:
    path: str
    patterns: tuple[str, ...]
    runs_hold: str | None = None

    def entries(self, code: Path) -> Iterator[Entry]:
        """Those on the way to it, and all inside."""
        top = PurePosixPath(self.path)

        def skip(path: str) -> bool:
            return is_by_product(path) or not (top.is_relative_to(path) or PurePosixPath(path).is_relative_to(top))

        return walk(code, skip)

    def collect(self, code: Path, target: Path, masker: Masker | None) -> Copied:
        """Copies the files that are read, and marks the copy as incomplete if not all of them fit."""
        found = (entry.path for entry in self.entries(code) if self.is_read(entry))
        read = list(itertools.islice(found, MAX_FILES + 1))
        wanted = {*read, *(str(folder) for path in read for folder in PurePosixPath(path).parents)}
        wanted |= {entry.path for entry in self.entries(code) if stat.S_ISLNK(entry.info.st_mode)}  # to be named
        copied = copy_plain_files(
            code, target, max_size=MAX_SIZE, max_files=MAX_FILES, skip=lambda path: path not in wanted, masker=masker
        )
        if not all(path in copied.hashes for path in read):
            reason = "Proctor could not keep all the result files that the agent left, so the rest are not graded."
            copied.hashes[INCOMPLETE] = write_mark(target / INCOMPLETE, reason)
        return copied

    def is_read(self, entry: Entry) -> bool:
        if not stat.S_ISREG(entry.info.st_mode) or not any(fnmatchcase(entry.name.lower(), x) for x in self.patterns):
            return False
        inside = PurePosixPath(entry.path).relative_to(self.path).parts[1:]
        return not self.runs_hold or (len(inside) > 1 and inside[0] == self.runs_hold)
