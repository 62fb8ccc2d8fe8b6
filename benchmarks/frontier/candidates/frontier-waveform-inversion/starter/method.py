"""Your method."""

import numpy as np
from numpy.typing import NDArray


def invert(survey: str, traces: NDArray[np.float16]) -> NDArray[np.float32]:
    """Estimate the speeds in metres a second by section, depth and distance, as an array of shape (1000, 64, 64)."""
    raise NotImplementedError
