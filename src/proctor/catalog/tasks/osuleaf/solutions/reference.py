"""Random convolutions and a ridge classifier, in the manner of ROCKET (Dempster, Petitjean and Webb 2020).

An outline is a closed curve that may start anywhere. The convolutions wrap around and are pooled over the
whole curve, so the features do not depend on the starting point.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"
SEED = int(os.environ.get("PROCTOR_SEED", "0"))
TAPS = 9
DILATIONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
KERNELS = 100
THRESHOLDS = 3

Array = NDArray[np.float64]


def features(outlines: Array, train_rows: int) -> Array:
    """Pool each kernel's response; thresholds come from the first `train_rows` outlines alone."""
    rng = np.random.default_rng(SEED)
    columns = []
    for curves in (outlines, outlines - np.roll(outlines, 1, axis=1)):
        for dilation in DILATIONS:
            shifted = np.stack([np.roll(curves, tap * dilation, axis=1) for tap in range(TAPS)])
            for kernel in rng.normal(size=(KERNELS, TAPS)):
                response = np.einsum("k,kij->ij", kernel - kernel.mean(), shifted)
                thresholds = np.quantile(response[rng.integers(train_rows)], rng.random(THRESHOLDS))
                columns += [(response > threshold).mean(axis=1) for threshold in thresholds]
                columns.append(response.max(axis=1))
    return np.column_stack(columns)


def main() -> None:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    points = test.columns.drop("id")
    table = features(np.vstack([train[points], test[points]]), len(train))
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(alphas=np.logspace(-1, 4, 11)))
    model.fit(table[: len(train)], train["species"])
    test[["id"]].assign(species=model.predict(table[len(train) :])).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
