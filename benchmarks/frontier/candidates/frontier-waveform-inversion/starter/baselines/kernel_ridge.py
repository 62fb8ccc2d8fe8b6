"""Kernel ridge regression on first arrivals, envelopes and waveforms, fitted to media that it simulates."""

import numpy as np
from numpy.typing import NDArray
from simulator import SIZE, Floats, draw, simulate

EXAMPLES = 1500
RIDGE = 0.03


def invert(survey: str, traces: NDArray[np.float16]) -> Floats:
    speeds = draw(EXAMPLES, np.random.default_rng(0))
    kernel = np.zeros((EXAMPLES + len(traces), EXAMPLES))
    for features in views(np.concatenate([simulate(survey, speeds), traces]).astype(np.float32)):
        flat = features.reshape(len(features), -1)
        flat = flat - flat[:EXAMPLES].mean(axis=0)
        norms = np.square(flat).sum(axis=1)
        squares = norms[:, None] + norms[:EXAMPLES] - 2 * flat @ flat[:EXAMPLES].T
        kernel += np.exp(-squares / (4 * norms[:EXAMPLES].mean()))
    mean = speeds.mean(axis=0)
    weights = np.linalg.solve(kernel[:EXAMPLES] + RIDGE * np.eye(EXAMPLES), (speeds - mean).reshape(EXAMPLES, -1))
    return np.asarray(mean + (kernel[EXAMPLES:] @ weights).reshape(-1, SIZE, SIZE), dtype=np.float32)


def views(traces: Floats) -> list[Floats]:
    """The times at which each trace's energy passes some levels, its envelope, and its lowest frequencies."""
    energy = np.square(traces)
    running = np.cumsum(energy, axis=3)
    running /= running[..., -1:]
    arrivals = np.stack([(1 - running / level).clip(0).sum(axis=3) for level in (0.002, 0.05, 0.5)], axis=3)
    envelope = np.log(energy.reshape(*energy.shape[:3], -1, 4).sum(axis=4) + 1e-4)
    low = np.fft.rfft(traces)[..., 1:6]
    return [arrivals, envelope, (low / (np.abs(low) + 1e-6)).view(np.float32)]
