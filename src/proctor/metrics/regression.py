"""Metrics of numbers. With several target columns, each is the mean over the columns."""

import math
from functools import partial

import numpy as np

from proctor.metrics.constants import any_constant, best_true_values, column_means, column_quantiles
from proctor.metrics.inputs import Array, Inputs, dense_ranks
from proctor.metrics.metric import CORRELATION, ERROR, Metric, ProblemType, Scale

_NUMERIC: tuple[ProblemType, ...] = ("regression", "forecasting")
_error_metric = partial(Metric, direction="lower", scale=ERROR, problem_types=_NUMERIC)
_correlation_metric = partial(
    Metric, direction="higher", scale=CORRELATION, problem_types=_NUMERIC, best_constant=any_constant
)


def _rmse(given: Inputs) -> float:
    return _root_mean_square(given.predicted - given.truth)


rmse = _error_metric(_rmse, description="the root mean squared error", best_constant=column_means)


def _mae(given: Inputs) -> float:
    return float(np.abs(given.predicted - given.truth).mean())


mae = _error_metric(_mae, description="the mean absolute error", best_constant=column_quantiles)


def _rmsle(given: Inputs) -> float:
    return _root_mean_square(np.log1p(given.predicted) - np.log1p(given.truth))


rmsle = _error_metric(
    _rmsle,
    description="the root mean squared error of log(1 + value)",
    predicted="non_negative",
    truth="non_negative",
    best_constant=lambda given: np.expm1(np.log1p(given.truth).mean(axis=0)),
)


def _mape(given: Inputs) -> float:
    """Returns a fraction, with scikit-learn's guard against a true value of zero."""
    size = np.maximum(np.abs(given.truth), np.finfo(np.float64).eps)
    return float((np.abs(given.predicted - given.truth) / size).mean())


mape = _error_metric(
    _mape,
    scale=Scale(0, math.inf, "fraction"),
    description="the mean absolute error as a fraction of the truth",
    best_constant=partial(best_true_values, _mape),
    relative_to_truth=True,
)


def _smape(given: Inputs) -> float:
    """Returns a percentage, as in the M3 competition. Zero predicted for zero is no error."""
    size = np.abs(given.truth) + np.abs(given.predicted)
    errors = 200 * np.abs(given.predicted - given.truth) / np.where(size == 0, 1, size)
    return float(_mean_by_series(errors, given.series).mean())


smape = _error_metric(
    _smape,
    scale=Scale(0, 200, "percent"),
    description="the symmetric mean absolute percentage error",
    best_constant=partial(best_true_values, _smape),
    averages_series=True,
)


def _mase(given: Inputs) -> float:
    assert given.scales is not None
    return float((_mean_by_series(np.abs(given.predicted - given.truth), given.series) / given.scales).mean())


mase = _error_metric(
    _mase,
    description="each series' mean absolute error, divided by the mean absolute change of its history over {season}, "
    "and averaged over the series",
    problem_types=("forecasting",),
    one_target=True,
    best_constant=partial(best_true_values, _mase),
    averages_series=True,
    scaled_by_season=True,
)


def _pinball(given: Inputs) -> float:
    quantiles = np.asarray(given.quantiles)
    shortfall = given.truth - given.predicted
    return float(np.maximum(quantiles * shortfall, (quantiles - 1) * shortfall).mean())


pinball = _error_metric(
    _pinball, description="the pinball loss of the median", best_constant=column_quantiles, takes_quantiles=True
)


def _pearson(given: Inputs) -> float:
    return float(np.mean([_correlation(*pair) for pair in zip(given.truth.T, given.predicted.T, strict=True)]))


pearson = _correlation_metric(_pearson, description="Pearson's correlation with the truth")


def _spearman(given: Inputs) -> float:
    truth, predicted = (np.apply_along_axis(_mid_ranks, 0, side) for side in (given.truth, given.predicted))
    return _pearson(Inputs(truth, predicted))


spearman = _correlation_metric(_spearman, description="the rank correlation with the truth")


def _root_mean_square(errors: Array) -> float:
    return float(np.sqrt(np.square(errors, out=errors).mean(axis=0)).mean())


def _mean_by_series(errors: Array, series: Array | None) -> Array:
    by_row: Array = errors.mean(axis=1)
    return by_row if series is None else np.bincount(series, by_row) / np.bincount(series)


def _correlation(first: Array, second: Array) -> float:
    """Returns 0 if either side is constant, where the usual formula has no value."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    # Scaled, so that the squares of very large or very small values stay in range.
    first, second = ((side - side.mean()) / np.ptp(side) for side in (first, second))
    return float(np.clip(first @ second / np.sqrt((first @ first) * (second @ second)), -1, 1))


def _mid_ranks(values: Array) -> Array:
    ranks = dense_ranks(values)
    counts = np.bincount(ranks)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[ranks])
