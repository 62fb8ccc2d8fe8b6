"""Your method."""

import numpy as np
from numpy.typing import NDArray


def estimate(network: str, observations: NDArray[np.int16]) -> NDArray[np.float32]:
    """Estimate the 40 sites of each window at five steps, as an array of shape (16000, 5, 40)."""
    raise NotImplementedError
