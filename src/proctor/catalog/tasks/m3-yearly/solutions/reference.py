"""The average of a boosted model of growth, trained across all series, and two classical forecasts.

Series this short say little about their own dynamics, so the boosted model pools them. The Theta method and
the random walk with drift err differently from it, which is what makes the average pay.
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
HORIZON = 6
LAGS = 6

Array = NDArray[np.float64]


def drift(y: Array) -> Array:
    forecast: Array = y[-1] + (y[-1] - y[0]) / (len(y) - 1) * np.arange(1, HORIZON + 1)
    return forecast


def theta(y: Array) -> Array:
    """Exponential smoothing plus half the fitted trend (Assimakopoulos and Nikolopoulos 2000)."""
    alphas = np.linspace(0.1, 1, 19)
    levels, losses = np.full_like(alphas, y[0]), np.zeros_like(alphas)
    for value in y[1:]:
        losses += (value - levels) ** 2
        levels += alphas * (value - levels)
    best = losses.argmin()
    slope = np.polyfit(np.arange(len(y)), y, 1)[0]
    lag = (1 - (1 - alphas[best]) ** len(y)) / alphas[best]
    forecast: Array = levels[best] + slope / 2 * (np.arange(HORIZON) + lag)
    return forecast


def features(y: Array, category: int) -> Array:
    """Describe a history without its unit, in one row for each step ahead."""
    logs = np.log(y)
    growth = np.diff(logs)
    summary = [
        category,
        *growth[-LAGS:],
        growth[-3:].mean(),
        growth[-LAGS:].mean(),
        growth[-LAGS:].std(),
        growth.mean(),
        np.median(growth),
        growth.std(),
        (growth > 0).mean(),
        logs[-1] - logs.max(),
        logs[-1] - logs[-LAGS:].mean(),
        (y[-1] - y[0]) / (len(y) - 1) / y[-1],
    ]
    return np.array([[*summary, step] for step in range(1, HORIZON + 1)])


def fit_growth(series: dict[str, Array], categories: dict[str, int]) -> lgb.Booster:
    """Learn the mean yearly log growth up to each step, from every earlier origin of every series."""
    rows, targets, weights = [], [], []
    for name, y in series.items():
        for origin in range(LAGS + 1, len(y)):
            future = y[origin : origin + HORIZON]
            steps = np.arange(1, len(future) + 1)
            rows.append(features(y[:origin], categories[name])[: len(future)])
            targets.append(np.log(future / y[origin - 1]) / steps)
            # Absolute log error is close to sMAPE, in which a long series counts no more than a short one.
            weights.append(steps / (len(y) - LAGS))
    examples = lgb.Dataset(
        np.vstack(rows), np.concatenate(targets), weight=np.concatenate(weights), categorical_feature=[0]
    )
    settings = {
        "objective": "l1",
        "learning_rate": 0.04,
        "min_data_in_leaf": 100,
        "feature_fraction": 0.6,
        # Threads that wait for each other are slower than one when the cores are shared.
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "seed": SEED,
        "verbose": -1,
    }
    return lgb.train(settings, examples, num_boost_round=300)


def main() -> None:
    series = {name: y.to_numpy() for name, y in pd.read_csv(DATA / "train.csv").groupby("unique_id")["y"]}
    labels = pd.read_csv(DATA / "series.csv", index_col="unique_id")["category"]
    categories = labels.astype("category").cat.codes.to_dict()
    model = fit_growth(series, categories)

    steps = np.arange(1, HORIZON + 1)
    forecasts = []
    for name, y in series.items():
        growth = np.asarray(model.predict(features(y, categories[name]), num_threads=1))
        pooled = y[-1] * np.exp(growth * steps)
        classical = np.maximum((theta(y) + drift(y)) / 2, 0)
        forecast = (pooled + classical) / 2
        forecasts.append(pd.DataFrame({"unique_id": name, "ds": len(y) + steps, "y": forecast}))
    pd.concat(forecasts).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
