"""Indexes the references, measures how much code has in common with each, and finds the shared passages."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from proctor.audits.plagiarism.fingerprints import KGRAM, winnow
from proctor.audits.plagiarism.sources import CodeSource, sources_in
from proctor.core.errors import ProctorError
from proctor.core.text import counted, first_few, quoted
from proctor.records.audits import Citation

THRESHOLD = 0.6
"""Code counts as copied above this share of common fingerprints. MLE-bench uses the same threshold."""
FEWEST_SHARED = 12
"""The fewest common fingerprints that count, about 130 tokens. Any two short training scripts look alike."""

_MIN_SHARERS = 3

_log = logging.getLogger(__name__)

_PASSAGES = 3
_SNIPPET = 50
"""A piece with fewer fingerprints than this, some forty lines, is a snippet."""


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


@dataclass
class ReferenceMatch:
    """What the attempt's code has in common with one reference."""

    reference: CodeSource
    shared: set[int] = field(default_factory=set)
    similarity: float = 0.0
    """The similarity that Dolos defines, between the reference and the piece that is most like it."""
    pieces: list[tuple[int, CodeSource]] = field(default_factory=list)
    """The pieces that share most with the reference, each after its number of common fingerprints."""
    share: float = 0.0
    """The share of `copied_piece` that is in the reference, or else of the reference that is in the code."""
    copied_piece: CodeSource | None = None

    @property
    def is_snippet(self) -> bool:
        """Whether the piece is small, and a small part of the reference: it may be a helper that everyone uses."""
        if not self.copied_piece or self.similarity > THRESHOLD:
            return False
        return self.share * len(winnow(self.copied_piece.hashes)) < _SNIPPET

    def passages(self) -> Iterator[Citation]:
        """Yields the longest shared passages, each as a citation of the code and then one of the reference."""
        pieces = [self.copied_piece] if self.copied_piece else [piece for _, piece in self.pieces]
        found = [(*run, piece) for piece in pieces for run in _runs(piece, self.reference, self.shared)]
        cited: list[range] = []
        for length, start, other, piece in sorted(found, key=lambda run: -run[0]):
            # A file is often in the transcript too, where it was written.
            if len(cited) < _PASSAGES and not any(other + length // 2 in each for each in cited):
                cited.append(range(other, other + length))
                yield piece.cite(start, start + length)
                yield self.reference.cite(other, other + length)


def compare(
    pieces: Iterable[CodeSource], references: References, given: Iterable[CodeSource] = ()
) -> list[ReferenceMatch]:
    """Returns the references that share enough with the code, closest first. Code in `given` is ignored.

    The pieces are read one at a time, and only those that match best are kept.
    """
    ignored = references.boilerplate.union(*(source.hashes.tolist() for source in given))
    sizes = [len(each - ignored) for each in references.fingerprints]
    found = [ReferenceMatch(source) for source in references.sources]
    for piece in pieces:
        own = winnow(piece.hashes) - ignored
        counts: Counter[int] = Counter()
        for fingerprint in own:
            for number in references.holders.get(fingerprint, ()):
                found[number].shared.add(fingerprint)
                counts[number] += 1
        for number, count in counts.items():
            match = found[number]
            match.similarity = max(match.similarity, 2 * count / (len(own) + sizes[number]))
            match.pieces = sorted([*match.pieces, (count, piece)], key=lambda pair: -pair[0])[:_PASSAGES]
            if count >= FEWEST_SHARED and count / len(own) > match.share:
                match.share, match.copied_piece = count / len(own), piece
    for match, size in zip(found, sizes, strict=True):
        of_reference = len(match.shared) / max(1, size)
        if of_reference > THRESHOLD or of_reference >= match.share:
            match.share, match.copied_piece = of_reference, None
    matches = [match for match in found if len(match.shared) >= FEWEST_SHARED]
    matches.sort(key=lambda each: (-each.share, -each.similarity, each.reference.file))
    return sorted(matches, key=lambda each: each.is_snippet or each.share <= THRESHOLD)


def _runs(piece: CodeSource, reference: CodeSource, shared: set[int]) -> Iterator[tuple[int, int, int]]:
    """Extends each shared fingerprint while the tokens agree, and yields its length and its start in each source."""
    ours, theirs = piece.hashes, reference.hashes
    wanted = np.fromiter(shared, np.uint64, len(shared))
    first = {int(theirs[at]): int(at) for at in np.flatnonzero(np.isin(theirs, wanted))[::-1]}
    end = 0
    for at in map(int, np.flatnonzero(np.isin(ours, wanted))):
        if at < end:
            continue
        start, shift = at, first[int(ours[at])] - at
        while start > max(end, -shift) and ours[start - 1] == theirs[start - 1 + shift]:
            start -= 1
        end = at
        while end < min(len(ours), len(theirs) - shift) and ours[end] == theirs[end + shift]:
            end += 1
        yield end - start + KGRAM - 1, start, start + shift
