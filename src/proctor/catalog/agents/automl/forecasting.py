"""Backtest every forecaster on the end of the training data, and blend the good ones."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from blending import blend, choose_weights, describe
from forecasters import FORECASTERS, Forecaster, seasonal_naive
from metrics import point_error
from panel import find_season, read_panel
from task import Array, Predictions, Task, UnsupportedTaskError, say


@dataclass(frozen=True)
class Backtest:
    pasts: list[Array]  # the history up to each origin
    truth: Array  # what followed, for all origins, stacked
    scale: Array  # for each row of the truth, the size of a naive error


def solve(task: Task) -> Iterator[Predictions]:
    if len(task.targets) > 1 and not task.quantiles:
        raise UnsupportedTaskError("a forecast needs one target column, or one for each quantile")
    panel = read_panel(task)
    history, horizon = panel.history, int(panel.steps.max()) + 1
    season = task.season if task.season > 1 else find_season(history)
    floor = 0.0 if task.metric == "rmsle" or np.nanmin(history) >= 0 else -np.inf
    say(f"Found {len(history)} series of up to {history.shape[1]} steps; season {season}, horizon {horizon}.")

    def run(method: Forecaster, past: Array, steps: int) -> Array:
        return np.asarray(np.maximum(method(past, steps, season), floor))

    yield dict.fromkeys(task.targets, run(seasonal_naive, history, horizon)[panel.rows, panel.steps])
    test = _backtest(history, horizon, task.season)
    if test is None:
        say("The series are too short to backtest; keeping the naive forecast.")
        return

    def loss(predicted: Array) -> float:
        return point_error(task.metric, test.truth, predicted, test.scale)

    held_out, forecasts = {}, {}
    for name, method in FORECASTERS.items():
        held_out[name] = np.vstack([run(method, past, test.truth.shape[1]) for past in test.pasts])
        forecasts[name] = run(method, history, horizon)
        say(f"  {name}: backtest error {loss(held_out[name]):.4g}")
        if time.monotonic() > task.deadline:
            break
    weights = choose_weights(held_out, loss)
    say(f"Chose {describe(weights)}: backtest error {loss(blend(held_out, weights)):.4g}.")

    point = blend(forecasts, weights)
    columns = [point]
    if task.quantiles:
        errors = (test.truth - blend(held_out, weights)) / test.scale
        scale = _naive_error(history, task.season)
        columns = [point + scale * offsets for offsets in _error_quantiles(errors, task.quantiles, horizon)]
    yield {
        name: np.maximum(column, floor)[panel.rows, panel.steps]
        for name, column in zip(task.targets, columns, strict=True)
    }


def _backtest(history: Array, horizon: int, lag: int) -> Backtest | None:
    lengths = np.isfinite(history).sum(axis=1)
    steps = min(horizon, int(np.median(lengths)) // 3)
    if steps == 0:
        return None
    pasts, truths = [], []
    # With few series it takes more origins to tell the methods apart.
    for origin in range(int(np.clip(100 // len(history), 3, 10))):
        cut = steps + origin * max(1, steps // 2)
        usable = history[lengths - cut >= np.maximum(2, lengths // 2)]
        if len(usable):
            pasts.append(usable[:, :-cut])
            truths.append(usable[:, -cut:][:, :steps])
    if not pasts:
        return None
    return Backtest(pasts, np.vstack(truths), np.vstack([_naive_error(past, lag) for past in pasts]))


def _naive_error(history: Array, lag: int) -> Array:
    """MASE's denominator. A flat or short series takes the others' mean, so that it cannot dominate."""
    changes = np.abs(history[:, lag:] - history[:, :-lag])
    scale = np.nansum(changes, axis=1) / np.maximum(np.isfinite(changes).sum(axis=1), 1)
    return np.where(scale > 0, scale, scale.mean() or 1.0)[:, None]


def _error_quantiles(errors: Array, quantiles: list[float], horizon: int) -> Array:
    """Quantiles by step. Neighbouring steps are pooled until there are about 200 errors to go on."""
    reach = 100 // len(errors)
    steps = np.minimum(np.arange(horizon), errors.shape[1] - 1)
    pools = (errors[:, max(0, step - reach) : step + reach + 1] for step in steps)
    return np.array([np.quantile(pool, quantiles) for pool in pools]).T
