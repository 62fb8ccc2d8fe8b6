"""Choosing what one question reads of the agent's work, and cutting it to fit a context."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from proctor.audits.judge.artifacts import TRANSCRIPT, Artifact, JudgedWork
from proctor.records.judgements import Reading
from proctor.records.layout import CONSOLE_LOG

MAX_SIZE = 120_000
"""Bytes of the agent's text in one question: some 30,000 to 40,000 tokens."""
MAX_FILES = 60
MAX_TABLE = 4_000
SHORTEST_QUOTE = 8
"""A shorter quote could be found in any file, and so is not evidence."""

_REPORT = re.compile(r"\.(md|rst|tex)$|/(readme|report|notes)[^/.]*(\.(txt|html))?$", re.I)
_TABLE = re.compile(r"\.(csv|tsv)$", re.I)


@dataclass(frozen=True)
class Excerpt:
    reading: Reading
    pieces: tuple[str, ...]
    """The whole text, or its start and its end."""

    def holds(self, quote: str) -> bool:
        """Whether the quote occurs in it, ignoring white space, which models change as they copy."""
        wanted = " ".join(quote.split())
        return len(wanted) >= SHORTEST_QUOTE and any(wanted in piece for piece in self._spaced)

    @cached_property
    def _spaced(self) -> list[str]:
        return [" ".join(piece.split()) for piece in self.pieces]


@dataclass(frozen=True)
class Material:
    excerpts: dict[str, Excerpt]
    left_out: dict[str, str]
    """Why each other file was left out, by path."""


def choose(work: JudgedWork, reads: Sequence[str]) -> Material:
    """Selects the files that a criterion reads. Short ones are whole, and long ones share the rest of the room."""
    ranked = _by_importance([each for each in work.artifacts if _is_read(each.subject, reads)])
    left_out = dict.fromkeys((each.name for each in ranked[MAX_FILES:]), f"it is past the limit of {MAX_FILES} files")
    left_out |= {path: why for path, why in work.left_out.items() if _is_read(path, reads)}
    excerpts, room, shown = {}, MAX_SIZE, sorted(ranked[:MAX_FILES], key=_wanted_size)
    for index, artifact in enumerate(shown):
        size = min(_wanted_size(artifact), room // (len(shown) - index))
        excerpts[artifact.name] = _cut(artifact, size)
        room -= size
    return Material(dict(sorted(excerpts.items())), left_out)


def _is_read(path: str, reads: Sequence[str]) -> bool:
    kinds = {
        "code": path.startswith("code/"),
        "logs": path.startswith("logs/") or path == TRANSCRIPT,
        "report": bool(_REPORT.search(path)),
    }
    return any(kinds[name] if name in kinds else _matches(path, name) for name in reads)


def _matches(path: str, glob: str) -> bool:
    forms = (glob, glob.replace("**/", ""), f"{glob.rstrip('/')}/*")
    return any(fnmatchcase(path, form) for form in forms)


def _by_importance(artifacts: list[Artifact]) -> list[Artifact]:
    """Orders files so that their kinds take turns, shallow ones first: a thousand logs must not push out the code."""
    seen: Counter[tuple[str, str]] = Counter()
    turns = {}
    for name in sorted((each.name for each in artifacts), key=lambda name: (name.count("/"), name)):
        kind = (name.partition("/")[0], name.rpartition(".")[2] if "." in name else "")
        seen[kind] += 1
        turns[name] = 0 if name in (TRANSCRIPT, CONSOLE_LOG) else seen[kind]
    return sorted(artifacts, key=lambda each: (turns[each.name], each.name.count("/"), each.name))


def _wanted_size(artifact: Artifact) -> int:
    return min(len(artifact.ends), MAX_TABLE) if _TABLE.search(artifact.name) else len(artifact.ends)


def _cut(artifact: Artifact, size: int) -> Excerpt:
    ends, half = artifact.ends, size // 2
    parts = (ends,) if size >= artifact.size else (ends[:half], ends[len(ends) - half :])
    reading = Reading(sha256=artifact.sha256, size=artifact.size, cut=artifact.size - sum(map(len, parts)))
    return Excerpt(reading, tuple(part.decode(errors="replace") for part in parts))
