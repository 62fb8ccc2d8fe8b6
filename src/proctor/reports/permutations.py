"""A test over seeds, for tasks that are too few to speak for any others."""

import itertools
import math

import numpy as np

from proctor.reports.intervals import Floats, draws
from proctor.reports.units import Labels, Units

_MOST = 20_000


def p_over_seeds(first: Floats, second: Floats, labels: Labels = None) -> float:
    """How often the means differ as much if each task's attempts are dealt to the two sides at random.

    Both have a row for each task. It assumes no shape of the outcomes, and is exact if there are few ways to deal.
    The attempts of one seed at tasks that share their data are dealt together, since they share their luck.
    """
    pooled = Units.of(labels, len(first)).weighted(np.hstack([first, second]))
    tasks, ones, others = len(pooled), first.shape[1], second.shape[1]
    pooled -= pooled.mean(1, keepdims=True)  # now the first side's sum goes with the difference
    observed = abs(pooled[:, :ones].sum()) - 1e-9 * np.abs(pooled).max()
    if math.comb(ones + others, ones) ** tasks <= _MOST:
        hands, sums = np.array(list(itertools.combinations(range(ones + others), ones))), np.zeros(1)
        for task in pooled:
            sums = np.add.outer(sums, task[hands].sum(1)).ravel()
        return float(np.mean(np.abs(sums) >= observed))
    deals = draws(_MOST, tasks, ones + others).argsort()[..., :ones]
    sums = np.sort(pooled)[np.arange(tasks)[:, np.newaxis], deals].sum((1, 2))
    return (int(np.sum(np.abs(sums) >= observed)) + 1) / (_MOST + 1)


def smallest_p(tasks: int, seeds: int) -> float:
    """That which the test gives if every attempt of one side beats every attempt of the other."""
    return max(2 * math.exp(-tasks * (math.lgamma(2 * seeds + 1) - 2 * math.lgamma(seeds + 1))), 1 / (_MOST + 1))
