"""The rolling protocol: the program gives a window's intervals, and only then learns the window's outcomes."""

import numpy as np
from forecaster import forecast_windows
from numpy.typing import NDArray

from proctor_program import ProgramError, Trial, expect_array

Floats = NDArray[np.float64]

FORECASTER_VALUES = 336
CALIBRATION_VALUES = 504
PARTS = 12
# Far beyond any outcome, and small enough that no score overflows.
LARGEST_BOUND = 1e12


def interval_score(lower: Floats, upper: Floats, outcomes: Floats, alpha: float) -> float:
    """Return the mean of each interval's width plus 2 / alpha times the distance by which it misses."""
    miss = np.maximum(lower - outcomes, 0) + np.maximum(outcomes - upper, 0)
    return float(np.mean(upper - lower + 2 / alpha * miss))


def best_fixed_score(errors: Floats, alpha: float) -> float:
    """Return the lowest interval score that constant margins, one pair for each lead, reach in hindsight."""
    lower, upper = np.quantile(errors, [alpha / 2, 1 - alpha / 2], axis=0, method="inverted_cdf")
    return interval_score(lower, upper, errors, alpha)


def grade(trial: Trial) -> dict[str, object]:
    alpha, window = trial.settings["alpha"], trial.settings["window"]
    with np.load(trial.data / f"{trial.subtask}.npz") as data:
        values = data["stretches"][trial.seed]
    forecasts, outcomes = forecast_windows(
        values, fitted_on=FORECASTER_VALUES, lags=trial.settings["lags"], window=window
    )
    first = CALIBRATION_VALUES // window

    intervals = []
    with trial.start() as program:
        predictor = program.create("Predictor", alpha=alpha, window=window, period=trial.settings["period"])
        predictor.call("calibrate", forecasts[:first], outcomes[:first])
        for forecast, outcome in zip(forecasts[first:], outcomes[first:], strict=True):
            answer = predictor.call("predict", forecast)
            bounds = expect_array(answer, "predict's bounds", shape=(2, window), low=-LARGEST_BOUND, high=LARGEST_BOUND)
            if np.any(bounds[0] > bounds[1]):
                raise ProgramError("predict gave a lower bound above its upper bound: row 0 must hold the lower bounds")
            intervals.append(bounds)
            predictor.call("observe", outcome)

    lower, upper = np.stack(intervals, axis=1)
    scored = outcomes[first:]
    scale = best_fixed_score(scored - forecasts[first:], alpha)
    spans = np.array_split(np.arange(len(scored)), PARTS)
    return {
        "scaled_interval_score": interval_score(lower, upper, scored, alpha) / scale,
        "coverage": float(np.mean((lower <= scored) & (scored <= upper))),
        "scaled_width": float(np.mean(upper - lower)) / scale,
        "parts": [interval_score(lower[span], upper[span], scored[span], alpha) / scale for span in spans],
    }
