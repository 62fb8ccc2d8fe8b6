"""The median of five readings, with missing ones taken as zero."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray


def recover(traces: NDArray[np.float64], instrument: NDArray[np.int64]) -> NDArray[np.float64]:
    padded = np.pad(np.nan_to_num(traces), ((0, 0), (2, 2)), mode="reflect")
    return np.sort(sliding_window_view(padded, 5, axis=1))[:, :, 2]
