"""Your method."""

import numpy as np
from numpy.typing import NDArray


def distances(kind: str, queries: NDArray[np.float32], references: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate the distance from each query to each reference, as an array of shape (4000, 4000).

    kind: `dtw`, `erp`, `msm` or `twe`.
    queries, references: each of shape (4000, 1024).
    """
    raise NotImplementedError
