"""QUANT: Dempster, Schmidt and Webb (2024), QUANT: A Minimalist Interval Method for Time Series Classification,
Data Mining and Knowledge Discovery, arXiv:2308.00928.

The features are quantiles of fixed, dyadic intervals of four views of a series. Extremely randomised trees learn
from them.

Departures from the paper and its code:
- If the training series have a short cycle, the differences between the medians of its phases are features too.
- It uses numpy in double precision where they use PyTorch in single, and fixes the forest's seed.
"""

import math
from itertools import pairwise

import numpy as np
from arrays import Floats, Labels
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import ExtraTreesClassifier

DEPTH = 6
POINTS_PER_QUANTILE = 4
SMOOTHING = 5
LONGEST_CYCLE = 12
CYCLE_COPIES = 3
"""Copies of the cycle's few features, so that the trees try them more often."""


def views(series: Floats) -> list[Floats]:
    """Return the series, its smoothed first difference, its second difference and its amplitude spectrum."""
    steps = np.pad(np.diff(series), ((0, 0), (SMOOTHING // 2, SMOOTHING // 2)), mode="edge")
    smoothed = sliding_window_view(steps, SMOOTHING, axis=1).mean(axis=2)
    return [series, smoothed, np.diff(series, n=2), np.abs(np.fft.rfft(series))]


def dyadic_intervals(length: int) -> list[tuple[int, int]]:
    """Return the whole, its halves, its quarters and so on, each level also shifted by half an interval."""
    intervals = []
    for level in range(min(DEPTH, length.bit_length())):
        parts = 2**level
        aligned = list(pairwise(length * part // parts for part in range(parts + 1)))
        intervals += aligned
        if length > 1.5 * parts:  # otherwise half are single points, and a shift would only repeat them
            shift = math.ceil(length / parts / 2)
            intervals += [(start + shift, stop + shift) for start, stop in aligned[:-1]]
    return intervals


def describe_interval(values: Floats) -> Floats:
    """Return evenly spaced quantiles of each row; every second one is centred, to show shape apart from level."""
    count = math.ceil(values.shape[1] / POINTS_PER_QUANTILE)
    quantiles: Floats = np.quantile(values, np.linspace(0, 1, count) if count > 1 else [0.5], axis=1).T
    quantiles[:, 1::2] -= values.mean(axis=1, keepdims=True)
    return quantiles


def strongest_cycle(series: Floats) -> int:
    """Return the short lag at which the series' steps are most alike, or 1 if they are alike at none."""
    steps = np.diff(series)
    alike = [np.mean(steps[:, lag:] * steps[:, :-lag]) / np.mean(steps**2) for lag in range(2, LONGEST_CYCLE + 1)]
    return 2 + int(np.argmax(alike)) if max(alike) > 0.6 else 1


def transform(series: Floats, cycle: int) -> Floats:
    pieces = [view[:, start:stop] for view in views(series) for start, stop in dyadic_intervals(view.shape[1])]
    features = [describe_interval(piece) for piece in pieces]
    if cycle > 1:
        phases = np.column_stack([np.median(series[:, phase::cycle], axis=1) for phase in range(cycle)])
        phases = (phases - phases.mean(axis=1, keepdims=True)) / (phases.std(axis=1, keepdims=True) + 1e-9)
        first, second = np.triu_indices(cycle, k=1)
        features += [phases[:, first] - phases[:, second]] * CYCLE_COPIES
    return np.hstack(features)


class Classifier:
    def fit(self, series: Floats, labels: Labels) -> None:
        self.cycle = strongest_cycle(series)
        self.forest = ExtraTreesClassifier(200, criterion="entropy", max_features=0.1, random_state=0)
        self.forest.fit(transform(series, self.cycle), labels)

    def predict(self, series: Floats) -> Labels:
        predicted: Labels = self.forest.predict(transform(series, self.cycle))
        return predicted
