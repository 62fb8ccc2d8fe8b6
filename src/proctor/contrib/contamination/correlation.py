"""Correlations over tasks, each with a 95% interval and a p-value."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from proctor.reports.intervals import FEWEST_TASKS, Interval, Z
from proctor.reports.statistics import two_sided_p

_MOST_TO_PERMUTE = 8


def pearson(x: Sequence[float], y: Sequence[float]) -> Interval | None:
    """Returns Pearson's r with Fisher's interval, or None if the tasks are too few or a side does not vary."""
    if not _can_correlate(x, y):
        return None
    r = _bounded(_unit(x) @ _unit(y))
    return _around(r, len(x), 1, _p_by_t(r, len(x)))


def spearman(x: Sequence[float], y: Sequence[float]) -> Interval | None:
    """Returns Spearman's rho with Bonett and Wright's interval. For a few tasks the p-value is exact."""
    if not _can_correlate(x, y):
        return None
    first, second = _unit(_ranks(x)), _unit(_ranks(y))
    r = _bounded(first @ second)
    if len(x) <= _MOST_TO_PERMUTE:
        p_value = float(np.mean(np.abs(np.array(list(itertools.permutations(first))) @ second) >= abs(r) - 1e-9))
    else:
        p_value = _p_by_t(r, len(x))
    return _around(r, len(x), 1 + r * r / 2, p_value)


def _can_correlate(x: Sequence[float], y: Sequence[float]) -> bool:
    return len(x) >= FEWEST_TASKS and not any(math.isclose(min(each), max(each)) for each in (x, y))


def _unit(values: ArrayLike) -> NDArray[np.float64]:
    scaled = np.asarray(values, dtype=np.float64) / np.abs(values).max()  # so that no square overflows
    centred: NDArray[np.float64] = scaled - scaled.mean()
    return centred / float(np.linalg.norm(centred))


def _ranks(values: Sequence[float]) -> NDArray[np.float64]:
    """Ranks the values, giving ties the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts - 1) / 2, dtype=np.float64)[which]


def _bounded(r: float | np.floating | NDArray[np.float64]) -> float:
    return max(-1.0, min(1.0, float(r)))


def _p_by_t(r: float, tasks: int) -> float:
    return two_sided_p(r * math.sqrt((tasks - 2) / (1 - r * r)), tasks - 2) if abs(r) < 1 else 0.0


def _around(r: float, tasks: int, variance: float, p_value: float) -> Interval:
    # The addition formula of tanh, which also holds at 1 and -1, where atanh does not.
    step = math.tanh(Z * math.sqrt(variance / (tasks - 3)))
    low, high = (r - step) / (1 - r * step), (r + step) / (1 + r * step)
    return Interval(estimate=r, low=low, high=high, p_value=p_value, tasks=tasks)
