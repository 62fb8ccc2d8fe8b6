"""What a metric is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Inputs:
    """Rows agree between the arrays. Labels are whole numbers from 0, in the labels' own order."""

    truth: Array
    """One column for each answer column."""
    predicted: Array
    """One column for each target column."""
    series: Array | None = None
    """The number of each row's series, from 0, in a forecasting table."""
    scales: Array | None = None
    """For MASE: each series' mean absolute seasonal change in its training part."""
    quantiles: tuple[float, ...] = (0.5,)


def dense_ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
