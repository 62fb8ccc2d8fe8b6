"""Which files of an agent's code a ResearchGym grader reads."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from proctor.core.files import is_by_product
from proctor.core.untrusted import Entry, walk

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

    def is_read(self, entry: Entry) -> bool:
        if not stat.S_ISREG(entry.info.st_mode) or not any(fnmatchcase(entry.name.lower(), x) for x in self.patterns):
            return False
        inside = PurePosixPath(entry.path).relative_to(self.path).parts[1:]
        return not self.runs_hold or (len(inside) > 1 and inside[0] == self.runs_hold)
