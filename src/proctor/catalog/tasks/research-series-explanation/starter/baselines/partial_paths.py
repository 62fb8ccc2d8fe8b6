"""TIMING: integrated gradients along paths on which random segments keep their true values.

Jang, Kim and Yang (2025), TIMING: Temporality-Aware Integrated Gradients for Time Series Explanation,
ICML 2025, arXiv:2506.05035.

Each step of the integral draws its own segments, each within one channel, and a point's attribution averages the
steps at which it was not retained. As in the authors' code, the output explained is the predicted class's probability.

Departures: the integral has as many steps as the budget allows (the authors' code defaults to 50) and takes their
midpoints, not their left ends. The number and lengths of the segments follow the series' shape by one rule, chosen on
the development data, where the authors set them for each data set.
"""

import numpy as np
from numpy.typing import NDArray
from queries import Floats, OneRound, probability_gradients

SEGMENTS_PER_CHANNEL = 1.5
# As shares of the series' length.
SHORTEST, LONGEST = 0.25, 1.0


def draw_segments(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return which points the segments cover, in an array of the shape (..., steps, channels)."""
    *draws, steps, channels = shape
    size = (*draws, round(SEGMENTS_PER_CHANNEL * channels), 1)
    lengths = rng.integers(round(SHORTEST * steps), round(LONGEST * steps), size, endpoint=True)
    starts = rng.integers(0, steps - lengths, endpoint=True)
    in_time = (starts <= np.arange(steps)) & (np.arange(steps) < starts + lengths)
    in_channel = rng.integers(channels, size=size) == np.arange(channels)
    covered: NDArray[np.bool_] = in_time.swapaxes(-1, -2) @ in_channel
    return covered


class Explainer(OneRound):
    def __init__(self, series: Floats, logits: Floats, budget: int, seed: int) -> None:
        super().__init__(series, logits, budget, seed)
        self.retained = draw_segments((len(series), budget, *series.shape[1:]), self.rng)

    def inputs(self) -> Floats:
        midpoints = (np.arange(self.budget) + 0.5) / self.budget
        return self.series[:, None] * np.where(self.retained, 1.0, midpoints[:, None, None])

    def attribute(self) -> Floats:
        moved = ~self.retained
        total = (probability_gradients(self.odds, self.gradients) * moved).sum(axis=1)
        attributions: Floats = self.series * total / np.maximum(moved.sum(axis=1), 1)
        return attributions
