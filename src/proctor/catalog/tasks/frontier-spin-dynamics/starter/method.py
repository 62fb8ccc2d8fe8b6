"""Your method."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]


def predict(lattice: str, couplings: Codes, fields: Codes, kicks: Codes, down: Codes) -> NDArray[np.float32]:
    """Predict each spin's expected Z at 12 times, as an array of shape (80000, 12, 16)."""
    raise NotImplementedError
