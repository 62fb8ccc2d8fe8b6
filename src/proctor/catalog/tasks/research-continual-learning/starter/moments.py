"""Adding samples to a class of which only the moments were kept."""

import numpy as np
from arrays import Floats


def merged(count: float, mean: Floats, covariance: Floats, new: Floats) -> tuple[float, Floats, Floats]:
    """The count, the mean and the covariance of the old samples and the `new` ones together."""
    total = count + len(new)
    centre = (count * mean + new.sum(axis=0)) / total
    scatter = count * (covariance + np.outer(mean - centre, mean - centre)) + (new - centre).T @ (new - centre)
    return total, centre, scatter / total
