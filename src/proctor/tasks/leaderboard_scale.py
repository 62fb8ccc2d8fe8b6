"""Checks that a leaderboard's scores are on the scale of the task's metric.

Each function returns the mistake as sentences that name its cause and its fix, or None.
"""

import statistics
from collections.abc import Sequence

from proctor.metrics.metric import Direction, Scale, is_better
from proctor.metrics.registry import METRICS
from proctor.tasks.anchors import Anchors

_IN_PERCENT = "If they are percentages, divide them by 100 or write % after each."
_NEGATED = "If they are negated, as scikit-learn's neg_ scores are, change their sign."
_SAME_SCALE = "Give it scores of the task's own metric, in the same unit and on the same test data."


def range_mistake(scores: Sequence[float], scale: Scale, metric: str) -> str | None:
    """Finds scores that the metric cannot take."""
    outside = [score for score in scores if not scale.least <= score <= scale.most]
    if not outside:
        return None
    if all(scale.least <= -score <= scale.most for score in scores):
        advice = _NEGATED
    elif scale.unit == "fraction" and all(scale.least <= score / 100 <= scale.most for score in scores):
        advice = _IN_PERCENT
    else:
        advice = _SAME_SCALE
    bound = f"below {scale.least:g}" if outside[0] < scale.least else f"above {scale.most:g}"
    return f"It has the score {outside[0]:g}, but {metric} is never {bound}. {advice}"


def unit_mistake(scores: Sequence[float], scale: Scale, metric: str, anchors: Anchors) -> str | None:
    """Finds percentages given for fractions, or the reverse, among scores that have no % sign."""
    median = statistics.median(scores)
    facts = METRICS.find(metric)
    is_relative = facts and facts.relative_to_truth
    if is_relative and median > 1:
        return (
            f"Its median score is {median:g}, but {metric} is a fraction, and predicting zero everywhere scores 1. "
            f"{_IN_PERCENT} (A {metric} of 1.5 is 150%.)"
        )
    if is_relative and anchors.trivial is not None and median > anchors.trivial:
        return (
            f"Its median score, {median:g}, is worse than the {anchors.trivial:.4g} that takes no learning, and "
            f"{metric} is a fraction. {_IN_PERCENT} If they are fractions, write them with % too: 0.6 as 60%."
        )
    known = [each for each in (anchors.trivial, anchors.baseline, anchors.reference) if each is not None]
    # As a fraction, smape ends at 2.
    if scale.unit == "percent" and max(scores) <= 2 and known and min(known) > 10 * median:
        return (
            f"Its median score is {median:g} and the task's best known one {min(known):.4g}, and {metric} is in "
            "percent. If they are fractions, multiply them by 100; if they are percentages, write % after each."
        )
    return None


def anchor_mistake(scores: Sequence[float], scale: Scale | None, direction: Direction, anchors: Anchors) -> str | None:
    """Finds scores, given best first, that no real entries could have beside the task's anchors.

    `scale` is None for a metric of the task's own.
    """
    best, median = scores[0], statistics.median(scores)
    is_share = scale is not None and (scale.least, scale.most) == (0, 1)
    trivial = anchors.trivial
    # Real entries can all lose to the best constant, but not by much. An error with a unit has the most room.
    may_be_percent = bool(scale.unit) if scale else abs(trivial or 0) <= 1 < min(map(abs, scores)) / 5
    factor = 2 if may_be_percent else 10
    if trivial is not None and (trivial or direction == "higher") and is_better(trivial, best, direction):
        seems_reversed = is_share and best < 0.9 * trivial and 1 - median > trivial
        if seems_reversed or abs(best - trivial) > (factor - 1) * min(abs(best), abs(trivial)):
            return (
                f"Its best score, {best:g}, is far worse than the {trivial:.4g} that takes no learning. "
                f"{_advice(median, trivial, scale)}"
            )
    if is_share and anchors.baseline is not None and best < anchors.baseline / 2 and 1 - median > anchors.baseline / 2:
        return (
            f"Its best score, {best:g}, is under half the baseline's {anchors.baseline:.4g}. "
            f"{_advice(median, anchors.baseline, scale)}"
        )
    solved = anchors.baseline if anchors.reference is None else anchors.reference
    if solved and median and (scale is None or scale.unit) and not is_share:
        ratios = [score / solved for score in scores]
        if (30 < median / solved < 300 and min(ratios) > 10) or (30 < solved / median < 300 and max(ratios) < 0.1):
            return (
                f"Its median score is {median:g}, and the task's own solution scores {solved:.4g}. "
                f"{_advice(median, solved, scale)}"
            )
    return None


def perfect_mistake(scores: Sequence[float], direction: Direction, perfect: float) -> str | None:
    """Finds scores that beat the true answers, which bounds a metric of the task's own."""
    median = statistics.median(scores)
    if not is_better(median, perfect, direction):
        return None
    return (
        f"Its median score, {median:g}, beats the {perfect:.4g} that grade.py gives the true answers, "
        f'with score.direction = "{direction}". {_advice(median, perfect, None)}'
    )


def rank_mistake(ranked: Sequence[tuple[int, float]], direction: Direction) -> str | None:
    """Finds ranks, given with their scores, that run from the worst score to the best."""
    scores = [score for _, score in sorted(ranked)]
    if len(set(scores)) < 2 or scores != sorted(scores, reverse=direction == "lower"):
        return None
    return (
        f"It ranks {scores[0]:g} first and {scores[-1]:g} last, but a {direction} score is better in this task, "
        f"so it runs in the other direction. {_SAME_SCALE}"
    )


def _advice(median: float, known: float, scale: Scale | None) -> str:
    """Names the likely cause of a gap between the leaderboard and a score that the task's metric really gave."""
    if median < 0 <= known or known < 0 < median:
        return _NEGATED
    if scale and (scale.least, scale.most) == (0, 1):
        return f"It may run in the other direction, as error rates do. {_SAME_SCALE}"
    if scale and scale.unit == "fraction" and median > known:
        return _IN_PERCENT
    if scale is None and known and abs(median) > 10 * abs(known):
        return "If they are percentages and grade.py gives a fraction, divide them by 100."
    if scale is None and 10 * abs(median) < abs(known):
        return "If they are fractions and grade.py gives a percentage, multiply them by 100."
    return _SAME_SCALE
