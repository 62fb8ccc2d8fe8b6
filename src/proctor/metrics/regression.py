"""Metrics of numbers. With several target columns, each is the mean over the columns."""

import numpy as np

from proctor.metrics.inputs import Array, Inputs, dense_ranks


def rmse(given: Inputs) -> float:
    return _root_mean_square(given.predicted - given.truth)


def rmsle(given: Inputs) -> float:
    return _root_mean_square(np.log1p(given.predicted) - np.log1p(given.truth))


def mae(given: Inputs) -> float:
    return float(np.abs(given.predicted - given.truth).mean())


def mape(given: Inputs) -> float:
    """As a fraction, with scikit-learn's guard against a true value of zero."""
    size = np.maximum(np.abs(given.truth), np.finfo(np.float64).eps)
    return float((np.abs(given.predicted - given.truth) / size).mean())


def smape(given: Inputs) -> float:
    """In percent, as in the M3 competition. Zero predicted for zero is no error."""
    size = np.abs(given.truth) + np.abs(given.predicted)
    errors = 200 * np.abs(given.predicted - given.truth) / np.where(size == 0, 1, size)
    return float(_mean_by_series(errors, given.series).mean())


def mase(given: Inputs) -> float:
    assert given.scales is not None
    return float((_mean_by_series(np.abs(given.predicted - given.truth), given.series) / given.scales).mean())


def pinball(given: Inputs) -> float:
    quantiles = np.asarray(given.quantiles)
    shortfall = given.truth - given.predicted
    return float(np.maximum(quantiles * shortfall, (quantiles - 1) * shortfall).mean())


def pearson(given: Inputs) -> float:
    return float(np.mean([_correlation(*pair) for pair in zip(given.truth.T, given.predicted.T, strict=True)]))


def spearman(given: Inputs) -> float:
    truth, predicted = (np.apply_along_axis(_mid_ranks, 0, side) for side in (given.truth, given.predicted))
    return pearson(Inputs(truth, predicted))


def _root_mean_square(errors: Array) -> float:
    return float(np.sqrt(np.square(errors, out=errors).mean(axis=0)).mean())


def _mean_by_series(errors: Array, series: Array | None) -> Array:
    by_row: Array = errors.mean(axis=1)
    return by_row if series is None else np.bincount(series, by_row) / np.bincount(series)


def _correlation(first: Array, second: Array) -> float:
    """Zero if either side is constant, where the usual formula has no value."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    # Scaled, so that the squares of very large or very small values stay in range.
    first, second = ((side - side.mean()) / np.ptp(side) for side in (first, second))
    return float(np.clip(first @ second / np.sqrt((first @ first) * (second @ second)), -1, 1))


def _mid_ranks(values: Array) -> Array:
    ranks = dense_ranks(values)
    counts = np.bincount(ranks)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[ranks])
