"""Estimates and their errors."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from proctor.core.schemas import Model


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
