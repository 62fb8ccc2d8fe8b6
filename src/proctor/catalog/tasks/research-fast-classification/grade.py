"""The protocol: draw a training sample, rename the classes, and score the labels predicted for all other cases."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from proctor_program import Trial, expect_array

PARTS = 20


@dataclass(frozen=True)
class Cases:
    series: NDArray[np.float64]
    labels: NDArray[np.int64]
    rows: NDArray[np.int64]
    """Where they stand in the pool, which no seed changes."""


def draw_split(path: Path, per_class: int, seed: int) -> tuple[Cases, Cases]:
    """Return the training and the test cases. The file's secret decides the sample, the order and the labels."""
    with np.load(path) as pool:
        series, classes, secret = pool["series"], pool["classes"], pool["secret"]
    rng = np.random.default_rng([*secret.tolist(), seed])
    names = rng.permutation(classes.max() + 1)
    labels = names[classes]
    chosen = np.concatenate([rng.choice(np.flatnonzero(labels == name), per_class, replace=False) for name in names])
    train, test = rng.permutation(chosen), rng.permutation(np.setdiff1d(np.arange(len(labels)), chosen))
    return Cases(series[train], labels[train], train), Cases(series[test], labels[test], test)


def grade(trial: Trial) -> dict[str, object]:
    train, test = draw_split(trial.data / f"{trial.settings['data']}.npz", trial.settings["per_class"], trial.seed)
    # One seed's training cases are another's test cases, so each seed needs a program that remembers nothing.
    with trial.start() as program:
        classifier = program.create("Classifier")
        classifier.call("fit", train.series, train.labels)
        answer = classifier.call("predict", test.series)
    predicted = expect_array(
        answer, "predict's labels", shape=test.labels.shape, kind="int", low=0, high=int(train.labels.max())
    )
    hits, part = predicted == test.labels, test.rows % PARTS
    return {"accuracy": hits.mean(), "parts": np.bincount(part, hits) / np.bincount(part)}
