"""What came before each row of a table of events. Rows are in order of time, and groups are whole numbers from 0."""

import numpy as np
from numpy.typing import ArrayLike

from proctor.metrics.inputs import Array


def previous(groups: Array) -> Array:
    """Returns the row that came before each in its group, or -1."""
    order = np.argsort(groups, kind="stable")
    before = np.full(len(groups), -1)
    before[order[1:]] = np.where(groups[order[1:]] == groups[order[:-1]], order[:-1], -1)
    return before


def earlier_sum(groups: Array, values: ArrayLike = 1, times: Array | None = None, window: int = 0) -> Array:
    """Returns the sum of `values` over each row's earlier rows in its group; by default their number.

    With `times`, which are whole numbers from 0, only rows that are at most `window` older count.
    """
    order = np.argsort(groups, kind="stable")
    keys = groups[order].astype(np.int64)
    if times is None:
        starts = np.searchsorted(keys, keys)
    else:
        keys = keys * (int(times.max()) + window + 1) + times[order]
        starts = np.searchsorted(keys, keys - window)
    running = np.concatenate([[0], np.cumsum(np.broadcast_to(values, len(groups))[order])])
    sums = np.empty_like(running[1:])
    sums[order] = running[:-1] - running[starts]
    return sums


def pairs(first: Array, second: Array) -> Array:
    """Returns a group for each combination of two groups."""
    return np.asarray(first.astype(np.int64) * (int(second.max()) + 1) + second)
