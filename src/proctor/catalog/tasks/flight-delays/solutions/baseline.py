"""Logistic regression on the hour, the airline and the route; the side tables are not used."""

import os
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"


def features(flights: pd.DataFrame) -> pd.DataFrame:
    return flights[["carrier", "origin", "dest"]].assign(hour=flights["sched_dep_time"] // 100)


def main() -> None:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression(max_iter=300))
    model.fit(features(train), train["delayed"])
    test[["id"]].assign(delayed=model.predict_proba(features(test))[:, 1]).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
