"""Warping of coarse copies, corrected by a regression on some exact distances."""

import numpy as np
from elastic import Floats, exact

COARSE_LENGTH = 16
EXACT_PAIRS = 1500
BATCH = 50


def distances(kind: str, queries: Floats, references: Floats) -> Floats:
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(len(queries), size=EXACT_PAIRS), rng.integers(len(references), size=EXACT_PAIRS)
    truth = np.log(exact(kind, queries, references, rows, columns))

    coarse = np.log(coarse_warping(queries, references) + 0.3)
    across = averaged(queries, 128) @ averaged(references, 128).T / 128
    left, right = summaries(queries), summaries(references)
    products = (left[rows, :, None] * right[columns, None]).reshape(EXACT_PAIRS, -1)
    pairwise = [coarse, np.square(coarse), across]
    design = np.column_stack([*(each[rows, columns] for each in pairwise), products]).astype(np.float64)
    weights = np.linalg.solve(design.T @ design + 0.3 * np.eye(design.shape[1]), design.T @ truth).astype(np.float32)

    estimate = left @ weights[len(pairwise) :].reshape(left.shape[1], -1) @ right.T
    for weight, each in zip(weights, pairwise, strict=False):
        estimate += weight * each
    return np.asarray(np.exp(estimate))


def averaged(series: Floats, length: int) -> Floats:
    return np.asarray(series.reshape(len(series), length, -1).mean(axis=2))


def coarse_warping(queries: Floats, references: Floats) -> Floats:
    short = averaged(queries, COARSE_LENGTH), averaged(references, COARSE_LENGTH)
    rows, columns = np.divmod(np.arange(BATCH * len(references)), len(references))
    blocks = [exact("dtw", block, short[1], rows, columns) for block in np.split(short[0], len(queries) // BATCH)]
    return np.concatenate(blocks).reshape(len(queries), -1)


def summaries(series: Floats) -> Floats:
    """A constant, and each series' range, ends and roughness, scaled to about 1."""
    roughness = [np.abs(np.diff(averaged(series, length))).mean(axis=1) for length in (1024, 256, 64, 16)]
    ends = averaged(series, 32)[:, [0, -1]].T
    features = np.column_stack([*roughness, *ends, series.min(axis=1), series.max(axis=1), np.abs(series).mean(axis=1)])
    scaled = np.clip((features - features.mean(axis=0)) / features.std(axis=0), -3, 3)
    return np.column_stack([np.full(len(series), 3, dtype=np.float32), scaled])
