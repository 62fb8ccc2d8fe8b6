"""95% intervals for a mean over tasks and for a difference on the same tasks, by a studentised bootstrap.

A task is drawn with all its seeds. Its mean varies with the task and with the seeds, so the spread of those means holds
both sources, each once: drawing the seeds again would count them twice. Tasks that share their data are drawn together,
as one unit. docs/reports.md#coverage has the coverage.
"""

import hashlib
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from proctor.core.schemas import Model
from proctor.reports.statistics import critical_value, two_sided_p

ALPHA = 0.05
Z = 1.959963984540054
FEWEST_TASKS = 5
"""The fewest independent tasks for which an interval is given."""

_RESAMPLES = 2000
_MOST_TO_RESAMPLE = 500
"""With more tasks, the bootstrap agrees with Student's t to within its own noise."""
_SMOOTHING = 0.3
"""Each resample's spread is mixed with the sample's, at the weight of so many tasks, or some would have none."""
_HEADROOM = 8
"""An unbounded measure is taken to end at 1, the reference, plus this multiple of the best lead over that."""
_UNSEEN = 2
"""An interval for a mean covers the effect of this many more attempts that all fail, or all reach the top."""

Floats = NDArray[np.float64]
Labels = Sequence[Hashable] | None
"""A label for each task, equal for tasks that share their data. None if all tasks are independent."""
Outcomes = Sequence[Sequence[float]] | Floats
"""For each task, one finite value for each seed. Tasks may differ in their number of seeds, and weigh the same."""


class Interval(Model):
    """An estimate over tasks, with its 95% interval and p-value."""

    estimate: float
    """The point estimate."""
    low: float | None = None
    """The lower end of the interval. None if the tasks are too few."""
    high: float | None = None
    """The upper end of the interval."""
    p_value: float | None = None
    """The two-sided p-value against 0. None if the tasks are too few."""
    tasks: int
    """The number of tasks."""


@dataclass(frozen=True)
class Units:
    """Tasks clustered into independent units. A mean is over tasks, so a unit is weighted by its size."""

    of_task: NDArray[np.intp]
    """The number of each task's unit."""
    sizes: NDArray[np.intp]

    @classmethod
    def of(cls, labels: Labels, tasks: int) -> "Units":
        numbers: dict[Hashable, int] = {}
        of_task = np.array([numbers.setdefault(label, len(numbers)) for label in labels or range(tasks)], np.intp)
        return cls(of_task, np.bincount(of_task))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def weights(self) -> Floats:
        return self.sizes / len(self.of_task)

    def effective(self, more: int = 0) -> float:
        """Returns the effective sample size of these units, with `more` independent tasks added."""
        return (len(self.of_task) + more) ** 2 / (int(self.sizes @ self.sizes) + more)

    def means(self, values: Floats) -> Floats:
        """Averages a value or a row for each task into one for each unit."""
        sums = np.zeros((len(self), *values.shape[1:]))
        np.add.at(sums, self.of_task, values)
        return (sums.T / self.sizes).T

    def weighted(self, rows: Floats) -> Floats:
        """A row for each unit, scaled so that the plain mean of those rows is the mean over tasks."""
        return self.means(rows) * (len(self) * self.weights)[:, np.newaxis]

    def variance(self, means: Floats) -> float:
        """Returns the variance among equal-sized units that would give the same error as these weighted means.

        It is the greater of two estimates. The first takes all units to vary alike, and the jackknife also holds
        where a large unit is noisier than the rest. For units of one size both are the plain variance.
        """
        count, weights = len(self), self.weights
        alike = float(means.var()) * count / self.effective()
        left_out = weights * (means - weights @ means) / (1 - weights)
        return max(alike, float(left_out @ left_out) * (count - 1) ** 2 / count)


def mean_interval(outcomes: Outcomes, most: float | None = None, labels: Labels = None) -> tuple[float, float] | None:
    """Returns the 95% interval for a mean of outcomes from 0 to `most`, or None if the tasks are too few.

    It holds each mean that the sample is near enough to, by the spread that there would be around that mean. So it
    leans away from the ends of the scale, as Wilson's does.
    """
    if len(units := Units.of(labels, len(outcomes))) < FEWEST_TASKS:
        return None
    of_tasks, seeds, is_yes_no = _of_tasks(outcomes, most)
    mean, means, tasks = float(of_tasks.mean()), units.means(of_tasks), units.effective()
    top = most or 1 + _HEADROOM * max(0, float(_every(outcomes).max()) - 1)
    weight = widest = Z**2 * top / tasks  # that of tasks which each give all or nothing
    if (room := mean * (1 - mean / top)) > 0:
        weight = min(_variance(means, units, 0) / room * _critical_value(means, top) ** 2 / (len(units) - 1), widest)
        if is_yes_no:  # no surer than if each attempt were a task of its own
            weight = max(weight, widest / seeds)
    centre, reach = mean + weight / 2, math.sqrt(weight * max(room, 0) + weight**2 / 4)
    low, high = ((centre + side * reach) / (1 + weight / top) for side in (-1, 1))
    # Attempts that score alike say nothing of the rare one that fails, or succeeds.
    unseen = _UNSEEN / (tasks * seeds + _UNSEEN)
    return max(0, min(low, mean * (1 - unseen))), min(top, max(high, mean + unseen * max(0, (most or 1) - mean)))


def paired_difference(first: Outcomes, second: Outcomes, most: float | None = None, labels: Labels = None) -> Interval:
    """Estimates first minus second. Both list the same tasks in the same order, but their seeds may differ."""
    (ones, seeds, is_yes_no), (others, other_seeds, is_too) = _of_tasks(first, most), _of_tasks(second, most)
    tasks, mean, seeds = len(ones), float((ones - others).mean()), 2 / (1 / seeds + 1 / other_seeds)
    if len(units := Units.of(labels, tasks)) < FEWEST_TASKS:
        return Interval(estimate=mean, tasks=tasks)
    differences, freedom = units.means(ones - others), len(units) - 1
    # A few tasks often all differ alike, which is no certainty.
    least = _one_changed(most or 1, seeds, units.effective()) if is_yes_no and is_too else 0
    variance = max(least, _variance(differences, units, least or _one_changed(mean, seeds, units.effective())))
    reach = _critical_value(differences, None, least) * math.sqrt(variance / freedom)
    # Resamples cannot tell a p-value as small as many comparisons need. Student's tail, laid through their 5%, can.
    p_value = two_sided_p(mean / reach * critical_value(freedom, ALPHA), freedom) if reach else 1.0
    bound = most or math.inf
    return Interval(
        estimate=mean, low=max(-bound, mean - reach), high=min(bound, mean + reach), p_value=p_value, tasks=tasks
    )


def draws(*shape: int) -> NDArray[np.uint32]:
    """Returns random numbers that are the same on each call, machine and release of numpy."""
    return np.frombuffer(hashlib.shake_128(b"proctor").digest(4 * math.prod(shape)), "<u4").reshape(shape)


def _of_tasks(outcomes: Outcomes, most: float | None) -> tuple[Floats, float, bool]:
    """Returns each task's mean, the harmonic mean of the seed counts, and whether all outcomes are binary."""
    if isinstance(outcomes, np.ndarray):
        means, seeds = outcomes.mean(1), float(outcomes.shape[1])
    else:
        means = np.array([np.mean(task) for task in outcomes])
        seeds = len(outcomes) / sum(1 / len(task) for task in outcomes)
    values = _every(outcomes)
    return means, seeds, bool(((values == 0) | (values == (most or 1))).all())


def _every(outcomes: Outcomes) -> Floats:
    return outcomes if isinstance(outcomes, np.ndarray) else np.concatenate(outcomes)


def _variance(values: Floats, units: Units, if_none: float) -> float:
    return units.variance(values) if _varies(values) else if_none


def _varies(values: Floats) -> bool:
    low, high = float(values.min()), float(values.max())
    return not math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-12)


def _one_changed(step: float, seeds: float, tasks: float) -> float:
    """The variance that half an outcome, changed by `step`, would give."""
    return (step / seeds) ** 2 / 2 / tasks


def _critical_value(values: Floats, top: float | None, least: float = 0) -> float:
    """How many standard errors 95% of the resamples stay within, and at least Student's t.

    With a `top`, the values lie between 0 and it, and their variance goes with the room on both sides of their mean.
    """
    tasks = len(values)
    student = critical_value(tasks - 1, ALPHA)
    if tasks > _MOST_TO_RESAMPLE or not _varies(values):
        return student
    mean = float(values.mean())
    centred = np.sort(values) - mean  # sorted, so that the order of the tasks does not matter
    shifts, squares = np.array([centred, centred**2]) @ _resamples(tasks)
    variance, variances = max(least, float(centred @ centred) / tasks), np.maximum(squares - shifts**2, least)
    if top:
        room, rooms = mean * (1 - mean / top), (mean + shifts) * (1 - (mean + shifts) / top)
        variances = np.divide(variances * room, rooms, out=np.full_like(rooms, variance), where=rooms > 1e-9 * room)
    pivots = shifts**2 / ((tasks * variances + _SMOOTHING * variance) / (tasks + _SMOOTHING))
    rank = round((1 - ALPHA) * _RESAMPLES)
    return max(student, math.sqrt((tasks - 1) * np.partition(pivots, rank)[rank]))


@lru_cache(maxsize=32)
def _resamples(tasks: int) -> Floats:
    """The share of each resample that each task makes up. Each has its mirror image, so a change of sign is exact."""
    half = _RESAMPLES // 2
    places = draws(half, tasks) % tasks + tasks * np.arange(half)[:, np.newaxis]
    shares = np.bincount(places.ravel(), minlength=half * tasks).reshape(half, tasks).T / tasks
    return np.hstack([shares, shares[::-1]])
