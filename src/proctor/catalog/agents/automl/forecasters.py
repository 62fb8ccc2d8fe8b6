"""Forecasting methods. Each maps (history, horizon, season) to forecasts, for all series at once."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from task import Array

Forecaster = Callable[[Array, int, int], Array]

LEVEL_RATES = (0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0)


def last_value(history: Array, horizon: int, season: int) -> Array:
    return np.repeat(history[:, -1:], horizon, axis=1)


def seasonal_naive(history: Array, horizon: int, season: int) -> Array:
    return _last(history, season)[:, np.arange(horizon) % season]


def seasonal_median(history: Array, horizon: int, season: int) -> Array:
    cycles = _last(history, 5 * season).reshape(len(history), 5, season)
    return np.asarray(np.median(cycles, axis=1)[:, np.arange(horizon) % season])


def drift(history: Array, horizon: int, season: int) -> Array:
    changes = np.diff(history, axis=1)
    slope = np.nansum(changes, axis=1) / np.maximum(np.isfinite(changes).sum(axis=1), 1)
    return np.asarray(history[:, -1:] + np.outer(slope, np.arange(1, horizon + 1)))


def theta(history: Array, horizon: int, season: int) -> Array:
    """Simple smoothing with a drift of half the fitted line's slope (Hyndman and Billah 2003)."""
    times = np.where(np.isnan(history), np.nan, np.arange(history.shape[1]))
    times -= np.nanmean(times, axis=1, keepdims=True)
    slope = np.nansum(times * history, axis=1) / np.maximum(np.nansum(times**2, axis=1), 1e-12)
    line = np.outer(slope / 2, np.arange(history.shape[1] + horizon))
    return np.asarray(_smooth(history - line[:, :-horizon], horizon, (0.0,), (0.0,)) + line[:, -horizon:])


def damped_trend(history: Array, horizon: int, season: int) -> Array:
    return _smooth(history, horizon, (0.0, 0.03, 0.1, 0.3), (0.85, 0.95))


def pooled_regression(history: Array, horizon: int, season: int) -> Array:
    """One autoregression for all series, so that short series borrow from the others."""
    lags = max(4, 2 * season + 1)
    size = np.nanmean(np.abs(history), axis=1, keepdims=True) + 1e-12
    scaled = history / size
    # The latest windows are enough, and their number bounds the memory.
    width = min(history.shape[1], lags + 1 + 10_000_000 // (lags * len(history)))
    if width <= lags:
        return seasonal_naive(history, horizon, season)
    windows = sliding_window_view(scaled[:, -width:], lags + 1, axis=1).reshape(-1, lags + 1)
    windows = windows[np.isfinite(windows[:, 0])]
    if len(windows) < 3 * lags:
        return seasonal_naive(history, horizon, season)
    windows = windows / (np.abs(windows).mean(axis=1, keepdims=True) + 1e-12)
    past, change = windows[:, :-1], windows[:, -1] - windows[:, -2]
    weights = np.linalg.solve(past.T @ past + 1e-3 * np.eye(lags), past.T @ change)
    path = np.pad(_last(scaled, lags), ((0, 0), (0, horizon)))
    for step in range(horizon):
        # Clipped, because a fitted autoregression may be explosive.
        following = path[:, step + lags - 1] + path[:, step : step + lags] @ weights
        path[:, step + lags] = np.clip(following, -1e3, 1e3)
    return np.asarray(path[:, lags:] * size)


def adjusted(method: Forecaster) -> Forecaster:
    """Take the season out, forecast the rest, and put the season back."""

    def forecast(history: Array, horizon: int, season: int) -> Array:
        if season == 1:
            return method(history, horizon, 1)
        # A positive series usually swings in proportion to its level.
        relative = np.nanmin(history, axis=1, keepdims=True) > 0
        pattern = _seasonal_pattern(np.log(history, out=history.copy(), where=relative), season)
        swing = pattern[:, np.arange(-history.shape[1], horizon) % season]
        factor, offset = np.exp(np.where(relative, swing, 0)), np.where(relative, 0, swing)
        flat = (history - offset[:, :-horizon]) / factor[:, :-horizon]
        return np.asarray(method(flat, horizon, 1) * factor[:, -horizon:] + offset[:, -horizon:])

    return forecast


def _seasonal_pattern(history: Array, season: int) -> Array:
    """Each phase's departure from the moving average, starting with the phase that comes next."""
    average = pd.DataFrame(history.T).rolling(season, center=True).mean()
    if season % 2 == 0:
        average = (average + average.shift(-1)) / 2
    departures = np.pad(
        history - average.to_numpy().T, ((0, 0), (-history.shape[1] % season, 0)), constant_values=np.nan
    ).reshape(len(history), -1, season)
    # Patterns change slowly, so recent cycles count for more.
    weights = np.isfinite(departures) * 0.8 ** np.arange(departures.shape[1])[::-1, None]
    pattern = np.nansum(departures * weights, axis=1) / np.maximum(weights.sum(axis=1), 1e-12)
    return np.asarray(pattern - pattern.mean(axis=1, keepdims=True))


def _smooth(history: Array, horizon: int, trend_rates: tuple[float, ...], dampings: tuple[float, ...]) -> Array:
    """Exponential smoothing; each series takes the grid's parameters with the least one-step error."""
    alpha, beta, phi = np.array(list(product(LEVEL_RATES, trend_rates, dampings))).T
    values = _last(history, history.shape[1])
    level = np.repeat(values[:, :1], len(alpha), axis=1)
    trend, squares = np.zeros_like(level), np.zeros_like(level)
    for observed in values.T:
        error = observed[:, None] - level - phi * trend
        squares += error**2
        level += phi * trend + alpha * error
        trend = phi * trend + alpha * beta * error
    rows, best = np.arange(len(history)), squares.argmin(axis=1)
    reach = np.cumsum(phi[best, None] ** np.arange(1, horizon + 1), axis=1)
    return np.asarray(level[rows, best, None] + trend[rows, best, None] * reach)


def _last(history: Array, count: int) -> Array:
    """The last `count` values of each series; its first value stands in for any before its start."""
    start = np.isnan(history).sum(axis=1, keepdims=True)
    columns = np.maximum(np.arange(history.shape[1] - count, history.shape[1]), start)
    return np.take_along_axis(history, columns, axis=1)


FORECASTERS: dict[str, Forecaster] = {
    "last value": last_value,
    "seasonal naive": seasonal_naive,
    "seasonal median": seasonal_median,
    "drift": adjusted(drift),
    "theta": adjusted(theta),
    "damped trend": adjusted(damped_trend),
    "pooled regression": pooled_regression,
}
