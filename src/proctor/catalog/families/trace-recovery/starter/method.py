"""Your method. Grading calls `recover` once for each sub-task, and does not say which."""

import numpy as np
from numpy.typing import NDArray


def recover(traces: NDArray[np.float64], instrument: NDArray[np.int64]) -> NDArray[np.float64]:
    """Returns the signal behind each reading, in the shape of `traces`.

    Args:
        traces: A row for each trace, and a column for each moment. A reading that was not taken is NaN.
        instrument: For each trace, the instrument that recorded it: 0 or 1.
    """
    raise NotImplementedError
