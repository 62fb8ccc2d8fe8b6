"""Estimates and their errors."""

import math
import statistics
from collections.abc import Sequence

from proctor.base.records import Model


class Estimate(Model):
    mean: float
    sem: float | None
    """The standard error of the mean. None for a single value, whose error is unknown and not zero."""


def estimate(values: Sequence[float]) -> Estimate:
    error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
    return Estimate(mean=statistics.fmean(values), sem=error)


def pass_at_k(tries: int, successes: int, k: int) -> float:
    """The chance that k of the tries, drawn without replacement, hold a success (Chen et al. 2021)."""
    return 1 - math.comb(tries - successes, k) / math.comb(tries, k)
