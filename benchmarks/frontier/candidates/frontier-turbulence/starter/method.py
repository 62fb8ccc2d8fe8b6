"""Your method."""

import numpy as np
from numpy.typing import NDArray


def predict(regime: str, start: NDArray[np.float32], parameters: NDArray[np.float32]) -> NDArray[np.float32]:
    """Predict each flow's coefficients at four times, as an array of shape (20000, 4, 112, 2)."""
    raise NotImplementedError
