"""The protocol: one call, with a labelled sample and the test molecules."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proctor_program import Trial, expect_array

TEST_MOLECULES = 40_000
PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    pool, kind = dict(np.load(trial.data / "molecules.npz")), trial.settings["kind"]
    labels = np.load(trial.data / "labels.npz")[kind]
    order = np.random.default_rng([zlib.crc32(trial.subtask.encode()), trial.seed]).permutation(len(labels))
    sample, test = order[: trial.settings["sample"]], order[-TEST_MOLECULES:]
    with trial.start() as program:
        answer = program.call("learn_and_predict", kind, take(pool, sample), labels[sample], take(pool, test))
    errors = np.abs(expect_array(answer, "the predictions", shape=(len(test),)) - labels[test])
    return {"mae": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}


def take(pool: Mapping[str, NDArray[Any]], rows: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    sizes, ends = pool["sizes"], np.cumsum(pool["sizes"])
    atoms = np.concatenate([np.arange(ends[row] - sizes[row], ends[row]) for row in rows])
    return {"sizes": sizes[rows], "elements": pool["elements"][atoms], "positions": pool["positions"][atoms]}
