"""Significance: a permutation test over seeds, correction for multiple tests, and required sample sizes."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from proctor.reports.intervals import FEWEST_TASKS, Floats, Labels, Units, draws
from proctor.reports.statistics import critical_value

POWER = 0.8
MAX_SAMPLE_SIZE = 10_000
"""A larger required sample is reported as unattainable."""
_MAX_FREEDOM = 500
_MAX_PERMUTATIONS = 20_000


@dataclass(frozen=True)
class SampleSize:
    seeds: int | None
    tasks: int | None
    """None, like `seeds`, if no number up to MAX_SAMPLE_SIZE would do or if it cannot be estimated."""
    knows_seeds: bool
    """False with one seed, which does not show how much of the variance is due to seeds."""


def required_sample_size(first: Floats, second: Floats, alpha: float, labels: Labels = None) -> SampleSize:
    """Estimates the seeds, or the tasks, that it would take to detect the observed difference.

    Both arrays have a row for each task. The variance of a unit's difference is `between + within / seeds`.
    Further tasks are taken to be independent.
    """
    units, differences = Units.of(labels, len(first)), first.mean(1) - second.mean(1)
    seeds, size = (first.shape[1], second.shape[1]), abs(float(differences.mean()))
    tasks, knows_seeds = len(units), min(seeds) > 1
    shares = units.weights**2 * units.effective()  # of the variance of the mean
    within = [float(units.means(side).var(1, ddof=1) @ shares) if knows_seeds else 0.0 for side in (first, second)]
    of_seeds = within[0] / seeds[0] + within[1] / seeds[1]
    more_seeds = min(seeds) + 1
    is_detectable = functools.partial(has_power, size, alpha)

    def enough_seeds(count: int) -> bool:
        variance = sum(within) / count / units.effective()
        return smallest_p(tasks, count) < alpha and is_detectable(variance, tasks * (2 * count - 2))

    if tasks < FEWEST_TASKS:
        return SampleSize(fewest(more_seeds, enough_seeds) if knows_seeds else None, None, knows_seeds)
    between = max(0.0, units.variance(units.means(differences)) * units.effective() / (tasks - 1) - of_seeds)

    def enough_tasks(count: int) -> bool:
        more = count - len(first)
        return is_detectable((between + of_seeds) / units.effective(more), tasks + more - 1)

    by_seeds = fewest(
        more_seeds, lambda count: is_detectable((between + sum(within) / count) / units.effective(), tasks - 1)
    )
    by_tasks = fewest(len(first) + 1, enough_tasks)
    return SampleSize(by_seeds if knows_seeds else None, by_tasks, knows_seeds)


def has_power(size: float, alpha: float, variance: float, freedom: int) -> bool:
    """Returns whether a t test would find a difference of this size, whose estimate has this variance, 4 times in 5."""
    freedom = min(freedom, _MAX_FREEDOM)
    return size >= (critical_value(freedom, alpha) + critical_value(freedom, 2 * (1 - POWER))) * math.sqrt(variance)


def fewest(start: int, is_enough: Callable[[int], bool]) -> int | None:
    count = start + bisect.bisect_left(range(start, MAX_SAMPLE_SIZE + 1), True, key=is_enough)
    return count if count <= MAX_SAMPLE_SIZE else None


def p_over_seeds(first: Floats, second: Floats, labels: Labels = None) -> float:
    """Returns the p-value of a test that permutes each task's attempts between the two sides.

    Both have a row for each task. It assumes no shape of the outcomes, and is exact if there are few permutations.
    The attempts of one seed at tasks that share their data are permuted together, since they are correlated.
    """
    pooled = Units.of(labels, len(first)).weighted(np.hstack([first, second]))
    tasks, ones, others = len(pooled), first.shape[1], second.shape[1]
    pooled -= pooled.mean(1, keepdims=True)  # now the first side's sum goes with the difference
    observed = abs(pooled[:, :ones].sum()) - 1e-9 * np.abs(pooled).max()
    if math.comb(ones + others, ones) ** tasks <= _MAX_PERMUTATIONS:
        splits, sums = np.array(list(itertools.combinations(range(ones + others), ones))), np.zeros(1)
        for task in pooled:
            sums = np.add.outer(sums, task[splits].sum(1)).ravel()
        return float(np.mean(np.abs(sums) >= observed))
    shuffles = draws(_MAX_PERMUTATIONS, tasks, ones + others).argsort()[..., :ones]
    sums = np.sort(pooled)[np.arange(tasks)[:, np.newaxis], shuffles].sum((1, 2))
    return (int(np.sum(np.abs(sums) >= observed)) + 1) / (_MAX_PERMUTATIONS + 1)


def smallest_p(tasks: int, seeds: int) -> float:
    """Returns the p-value of the permutation test if every attempt of one side beats all of the other."""
    return max(
        2 * math.exp(-tasks * (math.lgamma(2 * seeds + 1) - 2 * math.lgamma(seeds + 1))), 1 / (_MAX_PERMUTATIONS + 1)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values so that the chance of any false finding is that of a single test (Holm 1979)."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[at] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return corrected
