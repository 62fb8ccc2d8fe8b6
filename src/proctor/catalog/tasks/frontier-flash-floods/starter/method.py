"""Your method."""

import numpy as np
from numpy.typing import NDArray


def predict(
    catchment: str, rain: NDArray[np.uint8], infiltration: NDArray[np.uint8], roughness: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Predict the depth in metres by storm, time and gauge, as an array of shape (50000, 16, 16)."""
    raise NotImplementedError
