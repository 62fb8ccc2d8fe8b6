"""Logistic regression on raw pixels."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from sklearn.linear_model import LogisticRegression

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"


def pixels(table: pd.DataFrame) -> NDArray[np.float64]:
    return np.array([np.asarray(Image.open(DATA / path)).ravel() / 255 for path in table["image"]])


def main() -> None:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    model = LogisticRegression(max_iter=500).fit(pixels(train), train["digit"])
    test[["id"]].assign(digit=model.predict(pixels(test))).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
