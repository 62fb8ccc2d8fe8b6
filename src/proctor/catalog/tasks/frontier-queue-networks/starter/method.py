"""Your method."""

import numpy as np
from numpy.typing import NDArray


def predict(
    layout: str, changes: NDArray[np.int8], chances: NDArray[np.uint8], fill: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Predict the expected jobs in each buffer at 16 times, as an array of shape (80000, 16, 8)."""
    raise NotImplementedError
