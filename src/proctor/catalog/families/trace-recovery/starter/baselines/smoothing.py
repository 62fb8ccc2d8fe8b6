"""A mean of the nearby readings, weighted by their nearness, and drawn a little towards zero."""

import numpy as np
from numpy.typing import NDArray


def recover(traces: NDArray[np.float64], instrument: NDArray[np.int64]) -> NDArray[np.float64]:
    moments = np.arange(traces.shape[1])
    weights = np.exp(-((moments[:, None] - moments) ** 2) / 3)
    return np.asarray(np.nan_to_num(traces).clip(-4, 4) @ weights / (np.isfinite(traces) @ weights + 0.3))
