"""Your method."""

import numpy as np
from numpy.typing import NDArray


def forecast(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate the teacher's forecast for each window, as an array of shape (len(windows), 3, 32).

    windows: rows of 128, 256 or 384 values, each with a mean of 0 and a standard deviation of 1.
    """
    raise NotImplementedError
