"""Averages out part of the lattice's error between series with nearly the same distances, such as overlapping ones."""

import numpy as np
from kernels import Kernels
from tasks import Floats, Words

NEIGHBOURS = 8
SEARCH_COLUMNS = 48
FIT_COLUMNS = 320
BATCH = 50
STRENGTH = 0.45


def wiener_filter(kernels: Kernels, distances: Floats) -> tuple[Words, Floats]:
    """Pull each row toward its regression on its neighbours, the more so the better that regression fits."""
    profiles = np.log(distances, order="C")
    profiles -= profiles.mean(axis=0)
    levels = profiles.mean(axis=1)
    profiles -= levels[:, None]
    sources = kernels.nearest(profiles[:, :SEARCH_COLUMNS], NEIGHBOURS + 1)
    grams = []
    for start in range(0, len(profiles), BATCH):
        gaps = profiles[sources[start : start + BATCH, 1:]]
        gaps -= profiles[start : start + BATCH, None]
        grams.append(gaps @ gaps.transpose(0, 2, 1))
    covariances = np.concatenate(grams) / FIT_COLUMNS + 1e-7 * np.eye(NEIGHBOURS)
    solved = np.linalg.solve(covariances, np.ones((NEIGHBOURS, 1)))[..., 0]
    misfit = 1 / solved.sum(axis=1, keepdims=True)
    noise = kernels.task.noise**2
    pull = STRENGTH * noise / (misfit + 0.6 * noise)
    weights = np.hstack([1 - pull, pull * misfit * solved]) * np.exp(levels[:, None] - levels[sources])
    return sources, weights.astype(np.float32)


def smooth(kernels: Kernels, distances: Floats) -> None:
    """Filter the rows and the columns in place."""
    filters = [wiener_filter(kernels, view[:, :FIT_COLUMNS]) for view in (distances, distances.T)]
    for axis, (sources, weights) in enumerate(filters):
        kernels.blend(distances, axis, sources, weights)
