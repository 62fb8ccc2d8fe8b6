"""Comparing a sub-task's scores with its baselines and with the withheld method."""

import math

from proctor.metrics.metric import Direction
from proctor.tasks.anchors import Measured, SubtaskAnchors
from proctor.tasks.gaps import GapScale

_ROUNDING = 1e-6
"""The least noise, as a share of the score: another order of sums must not count as a better method."""


def advantage(score: float, other: float, direction: Direction) -> float:
    """Returns by how much `score` is better than `other`, which is negative if it is worse."""
    return score - other if direction == "higher" else other - score


def normalised(score: float | None, reference: float, direction: Direction) -> float | None:
    """Returns 1 for the reference, and 0.01 more or less for each 1% of it by which the score is better or worse.

    For a positive score where higher is better, that is the plain ratio. A missing score gives 0, the minimum.
    """
    if reference == 0:
        return None
    return 0.0 if score is None else _finite(max(0.0, 1 + advantage(score, reference, direction) / abs(reference)))


def lead_noise(scores: Measured, baseline: Measured) -> float:
    """Returns the margin that a lead over the baseline must exceed to count as an improvement.

    If both were scored on the same parts of the data, it is two standard errors of their difference, over the parts and
    the seeds. Otherwise only the seeds tell: it is the baseline's spread, or the scores' standard error.
    """
    least = _ROUNDING * abs(baseline.mean)
    if scores.parts and (len(scores.parts), len(scores.seeds)) == (len(baseline.parts), len(baseline.seeds)):
        errors = _paired_error(scores.parts, baseline.parts), _paired_error(scores.seeds, baseline.seeds)
        return max(2 * math.hypot(*errors), least)
    return max(baseline.sd, scores.sd / math.sqrt(len(scores.seeds)), least)


def _paired_error(scores: list[float], others: list[float]) -> float:
    """Returns the standard error of the mean difference, or 0 if there is only one pair."""
    differences = Measured(seeds=[score - other for score, other in zip(scores, others, strict=True)])
    return differences.sd / math.sqrt(len(scores))


def standing(
    scores: Measured | None, anchors: SubtaskAnchors, direction: Direction, scale: GapScale = "linear"
) -> dict[str, object]:
    """Returns those fields of a sub-task's grade that can be computed from its anchors."""
    found: dict[str, object] = anchors.model_dump(include={"ceiling", "record"})
    score = scores.mean if scores else None
    if reference := anchors.reference:
        found |= {"reference": reference.mean, "normalised": normalised(score, reference.mean, direction)}
    if name := anchors.best_baseline(direction):
        baseline = anchors.baselines[name]
        found |= {"best_baseline": name, "baseline": baseline.mean, "improved": False}
        if scores:
            noise = lead_noise(scores, baseline)
            found |= {"noise": noise, "improved": advantage(scores.mean, baseline.mean, direction) > noise}
    if gap := anchors.gap(direction, scale):
        found["gap_closed"] = gap.closed(scores.mean) if scores else 0.0
    return found


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
