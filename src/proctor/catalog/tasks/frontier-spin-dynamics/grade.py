"""The protocol: one call for all the magnets, of which a secret sample is scored."""

import numpy as np

from proctor_program import Trial, expect_array

PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    data = np.load(trial.data / f"{trial.subtask}.npz")
    inputs, truth = [data[name] for name in ("couplings", "fields", "kicks", "down")], data["truth"]
    with trial.start() as program:
        answer = program.call("predict", trial.subtask, *inputs)
    predicted = expect_array(answer, "the predictions", shape=(len(inputs[0]), *truth.shape[1:]))
    errors = np.abs(predicted[data["scored"]] - truth).mean(axis=(1, 2))
    return {"mae": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}
