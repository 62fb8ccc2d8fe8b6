"""Turn a pool of labelled vectors into the stages and the test set of one sub-task and seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

TEST_SHARE = 0.3


@dataclass(frozen=True)
class Stage:
    x: Floats
    y: Ints
    introduced: int
    """The classes 0 to `introduced - 1` have had their own stage once this one is over."""


@dataclass(frozen=True)
class Stream:
    classes: int
    stages: list[Stage]
    test_x: Floats
    test_y: Ints
    test_rows: Ints
    """Where the test samples stand in the pool, which no seed changes."""
    probe: Ints
    """A random fifth of the test set, as row numbers."""


def draw_stream(data: Path, subtask: str, settings: Mapping[str, Any], seed: int) -> Stream:
    """Draw the rotation, the order of the classes and the split from the pool's secret."""
    with np.load(data / f"{settings['data']}.npz") as pool:
        x, y, secret = pool["x"].astype(np.float64), pool["y"], pool["secret"]
    rng = np.random.default_rng([*secret.tolist(), seed, *subtask.encode()])
    classes = (int(y.max()) + 1) // settings.get("merged", 1)
    x = x @ rotation(x.shape[1], rng)
    # A class's label is its place in the order of arrival. Merged classes share one.
    y = rng.permutation(int(y.max()) + 1)[y] % classes

    groups = group_classes(classes, settings["stages"], settings.get("first"))
    stage_of = np.full(len(y), -1)
    test = np.zeros(len(y), dtype=bool)
    for number, group in enumerate(groups):
        for label in group:
            rows = rng.permutation(np.flatnonzero(y == label))
            held_out, train = np.split(rows, [round(TEST_SHARE * len(rows))])
            test[held_out] = True
            if number > 0:
                train = train[: settings.get("shots")]
            stage_of[train] = number
            strays = train[: round(settings.get("blur", 0) * len(train))]
            stage_of[strays] = rng.integers(len(groups), size=len(strays))

    stages = []
    for number, group in enumerate(groups):
        rows = rng.permutation(np.flatnonzero(stage_of == number))
        stages.append(Stage(x[rows], y[rows], int(group[-1]) + 1))
    rows = rng.permutation(np.flatnonzero(test))
    return Stream(classes, stages, x[rows], y[rows], rows, rng.permutation(len(rows))[: len(rows) // 5])


def rotation(size: int, rng: np.random.Generator) -> Floats:
    """An orthogonal matrix, drawn uniformly."""
    q, r = np.linalg.qr(rng.standard_normal((size, size)))
    return np.asarray(q * np.sign(np.diag(r)))


def group_classes(classes: int, stages: int, first: int | None) -> list[Ints]:
    """The classes of each stage: equal shares, or `first` classes and then equal shares of the rest."""
    if first is None:
        return np.array_split(np.arange(classes), stages)
    return [np.arange(first), *np.array_split(np.arange(first, classes), stages - 1)]
