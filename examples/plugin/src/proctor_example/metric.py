"""The Brier score. Like log loss it rewards honest probabilities, but no single row can dominate it."""

import numpy as np

from proctor.plugins import Inputs, Metric, Scale


def compute(given: Inputs) -> float:
    return float(np.mean((given.predicted - given.truth) ** 2))


brier = Metric(
    compute,
    direction="lower",
    scale=Scale(0, 1),
    description="the mean squared difference between the probability and the outcome",
    problem_types=("binary",),
    predicted="probability",
    truth="binary",
    one_target=True,
)
