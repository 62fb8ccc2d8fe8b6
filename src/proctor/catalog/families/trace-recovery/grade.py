"""Scores `recover` by the root mean squared error from the signals."""

import numpy as np

from proctor_program import Trial, expect_array


def grade(trial: Trial) -> dict[str, object]:
    traces, instrument, answers, variance = (
        np.load(trial.data / f"{trial.subtask}-{name}.npy").astype(float)
        for name in ("traces", "instrument", "signals", "variance")
    )
    with trial.start() as program:
        returned = program.call("recover", traces, instrument.astype(int))
    signals = expect_array(returned, "the signals", shape=traces.shape, low=-1e9, high=1e9)
    # An answer is a signal, with a variance of 0; or its expectation, with each trace's mean variance around that.
    squares = ((signals - answers) ** 2).mean(axis=1) + variance
    return {"rmse": np.sqrt(squares.mean()), "parts": [np.sqrt(squares[at::20].mean()) for at in range(20)]}
