"""The Brier score that the predictions would have on average, given each job's true probability."""

import numpy as np

from proctor.generated.draw import Columns, InvalidSubmission


def grade(submission: Columns, answers: Columns) -> float:
    predicted, truth = submission["failed"], answers["failed"]
    if ((predicted < 0) | (predicted > 1)).any():
        raise InvalidSubmission("Column 'failed' must hold probabilities from 0 to 1.")
    return float(np.mean((predicted - truth) ** 2 + truth * (1 - truth)))
