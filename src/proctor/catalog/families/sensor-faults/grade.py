"""Average precision, in which times with equal predictions count together."""

import numpy as np

from proctor.generated.draw import Columns


def grade(submission: Columns, answers: Columns) -> float:
    _, rank, counts = np.unique(-submission["fault"], return_inverse=True, return_counts=True)
    found = np.bincount(rank, answers["fault"])
    return float(np.sum(found * np.cumsum(found) / np.cumsum(counts)) / np.sum(found))
