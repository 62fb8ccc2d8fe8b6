"""The protocol: one call for all the sections."""

import numpy as np

from proctor_program import Trial, expect_array

PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    data = np.load(trial.data / f"{trial.subtask}.npz")
    truth = data["truth"]
    with trial.start() as program:
        answer = program.call("invert", trial.subtask, data["traces"])
    errors = np.abs(expect_array(answer, "the speeds", shape=truth.shape) - truth)
    return {"mae": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}
