"""Greedy search: mask the point that most supports the prediction, by gradient x input, then query again."""

import math

import numpy as np
from queries import Floats, Queries

# No sub-task masks more of the highest points than this.
DEPTH = 8


class Explainer:
    def __init__(self, series: Floats, logits: Floats, budget: int, seed: int) -> None:
        self.series, self.predicted = series, logits.argmax(axis=1)
        self.per_round = math.ceil(DEPTH / budget)
        self.found = np.empty((len(series), 0), dtype=np.int64)
        self.effects = np.zeros((len(series), series[0].size))

    def ask(self) -> Queries | None:
        if self.found.shape[1] >= DEPTH:
            return None
        masked = self.series.reshape(len(self.series), -1).copy()
        np.put_along_axis(masked, self.found, 0.0, axis=1)
        return masked.reshape(self.series.shape)[:, None], self.predicted[:, None]

    def tell(self, logits: Floats, gradients: Floats) -> None:
        support = (gradients[:, 0] * self.series).reshape(len(self.series), -1)
        self.effects += support
        np.put_along_axis(support, self.found, -np.inf, axis=1)
        self.found = np.hstack([self.found, np.argsort(-support, axis=1)[:, : self.per_round]])

    def attribute(self) -> Floats:
        """Rank the points found in the order of finding, and the others below them by their mean effect."""
        attributions = np.abs(self.effects)
        leads = attributions.max() + np.arange(self.found.shape[1], 0, -1)
        np.put_along_axis(attributions, self.found, leads[None], axis=1)
        return attributions.reshape(self.series.shape)
