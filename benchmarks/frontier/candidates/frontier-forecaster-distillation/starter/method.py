"""Your method."""

import numpy as np
from numpy.typing import NDArray


def forecast(collection: str, windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate the teacher's forecast for each window, as an array of shape (100000, 3, 32).

    collection: the sub-task's name.
    windows: of shape (100000, 256), each with a mean of 0 and a standard deviation of 1.
    """
    raise NotImplementedError
