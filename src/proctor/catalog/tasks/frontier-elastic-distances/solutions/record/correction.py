"""Learns the lattice's relative errors on the given series from a sample of exact distances.

The errors are modelled as a bilinear form in kernel features of the two series, plus an effect for each series.
"""

import numpy as np
from tasks import Floats, Ints

COMPONENTS = 24
LANDMARKS = 96
RIDGE = 12.0
SERIES_RIDGE = 25.0
ITERATIONS = 4


def kernel_features(summaries: Floats) -> Floats:
    """Uncorrelated Nystroem features of an exponential kernel, and a constant."""
    points = (summaries - summaries.mean(axis=0)) / (summaries.std(axis=0) + 1e-6)
    values, vectors = np.linalg.eigh(points.T @ points / len(points))
    points = points @ (vectors[:, -COMPONENTS:] / (values[-COMPONENTS:] + 1e-3) ** 0.25)
    points /= np.sqrt(np.square(points).sum(axis=1).mean())
    norms = np.square(points).sum(axis=1)
    squares = norms[:, None] + norms[:LANDMARKS] - 2 * points @ points[:LANDMARKS].T
    kernel = np.exp(-0.7 * np.sqrt(np.abs(squares) + 0.01))
    values, vectors = np.linalg.eigh(kernel[:LANDMARKS])
    features = kernel @ (vectors / np.sqrt(np.abs(values) + 1e-3))
    features -= features.mean(axis=0)
    features /= np.sqrt(np.square(features).sum(axis=1).mean())
    features = features @ np.linalg.eigh(features.T @ features)[1]
    return np.column_stack([features, np.full(len(features), 0.6, np.float32)])


def bilinear_ridge(left: Floats, right: Floats, targets: Floats) -> Floats:
    """The W for which left[n] @ W @ right[n] is about targets[n], by preconditioned conjugate gradients."""
    diagonal = np.outer(np.square(left).mean(axis=0), np.square(right).sum(axis=0)) + RIDGE
    residual = left.T @ (right * targets[:, None])
    weights, direction = np.zeros_like(residual), residual / diagonal
    size = np.vdot(residual, direction)
    for _ in range(ITERATIONS):
        image = left.T @ (right * np.vecdot(left @ direction, right)[:, None]) + RIDGE * direction
        step = size / (np.vdot(direction, image) + 1e-30)
        weights += step * direction
        residual -= step * image
        previous, size = size, np.vdot(residual, residual / diagonal)
        direction = residual / diagonal + size / (previous + 1e-30) * direction
    return weights


def fit(left: Floats, right: Floats, rows: Ints, columns: Ints, errors: Floats) -> tuple[Floats, Floats]:
    """Return factors A and B, such that the errors of all pairs are about A @ B.T, from each series' summaries."""
    centre = np.median(errors)
    limit = 2.5 * np.abs(errors - centre).mean()
    residual = np.clip(errors - centre, -limit, limit)
    a, b = kernel_features(left), kernel_features(right)
    a = a @ bilinear_ridge(a[rows], b[columns], residual)
    residual -= np.vecdot(a[rows], b[columns])
    row_effects, column_effects = (
        np.bincount(index, residual, count) / (np.bincount(index, None, count) + SERIES_RIDGE)
        for index, count in ((rows, len(a)), (columns, len(b)))
    )
    a = np.column_stack([a, row_effects + centre, np.ones(len(a))])
    b = np.column_stack([b, np.ones(len(b)), column_effects])
    return a.astype(np.float32), b.astype(np.float32)
