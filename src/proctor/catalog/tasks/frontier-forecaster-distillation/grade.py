"""The protocol: one call for all the windows, of which a secret sample is scored."""

import numpy as np

from proctor_kit.sensors import standard_windows
from proctor_program import Trial, expect_array

COLLECTIONS = 5
PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    data = np.load(trial.data / f"{trial.subtask}.npz")
    values, truth = np.load(trial.data / "recordings.npz")["values"], data["truth"]
    windows = standard_windows(values, data["starts"], trial.settings["length"])
    with trial.start() as program:
        answer = program.call("forecast", windows)
    forecasts = expect_array(answer, "the forecasts", shape=(len(windows), *truth.shape[1:]))
    errors = np.abs(forecasts[data["scored"]] - truth)
    return {"mae": errors.mean(), "parts": errors.reshape(COLLECTIONS, PARTS, -1).mean(axis=(0, 2)).tolist()}
