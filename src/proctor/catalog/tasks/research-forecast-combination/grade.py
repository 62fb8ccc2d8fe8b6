"""The protocol: the program learns from training cases, then weights the pool for held-out cases, round by round."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from proctor_program import ProgramError, Trial, expect_array

Floats = NDArray[np.float64]

TRAINING_SHARE = 0.8
HELD_OUT_SHARE = 0.95
PARTS = 20
# Loose enough for weights computed in single precision.
TOLERANCE = 1e-5
INPUTS = ("history", "forecasts", "backtests")


def mase(forecast: Floats, outcomes: Floats, history: Floats, period: int) -> Floats:
    """Return each case's mean absolute error, divided by its history's mean change over a period."""
    scale = np.abs(history[:, period:] - history[:, :-period]).mean(axis=1)
    return np.asarray(np.abs(forecast - outcomes).mean(axis=1) / scale)


def draw_cases(path: Path, share: float, rng: np.random.Generator) -> dict[str, Floats]:
    """Return a random share of a file's cases, in the file's order."""
    with np.load(path) as data:
        count = len(data["round"])
        chosen = np.sort(rng.choice(count, size=int(share * count), replace=False))
        return {name: data[name][chosen] for name in data.files}


def convex_weights(answer: object, cases: int, methods: int) -> Floats:
    """Return the program's answer as weights, or raise ProgramError."""
    weights = expect_array(answer, "weigh's weights", shape=(cases, methods), low=0, high=1 + TOLERANCE)
    totals = weights.sum(axis=1, keepdims=True)
    if np.any(np.abs(totals - 1) > TOLERANCE):
        raise ProgramError("weigh gave weights that do not sum to 1 for every case: divide each row by its sum")
    return np.asarray(weights / totals, dtype=np.float64)


def grade(trial: Trial) -> dict[str, object]:
    period = trial.settings["period"]
    rng = np.random.default_rng(trial.seed)
    train = draw_cases(trial.data / f"{trial.subtask}-train.npz", TRAINING_SHARE, rng)
    held_out = draw_cases(trial.data / f"{trial.subtask}-held-out.npz", HELD_OUT_SHARE, rng)
    forecasts, outcomes, history = held_out["forecasts"], held_out["outcomes"], held_out["history"]

    weights = np.empty(forecasts.shape[:2])
    with trial.start() as program:
        combiner = program.create("Combiner", period=period)
        combiner.call("fit", *(train[name] for name in INPUTS), train["outcomes"])
        # A later round's histories hold an earlier round's outcomes, so rounds go one at a time, oldest first.
        for number in np.unique(held_out["round"]):
            cases = held_out["round"] == number
            answer = combiner.call("weigh", *(held_out[name][cases] for name in INPUTS))
            weights[cases] = convex_weights(answer, int(cases.sum()), forecasts.shape[1])

    errors = mase(np.einsum("cm,cmh->ch", weights, forecasts), outcomes, history, period)
    part = held_out["series"].astype(np.int64) % PARTS
    return {"mase": errors.mean(), "parts": np.bincount(part, errors) / np.bincount(part)}
