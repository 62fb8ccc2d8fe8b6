"""The protocol: one call for the whole matrix, of which a secret sample is scored."""

import numpy as np

from proctor_program import Trial, expect_array

PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    kind, collection = trial.settings["kind"], trial.settings["collection"]
    series, scored = np.load(trial.data / f"{collection}.npz"), np.load(trial.data / f"{kind}-{collection}.npz")
    queries, references = series["queries"], series["references"]
    with trial.start() as program:
        answer = program.call("distances", kind, queries, references)
    matrix = expect_array(answer, "the distances", shape=(len(queries), len(references)))
    errors = np.abs(matrix[scored["rows"], scored["columns"]] / scored["distances"] - 1)
    return {"mape": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}
