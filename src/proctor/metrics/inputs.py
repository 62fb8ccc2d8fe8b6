"""The arrays that a metric is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Inputs:
    """The answers and predictions to score, with their rows in the same order. A metric must not change them.

    Labels are encoded as whole numbers from 0, in the labels' own order.

    Attributes:
        truth: The answers, of shape (rows, answer columns).
        predicted: The predictions, of shape (rows, target columns).
        series: The number of each row's series, from 0. Given only to a metric that `averages_series`.
        scales: Each series' mean absolute seasonal change in training. Given only to one that is `scaled_by_season`.
        quantiles: The quantile that each target column predicts.
    """

    truth: Array
    predicted: Array
    series: Array | None = None
    scales: Array | None = None
    quantiles: tuple[float, ...] = (0.5,)


def dense_ranks(values: Array) -> Array:
    """Returns each value's rank from 0, where equal values share a rank and none is skipped."""
    return np.unique(values, return_inverse=True)[1]
