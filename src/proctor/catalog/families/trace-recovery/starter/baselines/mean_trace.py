"""The mean of all traces, for every trace."""

import numpy as np
from numpy.typing import NDArray


def recover(traces: NDArray[np.float64], instrument: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.tile(np.nanmean(traces, axis=0), (len(traces), 1))
