"""Outcomes of tasks, pooled into the independent units that intervals and tests count."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = Sequence[Hashable] | None
"""One for each task. Tasks with the same label share their data. None if every task is independent."""


@dataclass(frozen=True)
class Units:
    """The units of some tasks. A mean is over tasks, so a unit weighs as much as it has tasks."""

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
        """How many units of one size would give as sure a mean as these, with `more` independent tasks added."""
        return (len(self.of_task) + more) ** 2 / (int(self.sizes @ self.sizes) + more)

    def means(self, values: Floats) -> Floats:
        """From a value or a row for each task to one for each unit."""
        sums = np.zeros((len(self), *values.shape[1:]))
        np.add.at(sums, self.of_task, values)
        return (sums.T / self.sizes).T

    def weighted(self, rows: Floats) -> Floats:
        """A row for each unit, scaled so that the plain mean of those rows is the mean over tasks."""
        return self.means(rows) * (len(self) * self.weights)[:, np.newaxis]

    def variance(self, means: Floats) -> float:
        """The variance among equal units that would make a mean as unsure as the weighted mean of these is.

        It is the greater of two estimates. The first takes all units to vary alike, and the jackknife also holds
        where a large unit is noisier than the rest. For units of one size both are the plain variance.
        """
        count, weights = len(self), self.weights
        alike = float(means.var()) * count / self.effective()
        left_out = weights * (means - weights @ means) / (1 - weights)
        return max(alike, float(left_out @ left_out) * (count - 1) ** 2 / count)
