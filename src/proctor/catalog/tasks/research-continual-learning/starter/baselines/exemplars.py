"""Spend the whole state on samples, at a few bits a value, and classify by kernel ridge regression on them.

The samples are chosen by herding: one by one, so that their mean in the kernel's space stays near the class's.
"""

import numpy as np
from arrays import Bytes, Floats, Ints
from packing import COUNT, FEATURES, ROW, Field, pack, unpack

SLOTS = 5
FIELDS = [COUNT, Field(SLOTS * FEATURES, 3, -2.4, 2.4)]
WIDTH = 24.0
RIDGE = 0.1


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    state = np.zeros((classes, ROW), np.uint8) if state is None else state.copy()
    for label in np.unique(y):
        (count, old), new = kept(state[label]), x[y == label]
        # A stored sample stands for several of those that its class has had.
        weights = np.concatenate([np.full(len(old), count / max(len(old), 1)), np.ones(len(new))])
        chosen = herd(np.concatenate([old, new]), weights / weights.sum(), SLOTS)
        row = pack(FIELDS, count + len(new), np.resize(chosen, (SLOTS, FEATURES)))
        state[label, : len(row)] = row
    return state


def predict(state: Bytes, x: Floats) -> Ints:
    seen = np.flatnonzero(state[:, 0])
    by_class = [kept(row)[1] for row in state[seen]]
    samples, targets = np.vstack(by_class), np.eye(len(seen)).repeat([len(each) for each in by_class], axis=0)
    coefficients = np.linalg.solve(kernel(samples, samples) + RIDGE * np.eye(len(samples)), targets)
    return np.asarray(seen[(kernel(x, samples) @ coefficients).argmax(axis=1)])


def kept(row: Bytes) -> tuple[int, Floats]:
    """How many samples a class has had, and those that are stored."""
    counts, samples = unpack(FIELDS, row)
    count = round(counts.item())
    return count, samples.reshape(SLOTS, FEATURES)[:count]


def herd(candidates: Floats, weights: Floats, slots: int) -> Floats:
    similarity = kernel(candidates, candidates)
    target = similarity @ weights
    chosen: list[int] = []
    for _ in range(min(slots, len(candidates))):
        gain = target - similarity[:, chosen].sum(axis=1) / (len(chosen) + 1)
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
    return candidates[chosen]


def kernel(a: Floats, b: Floats) -> Floats:
    distances = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
    return np.asarray(np.exp(-distances / WIDTH))
