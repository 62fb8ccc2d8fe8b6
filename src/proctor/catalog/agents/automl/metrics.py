"""Errors to validate with; lower is always better."""

import numpy as np
from task import Array

TINY = 1e-12


def point_error(metric: str, truth: Array, predicted: Array, scale: Array | float = 1.0) -> float:
    """The metric itself where it is an error of numbers, else the nearest such error."""
    error = np.abs(truth - predicted)
    match metric:
        case "mae" | "pinball":
            return float(error.mean())
        case "mase":
            return float((error / scale).mean())
        case "mape":
            return float(100 * (error / np.where(truth == 0, np.inf, np.abs(truth))).mean())
        case "smape":
            return float(200 * (error / (np.abs(truth) + np.abs(predicted) + TINY)).mean())
        case "rmsle":
            return point_error("rmse", np.log1p(truth.clip(0)), np.log1p(predicted.clip(0)))
        case _:
            return float(np.sqrt((error**2).mean()))


def pinball(truth: Array, predicted: Array, quantile: float) -> float:
    error = truth - predicted
    return float(np.maximum(quantile * error, (quantile - 1) * error).mean())


def log_loss(classes: Array, probabilities: Array) -> float:
    return float(-np.log(probabilities[np.arange(len(classes)), classes] + TINY).mean())
