"""A Gaussian for each class with a covariance of its own, after FeCAM (Goswami et al. 2023, arXiv:2309.14062).

A whole covariance does not fit. What is kept is the sign of each correlation, for as many pairs as there is room.
"""

import numpy as np
from arrays import Bytes, Floats, Ints
from moments import merged
from packing import COUNT, FEATURES, ROW, Field, pack, unpack

PAIRS = 368
FIELDS = [COUNT, Field(FEATURES, 4, -2, 2), Field(1, 8, 0, 3), Field(PAIRS, 1, -0.3, 0.3)]
"""The count, the mean, the average variance and the correlations."""
SHRINKAGE = 0.35
SHRINKAGE_SAMPLES = 16.0
ROWS, COLUMNS = (indices[:PAIRS] for indices in np.tril_indices(FEATURES, k=-1))


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    state = np.zeros((classes, ROW), np.uint8) if state is None else state.copy()
    for label in np.unique(y):
        count, mean, covariance = merged(*moments(state[label]), x[y == label])
        state[label] = pack(FIELDS, count, mean, np.diag(covariance).mean(), covariance[ROWS, COLUMNS])
    return state


def predict(state: Bytes, x: Floats) -> Ints:
    seen = np.flatnonzero(state[:, 0])
    distances = []
    for count, mean, covariance in map(moments, state[seen]):
        variances, axes = np.linalg.eigh(covariance)
        # Rounding can make a variance negative. Every class is given the same volume.
        variances = variances.clip(0) + (SHRINKAGE + SHRINKAGE_SAMPLES / count) * variances.mean()
        distances.append(np.square((x - mean) @ axes) @ (np.exp(np.log(variances).mean()) / variances))
    return np.asarray(seen[np.argmin(distances, axis=0)])


def moments(row: Bytes) -> tuple[float, Floats, Floats]:
    """The count, the mean and the covariance of a class."""
    count, mean, variance, correlations = unpack(FIELDS, row)
    lower = np.zeros((FEATURES, FEATURES))
    lower[ROWS, COLUMNS] = correlations
    return count.item(), mean, variance * (lower + lower.T + np.eye(FEATURES))
