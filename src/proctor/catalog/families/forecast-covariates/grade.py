"""The root of the expected squared error of the logarithm, given each day's true log-normal distribution."""

import numpy as np

from proctor.generated.draw import Columns


def grade(submission: Columns, answers: Columns) -> float:
    error = np.log(np.maximum(submission["y"], 1) / answers["y"])
    return float(np.sqrt(np.mean(error**2 + answers["spread"] ** 2)))
