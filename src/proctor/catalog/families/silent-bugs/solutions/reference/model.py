"""A robust linear model."""

import numpy as np
from cleaning import Array

STEPS, BATCH = 300, 128
RATE, PENALTY, HUBER = 0.03, 1e-4, 0.2


def gradient(x: Array, y: Array, weights: Array) -> Array:
    """Returns the gradient of the mean Huber loss and the penalty."""
    residuals = x @ weights - y
    pull = np.clip(residuals, -HUBER, HUBER)
    return np.asarray(x.T @ pull / len(y) + PENALTY * weights)


def train(x: Array, y: Array) -> Array:
    """Returns the weights that Adam finds."""
    random = np.random.RandomState(0)
    weights, first, second = (np.zeros(x.shape[1]) for _ in range(3))
    for step in range(1, STEPS + 1):
        batch = random.randint(len(y), size=BATCH)
        slope = gradient(x[batch], y[batch], weights)
        first = 0.9 * first + 0.1 * slope
        second = 0.99 * second + 0.01 * slope**2
        rate = RATE * (1 - step / STEPS)
        weights -= rate * (first / (1 - 0.9**step)) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
    return weights


def fit_predict(known: Array, target: Array, wanted: Array) -> Array:
    """Fits the model to the rows `known`, and returns its predictions for the rows `wanted`."""
    centre, spread = known.mean(axis=0), known.std(axis=0) + 1e-6
    level = np.median(target)

    def standardised(x: Array) -> Array:
        return np.column_stack([(x - centre) / spread, np.ones(len(x))])

    weights = train(standardised(known), target - level)
    return np.asarray(standardised(wanted) @ weights + level)
