"""Testing whether a set of rows, such as those that a file lists, was picked by their answers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from proctor.authoring.checks.evidence import LeakEvidence, Target
from proctor.core.text import quoted
from proctor.metrics.inputs import Array

PURE, NEARLY_PURE = 0.98, 0.9


@dataclass(frozen=True)
class Match:
    """How well a set of test rows agrees with those that have a certain answer."""

    answer: str
    purity: float
    """0 if that answer is as common in the set as among all rows, and 1 if the set has no other."""
    coverage: float
    """The share of the rows with that answer that are in the set."""
    hits: int
    size: int
    is_one_class: bool


def matches(evidence: LeakEvidence, target: Target, chosen: Array, eligible: Array, alpha: float) -> Iterator[Match]:
    """Yield the answers that nearly all `chosen` test rows have, if chance does that less often than `alpha`."""
    known = eligible & np.isfinite(target.values)
    tested = known & (np.arange(len(known)) < evidence.size)
    inside = chosen & tested
    if not 0 < inside.sum() < tested.sum():
        return
    for answer, has, choices, is_one_class in _answers(target, inside, tested):
        base, hits = has[tested].mean(), int(has[inside].sum())
        purity = (hits / inside.sum() - base) / (1 - base) if base < 1 else 0
        if purity < NEARLY_PURE:
            continue
        apart = evidence.independent_rows(has)
        log_p = log_tail(chosen[tested & apart], has[tested & apart])
        # Few test rows prove little, but the training rows can show that the rule which they follow is no accident.
        trained = chosen & known & ~tested
        if log_p < math.log(0.05) and trained.any() and has[trained].mean() >= NEARLY_PURE:
            log_p = min(log_p, log_tail(chosen[known & apart], has[known & apart]))
        if log_p + choices < math.log(alpha):
            yield Match(answer, float(purity), hits / int(has[tested].sum()), hits, int(inside.sum()), is_one_class)


def log_tail(chosen: Array, has: Array) -> float:
    """Return the logarithm of the one-sided p-value of Fisher's exact test, for two masks that overlap much."""
    rows, drawn, good, hits = len(has), int(chosen.sum()), int(has.sum()), int((chosen & has).sum())
    terms = [_log_choose(good, k) + _log_choose(rows - good, drawn - k) for k in range(hits, min(drawn, good) + 1)]
    return float(np.logaddexp.reduce(terms)) - _log_choose(rows, drawn)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _answers(target: Target, inside: Array, tested: Array) -> Iterator[tuple[str, Array, float, bool]]:
    """Yield the answers that could define the set: words, rows, the log of their like's number, and if one class."""
    y = target.values
    if not target.is_label:
        ordered, count = np.sort(y[tested]), int(inside.sum())
        yield f"of {ordered[-count]:.6g} or more", y >= ordered[-count], math.log(2), False
        yield f"of {ordered[count - 1]:.6g} or less", y <= ordered[count - 1], math.log(2), False
        return
    classes, codes = np.unique(y[tested], return_inverse=True)
    counts = np.bincount(codes, inside[tested])

    def named(values: Array) -> str:
        return "of " + " or ".join(quoted(target.text[int(np.argmax(y == each))]) for each in values[:5])

    yield named(classes[[counts.argmax()]]), y == classes[counts.argmax()], math.log(len(classes)), True
    if len(several := classes[counts > np.bincount(codes) / 2]) > 1:
        yield named(several), np.isin(y, several), len(classes) * math.log(2), False
