"""Ridge regression on a summary of the window and a random hidden layer over it, fitted to the given examples."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

UNITS = 400
PENALTY = 20.0
BATCH = 1000


def forecast(windows: Floats) -> Floats:
    examples = np.load(Path(os.environ["DATA_DIR"]) / f"examples-{windows.shape[1]}.npz")
    known, truth = features(examples["windows"]).astype(np.float64), examples["forecasts"]
    gram = known.T @ known + PENALTY * np.eye(known.shape[1])
    weights = np.linalg.solve(gram, known.T @ truth.reshape(len(truth), -1)).astype(np.float32)
    batches = np.split(windows, range(BATCH, len(windows), BATCH))
    return np.concatenate([features(batch) @ weights for batch in batches]).reshape(-1, *truth.shape[1:])


def features(windows: Floats) -> Floats:
    length = windows.shape[1]
    means = windows @ np.repeat(np.eye(length // 4, dtype=np.float32) / 4, 4, axis=0)
    changes = np.abs(np.diff(windows))
    roughness = [np.sqrt(changes[:, -span:].mean(axis=1)) * 3 for span in (4, 16, 64, length)]
    ranks = [np.sort(windows[:, -span:])[:, [0, span // 10, span // 2, -span // 10, -1]] for span in (16, 64, length)]
    summary = np.column_stack([windows[:, -6:], means[:, -8:], *roughness, *ranks, np.ones(len(windows), np.float32)])
    mixing = np.random.default_rng(0).standard_normal((summary.shape[1], UNITS), dtype=np.float32) / 10
    return np.column_stack([means, summary, np.maximum(summary @ mixing, 0)])
