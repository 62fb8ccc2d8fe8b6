"""Streaming linear discriminant analysis (Hayes and Kanan 2020), updated a stage at a time and rounded to fit."""

import numpy as np
from arrays import Bytes, Floats, Ints
from packing import COUNT, FEATURES, Field, pack, unpack

RIDGE = 0.3
UPPER = np.triu_indices(FEATURES, k=1)


def layout(classes: int) -> list[Field]:
    """Counts and means, then the variances and covariances within classes, at as many bits as are left."""
    bits = (312 * classes - 264) // len(UPPER[0])
    covariances = Field(len(UPPER[0]), bits, -0.12 * bits, 0.12 * bits)
    return [COUNT._replace(size=classes), Field(classes * FEATURES, 6, -3, 3), Field(FEATURES, 8, 0, 3), covariances]


def learn(state: Bytes | None, x: Floats, y: Ints, *, classes: int, capacity: int) -> Bytes:
    members = np.eye(classes)[y]
    counts, sums, products = members.sum(axis=0), members.T @ x, x.T @ x
    if state is not None:
        old_counts, old_means, old_scatter = unpacked(state)
        counts, sums = counts + old_counts, sums + old_counts[:, None] * old_means
        products += old_counts.sum() * old_scatter + old_means.T * old_counts @ old_means
    means = sums / counts.clip(1)[:, None]
    scatter = (products - means.T @ sums) / counts.sum()
    return np.append(np.uint8(classes), pack(layout(classes), counts, means, np.diag(scatter), scatter[UPPER]))


def predict(state: Bytes, x: Floats) -> Ints:
    counts, means, scatter = unpacked(state)
    seen = np.flatnonzero(counts)
    variances, axes = np.linalg.eigh(scatter)
    # Rounding can make a variance negative.
    directions = axes / (variances.clip(0) + RIDGE) @ axes.T @ means[seen].T
    scores = x @ directions - np.sum(means[seen].T * directions, axis=0) / 2
    return np.asarray(seen[scores.argmax(axis=1)])


def unpacked(state: Bytes) -> tuple[Floats, Floats, Floats]:
    """Each class's count and mean, and the scatter within classes. The first byte is the number of classes."""
    counts, means, variances, covariances = unpack(layout(int(state[0])), state[1:])
    upper = np.zeros((FEATURES, FEATURES))
    upper[UPPER] = covariances
    return counts, means.reshape(-1, FEATURES), upper + upper.T + np.diag(variances)
