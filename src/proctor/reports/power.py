"""The seeds or the tasks that it would take to show a difference as large as the one that was seen."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass

from proctor.reports.intervals import FEWEST_TASKS, Floats
from proctor.reports.permutations import smallest_p
from proctor.reports.student_t import critical_value
from proctor.reports.units import Labels, Units

POWER = 0.8
MOST = 10_000
"""A need for more is as good as one that cannot be met."""
_AS_GOOD_AS_NORMAL = 500


@dataclass(frozen=True)
class SampleSize:
    seeds: int | None
    tasks: int | None
    """Each is None if no number up to MOST would do, or if it cannot be told."""
    knows_seeds: bool
    """One seed does not show how much of the spread is the seeds' own."""


def needs(first: Floats, second: Floats, alpha: float, labels: Labels = None) -> SampleSize:
    """Both have a row for each task. The variance of a unit's difference is `between + within / seeds`.

    Further tasks are taken to be independent.
    """
    units, differences = Units.of(labels, len(first)), first.mean(1) - second.mean(1)
    seeds, size = (first.shape[1], second.shape[1]), abs(float(differences.mean()))
    tasks, knows_seeds = len(units), min(seeds) > 1
    shares = units.weights**2 * units.effective()  # of the variance of the mean
    within = [float(units.means(side).var(1, ddof=1) @ shares) if knows_seeds else 0.0 for side in (first, second)]
    of_seeds = within[0] / seeds[0] + within[1] / seeds[1]
    more_seeds = min(seeds) + 1

    def shows(variance: float, freedom: int) -> bool:
        freedom = min(freedom, _AS_GOOD_AS_NORMAL)
        errors = critical_value(freedom, alpha) + critical_value(freedom, 2 * (1 - POWER))
        return size >= errors * math.sqrt(variance)

    def seeds_show_it_here(count: int) -> bool:
        variance = sum(within) / count / units.effective()
        return smallest_p(tasks, count) < alpha and shows(variance, tasks * (2 * count - 2))

    if tasks < FEWEST_TASKS:
        return SampleSize(_fewest(more_seeds, seeds_show_it_here) if knows_seeds else None, None, knows_seeds)
    between = max(0.0, units.variance(units.means(differences)) * units.effective() / (tasks - 1) - of_seeds)

    def tasks_show_it(count: int) -> bool:
        more = count - len(first)
        return shows((between + of_seeds) / units.effective(more), tasks + more - 1)

    by_seeds = _fewest(more_seeds, lambda count: shows((between + sum(within) / count) / units.effective(), tasks - 1))
    by_tasks = _fewest(len(first) + 1, tasks_show_it)
    return SampleSize(by_seeds if knows_seeds else None, by_tasks, knows_seeds)


def _fewest(start: int, is_enough: Callable[[int], bool]) -> int | None:
    count = start + bisect.bisect_left(range(start, MOST + 1), True, key=is_enough)
    return count if count <= MOST else None
