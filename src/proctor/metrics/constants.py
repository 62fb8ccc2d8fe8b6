"""Finding the constant prediction that a metric scores best, which is a task's trivial anchor."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from proctor.metrics.inputs import Array, Inputs
from proctor.metrics.metric import Metric

_GRID = 200


def constant_predictions(metric: Metric, given: Inputs) -> list[Array]:
    """Returns constant predictions, of the shape of `given.predicted`, among which is the best for numeric answers."""
    candidates: list[Array | float]
    if metric.best_constant:
        candidates = [metric.best_constant(given)]
    elif metric.domains(given.predicted.shape[1])[0] == "binary":
        candidates = [0.0, 1.0]
    elif metric.is_survival:
        candidates = [0.0]
    elif metric.takes_quantiles:
        candidates = [column_quantiles(given)]
    elif metric.has_column_per_class:
        candidates = [column_means(given)]
    else:
        sign = 1 if metric.direction == "lower" else -1
        candidates = [column_means(given), best_true_values(lambda one: sign * metric.score(one), given)]
    return [np.broadcast_to(candidate, given.predicted.shape) for candidate in candidates]


def any_constant(given: Inputs) -> float:
    """Returns 0, for a metric of ranking or correlation, which scores all constants equally."""
    return 0.0


def column_means(given: Inputs) -> Array:
    return np.asarray(given.truth.mean(axis=0))


def column_quantiles(given: Inputs) -> Array:
    """Returns, for each target column, the answers' quantile that it predicts: by default the median."""
    levels = np.broadcast_to(given.quantiles, given.predicted.shape[1])
    columns = np.broadcast_to(given.truth, given.predicted.shape).T
    pairs = zip(columns, levels, strict=True)
    return np.array([np.quantile(column, level, method="inverted_cdf") for column, level in pairs])


def best_true_values(error: Callable[[Inputs], float], given: Inputs) -> Array:
    """Returns, for each column, the true value that has the lowest `error` as a constant prediction."""
    with np.errstate(all="ignore"):
        return np.array([_search(error, replace(given, truth=column[:, None])) for column in given.truth.T])


def _search(error: Callable[[Inputs], float], given: Inputs) -> float:
    """Searches one column's values on finer and finer grids."""
    values = np.unique(given.truth)
    while True:
        step = max(1, len(values) // _GRID)
        errors = [error(replace(given, predicted=np.full(given.truth.shape, value))) for value in values[::step]]
        best = int(np.argmin(errors)) * step
        if step == 1:
            return float(values[best])
        values = values[max(0, best - step) : best + step + 1]
