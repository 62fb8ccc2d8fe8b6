"""The protocol: one call for all the windows, of which a secret sample is scored."""

import numpy as np

from proctor_kit.sensors import standard_windows
from proctor_program import Trial, expect_array

LENGTH = 256
PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    data = np.load(trial.data / f"{trial.subtask}.npz")
    windows, truth = standard_windows(data["values"], data["starts"], LENGTH), data["truth"]
    with trial.start() as program:
        answer = program.call("forecast", trial.subtask, windows)
    forecasts = expect_array(answer, "the forecasts", shape=(len(windows), *truth.shape[1:]))
    errors = np.abs(forecasts[data["scored"]] - truth)
    return {"mae": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}
