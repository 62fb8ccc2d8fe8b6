"""Boosted trees on the counts of fragments."""

import lightgbm
import pandas as pd

from proctor_solutions.fragments import count_fragments
from proctor_solutions.plain_tables import read, submit


def main() -> None:
    train, test = read("train"), read("test")
    counts = count_fragments(pd.concat([train, test]), radius=2, most=1500)
    settings = {"num_leaves": 255, "learning_rate": 0.12, "min_data_in_leaf": 10, "force_row_wise": True, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(counts[: len(train)], train["gap"]), num_boost_round=800)
    submit(test, gap=model.predict(counts[len(train) :]))


if __name__ == "__main__":
    main()
