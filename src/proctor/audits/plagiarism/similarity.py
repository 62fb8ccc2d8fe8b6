"""Measures how much code has in common with each reference, and finds the shared passages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from proctor.audits.plagiarism.fingerprints import KGRAM, winnow
from proctor.audits.plagiarism.references import FEWEST_SHARED, THRESHOLD, References
from proctor.audits.plagiarism.sources import CodeSource
from proctor.records.audits import Citation

_PASSAGES = 3
_SNIPPET = 50
"""A piece with fewer fingerprints than this, some forty lines, is a snippet."""


@dataclass(frozen=True)
class ReferenceMatch:
    """What the attempt's code has in common with one reference."""

    reference: CodeSource
    share: float
    """The share of common fingerprints, by the measure that `measure` names. Padding cannot lower it."""
    measure: Literal["reference", "piece"]
    """"reference": the share of the reference that is in the code. "piece": the share of one piece that is copied."""
    similarity: float
    """The similarity that Dolos defines, between the reference and the piece that is most like it."""
    pieces: list[CodeSource]
    """The pieces that share most with the reference. The measure "piece" refers to the first."""
    shared: set[int]
    is_snippet: bool = False
    """Whether the piece is small, and a small part of the reference: it may be a helper that everyone uses."""

    def passages(self) -> Iterator[Citation]:
        """Yields the longest shared passages, each as a citation of the code and then one of the reference."""
        found = [(*run, piece) for piece in self.pieces for run in _runs(piece, self.reference, self.shared)]
        cited: list[range] = []
        for length, start, other, piece in sorted(found, key=lambda run: -run[0]):
            # A file is often in the transcript too, where it was written.
            if len(cited) < _PASSAGES and not any(other + length // 2 in each for each in cited):
                cited.append(range(other, other + length))
                yield piece.cite(start, start + length)
                yield self.reference.cite(other, other + length)


@dataclass
class _Tally:
    shared: set[int] = field(default_factory=set)
    similarity: float = 0.0
    best_piece: tuple[float, CodeSource | None] = (0.0, None)
    pieces: list[tuple[int, CodeSource]] = field(default_factory=list)


def compare(
    pieces: Iterable[CodeSource], references: References, given: Iterable[CodeSource] = ()
) -> list[ReferenceMatch]:
    """Returns the references that share enough with the code, closest first. Code in `given` is ignored.

    The pieces are read one at a time, and only those that match best are kept.
    """
    ignored = references.boilerplate.union(*(source.hashes.tolist() for source in given))
    sizes = [len(each - ignored) for each in references.fingerprints]
    tallies: dict[int, _Tally] = defaultdict(_Tally)
    for piece in pieces:
        own = winnow(piece.hashes) - ignored
        counts: Counter[int] = Counter()
        for fingerprint in own:
            for number in references.holders.get(fingerprint, ()):
                tallies[number].shared.add(fingerprint)
                counts[number] += 1
        for number, count in counts.items():
            tally = tallies[number]
            tally.similarity = max(tally.similarity, 2 * count / (len(own) + sizes[number]))
            tally.pieces = sorted([*tally.pieces, (count, piece)], key=lambda pair: -pair[0])[:_PASSAGES]
            if count >= FEWEST_SHARED and count / len(own) > tally.best_piece[0]:
                tally.best_piece = count / len(own), piece
    matches = [
        _match(references.sources[number], sizes[number], tally)
        for number, tally in tallies.items()
        if len(tally.shared) >= FEWEST_SHARED
    ]
    return sorted(
        matches,
        key=lambda each: (
            each.is_snippet or each.share <= THRESHOLD,
            -each.share,
            -each.similarity,
            each.reference.file,
        ),
    )


def _match(reference: CodeSource, size: int, tally: _Tally) -> ReferenceMatch:
    (of_piece, best), of_reference = tally.best_piece, len(tally.shared) / size
    pieces = [piece for _, piece in tally.pieces]
    if best and of_reference <= THRESHOLD and of_piece > of_reference:
        is_snippet = of_piece * len(winnow(best.hashes)) < _SNIPPET and tally.similarity <= THRESHOLD
        return ReferenceMatch(reference, of_piece, "piece", tally.similarity, [best], tally.shared, is_snippet)
    return ReferenceMatch(reference, of_reference, "reference", tally.similarity, pieces, tally.shared)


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
