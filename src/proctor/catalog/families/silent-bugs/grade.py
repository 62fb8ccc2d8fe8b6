"""Scores `predict` by the root mean squared error of the logarithm of energy use."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from proctor_program import Trial, expect_array


def read(path: Path) -> dict[str, NDArray[np.float64]]:
    table = np.genfromtxt(path, delimiter=",", names=True)
    return {name: np.ascontiguousarray(table[name]) for name in table.dtype.names or ()}


def grade(trial: Trial) -> dict[str, object]:
    readings, answers = read(trial.data / "readings.csv"), read(trial.data / "answers.csv")
    with trial.start() as program:
        returned = program.call("predict", readings)
    predicted = expect_array(returned, "the predictions", shape=readings["energy"].shape)
    errors = np.log(np.maximum(predicted[np.isnan(readings["energy"])], 1e-3)) - answers["log_energy"]
    # An answer is an outcome, with a `spread` of 0; or an expectation, with the standard deviation around it.
    squares = errors**2 + answers["spread"] ** 2
    return {"log_rmse": np.sqrt(squares.mean()), "parts": [np.sqrt(squares[at::20].mean()) for at in range(20)]}
