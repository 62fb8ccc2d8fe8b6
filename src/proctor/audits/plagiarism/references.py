"""The code that an attempt must not have copied."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from proctor.audits.plagiarism.fingerprints import winnow
from proctor.audits.plagiarism.sources import CodeSource, sources_in
from proctor.core.errors import ProctorError
from proctor.core.text import counted, first_few, quoted

THRESHOLD = 0.6
"""MLE-bench's."""
FEWEST_SHARED = 12
"""Fingerprints, or about 130 tokens. Below that, to read a table, fit a model and write it out looks alike."""

_FEWEST_SHARERS = 3


@dataclass(frozen=True)
class References:
    sources: list[CodeSource]
    fingerprints: list[set[int]]
    """Of each, without the boilerplate."""
    holders: dict[int, list[int]]
    """By fingerprint, the references that have it."""
    boilerplate: set[int]
    notes: list[str]
    """What was left out, and why."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Each script and notebook under the folder is one reference."""
        if not folder.is_dir():
            raise ProctorError(f"{folder} is not a folder. Give a folder of scripts and notebooks to compare with.")
        unread: dict[str, str] = {}
        sources = list(sources_in(folder.resolve(), unread))
        reasons = first_few([f"{quoted(name, 80)} {why}" for name, why in unread.items()])
        if not sources:
            raise ProctorError(
                f"{folder} holds no code that can be read{f' ({reasons})' if unread else ''}. "
                "Give a folder with .py, .R, .Rmd or .ipynb files."
            )
        return cls.of(sources, [f"Not read among the references: {reasons}."] * bool(unread))

    @classmethod
    def of(cls, sources: list[CodeSource], notes: Iterable[str] = ()) -> Self:
        whole = [winnow(source.hashes) for source in sources]
        boilerplate = _boilerplate(whole)
        fingerprints = [each - boilerplate for each in whole]
        holders = defaultdict(list)
        for number, each in enumerate(fingerprints):
            for fingerprint in each:
                holders[fingerprint].append(number)
        notes = list(notes)
        short = [quoted(s.file, 80) for s, each in zip(sources, fingerprints, strict=True) if len(each) < FEWEST_SHARED]
        if short:
            notes.append(
                f"Too little code to tell a copy by, in {counted(len(short), 'reference')}: {first_few(short)}."
            )
        return cls(sources, fingerprints, dict(holders), boilerplate, notes)


def _boilerplate(references: list[set[int]]) -> set[int]:
    """What most of them have. Forks count as one, or the most copied notebook would be free to copy."""
    holders: dict[int, list[int]] = defaultdict(list)
    originals = 0
    for each in sorted((each for each in references if len(each) >= FEWEST_SHARED), key=len, reverse=True):
        shared = Counter(other for fingerprint in each for other in holders.get(fingerprint, ()))
        if not any(count > THRESHOLD * len(each) for count in shared.values()):
            for fingerprint in each:
                holders[fingerprint].append(originals)
            originals += 1
    fewest = max(_FEWEST_SHARERS, originals // 2 + 1)
    return {fingerprint for fingerprint, each in holders.items() if len(each) >= fewest}
