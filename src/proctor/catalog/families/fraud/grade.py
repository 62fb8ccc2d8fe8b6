"""The log loss that the predictions would have on average, given each payment's true probability."""

import numpy as np

from proctor.generated.draw import Columns, InvalidSubmission


def grade(submission: Columns, answers: Columns) -> float:
    predicted, truth = submission["fraud"], answers["fraud"]
    if ((predicted < 0) | (predicted > 1)).any():
        raise InvalidSubmission("Column 'fraud' must hold probabilities from 0 to 1.")
    predicted = np.clip(predicted, 1e-6, 1 - 1e-6)
    return float(-np.mean(truth * np.log(predicted) + (1 - truth) * np.log(1 - predicted)))
