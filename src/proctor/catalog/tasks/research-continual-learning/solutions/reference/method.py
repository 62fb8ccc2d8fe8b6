"""A probabilistic principal component model of each class, with the few directions in which the class varies most.

Tipping and Bishop (1999), Mixtures of Probabilistic Principal Component Analysers, Neural Computation 11(2), 443-482.
A class's covariance is W W' plus one variance for all other directions, and both come from its eigenvalues in closed
form.

Departures from the paper:
- Each class has one analyser, not a mixture, and everything is rounded to fit the state.
- A class's own W W' is blended with the mean of all classes', the more so the fewer samples it has.
- The density has heavy tails, as a Student's t has, so that a sample far from all classes does not go to the widest.
- A class that comes again has its old and new moments merged.
"""

import numpy as np
from arrays import Bytes, Floats, Ints
from moments import merged
from packing import COUNT, FEATURES, ROW, Field, pack, unpack

RANK = 5
FIELDS = [COUNT, Field(FEATURES, 5, -2.2, 2.2), Field(RANK + 1, 4, -2.4, 1.6), Field(RANK * FEATURES, 2, -2, 2)]
"""The count, the mean, the logarithms of the directions' and the rest's deviations, and the directions."""
SHARED = 0.2
SHARED_SAMPLES = 4.0
RIDGE = 0.3
VOLUME = 0.3


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    state = np.zeros((classes, ROW), np.uint8) if state is None else state.copy()
    for label in np.unique(y):
        count, mean, low_rank, rest = model(state[label])
        count, mean, covariance = merged(count, mean, low_rank + rest * np.eye(FEATURES), x[y == label])
        variances, axes = np.linalg.eigh(covariance)
        rest = variances[:-RANK].mean()
        logs = np.log(np.append(variances[-RANK:] - rest, rest).clip(1e-6)) / 2
        state[label] = pack(FIELDS, count, mean, logs, axes[:, -RANK:] * np.sqrt(FEATURES))
    return state


def predict(state: Bytes, x: Floats) -> Ints:
    seen = np.flatnonzero(state[:, 0])
    counts, means, low_ranks, rests = (np.array(each) for each in zip(*map(model, state[seen]), strict=True))
    shared = np.average(low_ranks, axis=0, weights=counts)
    rest = (np.average(rests, weights=counts) + RIDGE) * np.eye(FEATURES)
    costs = []
    for count, mean, low_rank in zip(counts, means, low_ranks, strict=True):
        own = (1 - SHARED) * count / (count + SHARED_SAMPLES)
        variances, axes = np.linalg.eigh(own * low_rank + (1 - own) * shared + rest)
        distances = np.square((x - mean) @ axes) @ (1 / variances)
        costs.append(np.log(distances) + VOLUME * np.log(variances).mean())
    return np.asarray(seen[np.argmin(costs, axis=0)])


def model(row: Bytes) -> tuple[float, Floats, Floats, float]:
    """A class's count, its mean, its W W', and its variance in all other directions."""
    count, mean, logs, directions = unpack(FIELDS, row)
    loadings = directions.reshape(FEATURES, RANK)
    loadings = loadings / np.linalg.norm(loadings, axis=0) * np.exp(logs[:RANK])
    return count.item(), mean, loadings @ loadings.T, float(np.exp(2 * logs[RANK]))
