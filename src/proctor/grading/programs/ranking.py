"""Where a sub-task's scores stand among its baselines and the withheld method."""

import math

from proctor.metrics.metric import Direction
from proctor.tasks.anchors import Measured, SubtaskAnchors

_ROUNDING = 1e-6
"""The least noise, as a share of the score: another order of sums must not count as a better method."""


def advantage(score: float, other: float, direction: Direction) -> float:
    """By how much `score` is the better one; negative if it is worse."""
    return score - other if direction == "higher" else other - score


def normalised(score: float | None, reference: float, direction: Direction) -> float | None:
    """1 is the withheld method, and each 1% of its size that the score is better or worse moves it by 0.01.

    For a positive score of which more is better, that is the plain ratio. No score counts as 0, so none is below 0.
    """
    if reference == 0:
        return None
    return 0.0 if score is None else _finite(max(0.0, 1 + advantage(score, reference, direction) / abs(reference)))


def gap_closed(score: float, baseline: float, reference: float, direction: Direction) -> float | None:
    """0 at the baseline and 1 at the reference. None unless the reference is the better of the two."""
    gap = advantage(reference, baseline, direction)
    return _finite(advantage(score, baseline, direction) / gap) if gap > 0 else None


def _seed_noise(scores: Measured, baseline: Measured) -> float:
    """The baseline's spread over seeds; or the error of the scores' own mean, so that luck alone does not improve."""
    return max(baseline.sd, scores.sd / math.sqrt(len(scores.seeds)), _ROUNDING * abs(baseline.mean))


def standing(scores: Measured | None, anchors: SubtaskAnchors, direction: Direction) -> dict[str, object]:
    """The fields of a sub-task's grade that its anchors allow."""
    found: dict[str, object] = {}
    score = scores.mean if scores else None
    if reference := anchors.reference:
        found |= {"reference": reference.mean, "normalised": normalised(score, reference.mean, direction)}
    if name := anchors.best_baseline(direction):
        baseline = anchors.baselines[name]
        found |= {"best_baseline": name, "baseline": baseline.mean, "improved": False}
        if scores:
            noise = _seed_noise(scores, baseline)
            found |= {"noise": noise, "improved": advantage(scores.mean, baseline.mean, direction) > noise}
        if scores and reference:
            found["gap_closed"] = gap_closed(scores.mean, baseline.mean, reference.mean, direction)
    return found


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
