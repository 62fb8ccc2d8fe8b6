"""The average of a decomposition, damped Holt-Winters smoothing and a boosted model of all the series.

Each of the three wins at some origin inside the training data, and their average does best overall. The
boosted model corrects the seasonal naive forecast in units of the MASE scale, so its loss is the metric.
"""

import os
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"
SEED = int(os.environ.get("PROCTOR_SEED", "0"))
SEASON = 12
HORIZON = 24
YEARS = 4
DAMPING = 0.98
ORIGINS = 20

Array = NDArray[np.float64]


def decomposition(y: Array) -> Array:
    """The seasonal shape of recent years, on the last year's level plus the long-run drift."""
    years = y[len(y) % SEASON :].reshape(-1, SEASON)
    levels = years.mean(axis=1)
    shape = years[-YEARS:].mean(axis=0) / levels[-YEARS:].mean()
    drift = (levels[-1] - levels[0]) / (len(levels) - 1)
    return np.outer(levels[-1] + drift * np.arange(1, HORIZON // SEASON + 1), shape).ravel()


def holt_winters(y: Array) -> Array:
    """Smooth with a grid of weights at once, and average the forecasts of the best few."""
    # Seasonal swings grow with the level. A root evens them out and, unlike a logarithm, accepts zeros.
    roots = np.cbrt(y)
    grid = np.meshgrid([0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7], [0, 0.003, 0.01], [0.05, 0.1, 0.2, 0.3, 0.45])
    alpha, beta, gamma = (axis.ravel() for axis in grid)
    start = roots[: 2 * SEASON].reshape(2, SEASON).mean(axis=0)
    level, trend, loss = np.full_like(alpha, start.mean()), np.zeros_like(alpha), np.zeros_like(alpha)
    season = np.tile((start - start.mean())[:, None], len(alpha))
    for month, value in enumerate(roots):
        error = value - level - DAMPING * trend - season[month % SEASON]
        level += DAMPING * trend + alpha * error
        trend = DAMPING * trend + beta * error
        season[month % SEASON] += gamma * error
        loss += np.abs(error)
    steps = np.arange(HORIZON)
    paths = level + np.outer(np.cumsum(DAMPING ** (steps + 1)), trend) + season[(len(y) + steps) % SEASON]
    forecast: Array = paths[:, loss.argsort()[:5]].mean(axis=1) ** 3
    return forecast


def describe(y: Array) -> tuple[Array, Array, float]:
    """Return a row of features for each step ahead, the seasonal naive forecast, and the MASE scale."""
    changes = y[SEASON:] - y[:-SEASON]
    scale = float(np.abs(changes).mean()) or 1.0
    years = y[-YEARS * SEASON :].reshape(YEARS, SEASON) / scale
    levels = years.mean(axis=1)
    shapes = years / np.maximum(levels, 1e-6)[:, None]
    # How far the last year strayed from the usual shape, month by month: noise that is unlikely to recur.
    strays = (shapes - shapes[-1]) * levels[-1]
    by_month = np.vstack([strays[:-1], strays.mean(axis=0), np.median(strays, axis=0), shapes[-1]]).T
    summary = [
        *np.diff(levels),
        *(changes[-months:].mean() / scale for months in (1, 3, 6)),
        *(-strays.mean(axis=0)[-months:].mean() for months in (1, 3, 6)),
        np.median(changes[-SEASON:]) / scale,
        changes.mean() / scale,
        np.abs(changes[-HORIZON:]).mean() / scale,
        levels[-1],
    ]
    months = np.arange(HORIZON) % SEASON
    rows = np.column_stack([np.arange(HORIZON), by_month[months], np.tile(summary, (HORIZON, 1))])
    return rows, y[-SEASON:][months], scale


def fit_correction(series: list[Array]) -> lgb.Booster:
    rng = np.random.default_rng(SEED)
    rows, targets = [], []
    for y in series:
        for origin in rng.permutation(np.arange(YEARS * SEASON, len(y)))[:ORIGINS]:
            features, naive, scale = describe(y[:origin])
            future = y[origin : origin + HORIZON]
            rows.append(features[: len(future)])
            targets.append((future - naive[: len(future)]) / scale)
    settings = {
        "objective": "l1",
        "learning_rate": 0.08,
        "min_data_in_leaf": 300,
        "feature_fraction": 0.7,
        "max_bin": 63,
        # Threads that wait for each other are slower than one when the cores are shared.
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "seed": SEED,
        "verbose": -1,
    }
    return lgb.train(settings, lgb.Dataset(np.vstack(rows), np.concatenate(targets)), num_boost_round=150)


def main() -> None:
    series = {name: y.to_numpy() for name, y in pd.read_csv(DATA / "train.csv").groupby("unique_id")["y"]}
    model = fit_correction(list(series.values()))

    steps = np.arange(1, HORIZON + 1)
    forecasts = []
    for name, y in series.items():
        features, naive, scale = describe(y)
        pooled = naive + scale * np.asarray(model.predict(features, num_threads=1))
        forecast = np.maximum((pooled + holt_winters(y) + decomposition(y)) / 3, 0)
        forecasts.append(pd.DataFrame({"unique_id": name, "ds": len(y) + steps, "y": forecast}))
    pd.concat(forecasts).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
