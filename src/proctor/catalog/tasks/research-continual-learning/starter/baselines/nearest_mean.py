"""Nearest class mean: keep the count and the mean of each class."""

import numpy as np
from arrays import Bytes, Floats, Ints
from packing import COUNT, FEATURES, ROW, Field, pack, unpack

FIELDS = [COUNT, Field(FEATURES, 15, -8, 8)]


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    state = np.zeros((classes, ROW), np.uint8) if state is None else state.copy()
    for label in np.unique(y):
        (count, mean), new = unpack(FIELDS, state[label]), x[y == label]
        row = pack(FIELDS, count + len(new), (count * mean + new.sum(axis=0)) / (count + len(new)))
        state[label, : len(row)] = row
    return state


def predict(state: Bytes, x: Floats) -> Ints:
    seen = np.flatnonzero(state[:, 0])
    means = np.array([unpack(FIELDS, row)[1] for row in state[seen]])
    return np.asarray(seen[np.square(x[:, None] - means).sum(axis=2).argmin(axis=1)])
