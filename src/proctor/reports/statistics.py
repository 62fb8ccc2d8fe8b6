"""Means with their errors, the best of k seeds, and Student's t for whole degrees of freedom."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from proctor.core.schemas import Model

_EPSILON = 1e-17


class Estimate(Model):
    """A mean with its standard error."""

    mean: float
    """The arithmetic mean."""
    sem: float | None
    """The standard error of the mean. None for a single value, whose error is unknown and not zero."""


def estimate(values: Sequence[float]) -> Estimate:
    count = len(values)
    if max(values) == min(values):
        return Estimate(mean=values[0], sem=0 if count > 1 else None)
    mean = math.fsum([value / count for value in values])  # scores can be near the largest float
    error = math.dist(values, [mean] * count) / math.sqrt(count * (count - 1))
    return Estimate(mean=mean, sem=error if math.isfinite(error) else None)


def best_of_k(outcomes: ArrayLike, most: int) -> list[float]:
    """Returns the expected best of k of a task's seeds, averaged over tasks, for k from 1 to `most`.

    Of outcomes that are 0 or 1, this is the unbiased estimator of pass@k (Chen et al. 2021).
    """
    ordered = np.sort(np.atleast_2d(outcomes)).mean(0)
    count = len(ordered)
    drawn = np.arange(min(count, most))[:, np.newaxis]
    # The chance that all k come from the lowest i, for each k and each i from 1.
    all_lower = np.cumprod(np.maximum(np.arange(1, count + 1) - drawn, 0) / (count - drawn), axis=0)
    best: list[float] = (np.diff(all_lower, axis=1, prepend=0) @ ordered).round(12).tolist()
    return best


def two_sided_p(t: float, freedom: int) -> float:
    """Returns the probability of a value at least as far from 0 as `t`."""
    if math.isinf(t * t):
        return 0.0
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    # Near the middle the mirrored series is the fast one. In the tail its subtraction would lose a small p.
    if t * t > min(16, freedom):
        return _incomplete_beta(x, rest, freedom / 2, 0.5)
    return 1 - _incomplete_beta(rest, x, 0.5, freedom / 2)


@cache
def critical_value(freedom: int, p: float) -> float:
    """Returns the t whose two-sided p-value is `p`."""
    low, high = 0.0, 1 / p
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, freedom) > p else (low, middle)
    return high


def _incomplete_beta(x: float, rest: float, a: float, b: float) -> float:
    """Sums the series of the regularised incomplete beta function. `rest` is 1 - x, without rounding error."""
    if x == 0:
        return 0.0
    term = total = 1.0
    n = 0
    while term > _EPSILON * total:
        term *= x * (a + b + n) / (a + 1 + n)
        total += term
        n += 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total * math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / a
