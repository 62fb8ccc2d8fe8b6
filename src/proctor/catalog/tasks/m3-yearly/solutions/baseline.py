"""A random walk with drift: continue each series by its average yearly change."""

import os
from pathlib import Path

import pandas as pd

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"


def main() -> None:
    history = pd.read_csv(DATA / "train.csv").groupby("unique_id")["y"].agg(["first", "last", "size"])
    rows = pd.read_csv(DATA / "sample_submission.csv").join(history, on="unique_id")
    drift = (rows["last"] - rows["first"]) / (rows["size"] - 1)
    # Every series is positive, however steeply it has been falling.
    rows["y"] = (rows["last"] + drift * (rows["ds"] - rows["size"])).clip(lower=0)
    rows[["unique_id", "ds", "y"]].to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
