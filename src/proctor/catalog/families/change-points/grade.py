"""The Brier score that the predictions would have on average, given each night's true probability of a change."""

import numpy as np

from proctor.generated.draw import Columns


def grade(submission: Columns, answers: Columns) -> float:
    predicted, truth = submission["change"], answers["change"]
    return float(np.mean((predicted - truth) ** 2 + truth * (1 - truth)))
