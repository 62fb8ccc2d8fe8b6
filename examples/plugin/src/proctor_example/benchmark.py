"""Endless tasks `odds/SHAPE-SEED`: estimate the chance of an outcome that the features only partly decide."""

import random
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from proctor.plugins import TaskSource, cached, proctor_home

VERSION = 1
TRAIN_ROWS, TEST_ROWS = 600, 400

# The chance that y is 1, for features between -1 and 1.
SHAPES: dict[str, Callable[[float, float], float]] = {
    "slope": lambda a, b: 0.5 + (a + b) / 4,
    "xor": lambda a, b: 0.9 if a * b > 0 else 0.1,
    "disc": lambda a, b: 0.85 if a * a + b * b < 0.6 else 0.15,
}
NAME = re.compile(rf"({'|'.join(SHAPES)})-(0|[1-9][0-9]{{0,8}})")

TASK = """\
schema = 1
id = "odds/{name}"
version = {version}
title = "Estimate the chance of an outcome"
problem_type = "classification"
modality = "table"
submission = {{ kind = "table", id = ["id"], targets = ["y"] }}
score = {{ metric = "brier" }}
anchors = {{ trivial = {trivial} }}
limits = {{ time = "10m" }}
"""

DESCRIPTION = """\
`train.csv` has the features `a`, `b` and `c`, and an outcome `y` that is 0 or 1. For each row of `test.csv`, give the
probability that `y` is 1, in the form of `sample_submission.csv`.

The score is the mean squared difference between the probability and the outcome (the Brier score). Lower is better.
"""


class Odds(TaskSource):
    def names(self) -> list[str]:
        return [f"{shape}-0" for shape in SHAPES]

    def suites(self) -> dict[str, list[str]]:
        return {"all": self.names()}

    def load(self, name: str) -> Path | None:
        if not NAME.fullmatch(name):
            return None
        return cached(proctor_home() / "sources" / f"odds-{VERSION}" / name, lambda folder: write_task(folder, name))


def write_task(folder: Path, name: str) -> None:
    chance = SHAPES[name.partition("-")[0]]
    draw = random.Random(name).random  # the one method whose sequence Python keeps the same in every version
    rows = []
    for number in range(TRAIN_ROWS + TEST_ROWS):
        a, b, c = (round(2 * draw() - 1, 4) for _ in range(3))
        rows.append({"id": number, "a": a, "b": b, "c": c, "y": int(draw() < chance(a, b))})
    train, test = rows[:TRAIN_ROWS], rows[TRAIN_ROWS:]
    ones = sum(row["y"] for row in test)
    trivial = ones * (TEST_ROWS - ones) / TEST_ROWS**2  # the score of the best constant, which is the share of ones

    (folder / "task.toml").write_text(TASK.format(name=name, version=VERSION, trivial=trivial))
    (folder / "description.md").write_text(DESCRIPTION)
    write_table(folder / "public/train.csv", ["id", "a", "b", "c", "y"], train)
    write_table(folder / "public/test.csv", ["id", "a", "b", "c"], test)
    write_table(folder / "public/sample_submission.csv", ["id", "y"], (row | {"y": 0.5} for row in test))
    write_table(folder / "private/answers.csv", ["id", "y"], test)


def write_table(path: Path, columns: list[str], rows: Iterable[dict[str, float]]) -> None:
    lines = [columns, *([str(row[column]) for column in columns] for row in rows)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(",".join(line) + "\n" for line in lines))


odds = Odds()
