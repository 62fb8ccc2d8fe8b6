"""Kernel ridge regression on each zone's stored water and roughness, fitted to the examples."""

import os
from pathlib import Path

import numpy as np
from simulator import PERIODS, Bytes, Floats

RIDGE = 0.003
BATCH = 5000


def predict(catchment: str, rain: Bytes, infiltration: Bytes, roughness: Bytes) -> Floats:
    examples = np.load(Path(os.environ["DATA_DIR"]) / "examples" / f"{catchment}.npz")
    known = features(examples["rain"], examples["infiltration"], examples["roughness"])
    centre, depths = known.mean(axis=0), examples["depths"]
    known -= centre
    width, mean = 16 * np.square(known).sum(axis=1).mean(), depths.mean(axis=0)

    def kernel(rows: Floats) -> Floats:
        squares = np.square(rows).sum(axis=1)[:, None] + np.square(known).sum(axis=1) - 2 * rows @ known.T
        return np.asarray(np.exp(-squares / width))

    weights = np.linalg.solve(kernel(known) + RIDGE * np.eye(len(known)), (depths - mean).reshape(len(known), -1))
    batches = np.array_split(features(rain, infiltration, roughness) - centre, 1 + len(rain) // BATCH)
    estimates = np.concatenate([kernel(batch) @ weights.astype(np.float32) for batch in batches])
    return np.asarray((mean + estimates.reshape(-1, *mean.shape)).clip(0))


def features(rain: Bytes, infiltration: Bytes, roughness: Bytes) -> Floats:
    stored = np.zeros(rain.shape, dtype=np.float32)
    for period in range(PERIODS):
        stored[:, period] = (0.85 * stored[:, period - 1] + rain[:, period] - infiltration).clip(0)
    parts = np.sqrt(stored), np.log(roughness, dtype=np.float32) * 2, infiltration / np.float32(4)
    return np.column_stack([each.reshape(len(rain), -1) for each in parts])
