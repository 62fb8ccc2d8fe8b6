"""The protocol: one call for all the flows, of which a secret sample is scored."""

import numpy as np

from proctor_program import Trial, expect_array

PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    data = np.load(trial.data / f"{trial.subtask}.npz")
    inputs, truth = [data[name] for name in ("start", "parameters")], data["truth"]
    with trial.start() as program:
        answer = program.call("predict", trial.subtask, *inputs)
    predicted = expect_array(answer, "the predictions", shape=(len(inputs[0]), *truth.shape[1:]))
    missed, whole = (np.square(each).sum(axis=(1, 2, 3)) for each in (predicted[data["scored"]] - truth, truth))
    errors = np.sqrt(missed / whole)
    return {"relative_error": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}
