"""The nearest neighbour by Euclidean distance."""

import os
from pathlib import Path

import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"


def main() -> None:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    points = test.columns.drop("id")
    model = KNeighborsClassifier(n_neighbors=1).fit(train[points], train["species"])
    test[["id"]].assign(species=model.predict(test[points])).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
