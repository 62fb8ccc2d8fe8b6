"""What the trees are trained to minimise."""

import numpy as np
from scaling import Floats

SMOOTHING = 0.2
"""Errors that are smaller than this count as squares."""


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def loss_derivatives(errors: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Return the gradient of the loss by the scores, and a stand-in for its curvature.

    The loss is half the weighted mean of the methods' errors, and half the smoothed error of the combined forecast.
    """
    weights = softmax(scores)
    combined = np.einsum("cm,cmh->ch", weights, errors)[:, None]
    by_weight = np.mean(np.abs(errors) + errors * combined / np.hypot(combined, SMOOTHING), axis=2) / 2
    return weights * (by_weight - np.sum(weights * by_weight, axis=1, keepdims=True)), weights * (1 - weights) + 0.01
