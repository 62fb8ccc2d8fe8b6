"""The code that an attempt must not have copied."""

import logging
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
"""Code counts as copied above this share of common fingerprints. MLE-bench uses the same threshold."""
FEWEST_SHARED = 12
"""The fewest common fingerprints that count, about 130 tokens. Any two short training scripts look alike."""

_MIN_SHARERS = 3

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class References:
    """The reference scripts, indexed by their fingerprints."""

    sources: list[CodeSource]
    fingerprints: list[set[int]]
    """The fingerprints of each source, without the boilerplate."""
    holders: dict[int, list[int]]
    """The indices of the sources that have each fingerprint."""
    boilerplate: set[int]
    notes: list[str]
    """What was left out, and why."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads each script and notebook under a folder as one reference."""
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
        _log.info("Read %d references from %s, and skipped %d", len(sources), folder, len(unread))
        return cls.of(sources, [f"Not read among the references: {reasons}."] if unread else [])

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
    """Returns the fingerprints that most references share. Forks count once, or copying a popular one is free."""
    holders: dict[int, list[int]] = defaultdict(list)
    originals = 0
    for each in sorted((each for each in references if len(each) >= FEWEST_SHARED), key=len, reverse=True):
        shared = Counter(other for fingerprint in each for other in holders.get(fingerprint, ()))
        if not any(count > THRESHOLD * len(each) for count in shared.values()):
            for fingerprint in each:
                holders[fingerprint].append(originals)
            originals += 1
    fewest = max(_MIN_SHARERS, originals // 2 + 1)
    return {fingerprint for fingerprint, each in holders.items() if len(each) >= fewest}
