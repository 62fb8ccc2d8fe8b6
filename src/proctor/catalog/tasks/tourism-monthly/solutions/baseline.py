"""Classical decomposition: the seasonal shape of recent years, on the last level plus drift."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"
SEASON = 12
HORIZON = 24
YEARS = 4


def forecast(y: NDArray[np.float64]) -> NDArray[np.float64]:
    years = y[len(y) % SEASON :].reshape(-1, SEASON)
    levels = years.mean(axis=1)
    shape = years[-YEARS:].mean(axis=0) / levels[-YEARS:].mean()
    drift = (levels[-1] - levels[0]) / (len(levels) - 1)
    ahead = levels[-1] + drift * np.arange(1, HORIZON // SEASON + 1)
    return np.outer(ahead, shape).ravel()


def main() -> None:
    steps = np.arange(1, HORIZON + 1)
    forecasts = [
        pd.DataFrame({"unique_id": name, "ds": len(y) + steps, "y": forecast(y.to_numpy())})
        for name, y in pd.read_csv(DATA / "train.csv").groupby("unique_id")["y"]
    ]
    pd.concat(forecasts).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
