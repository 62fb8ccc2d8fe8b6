"""The root of the squared error that the predictions would have on average, against readings with random errors."""

import numpy as np

from proctor.generated.draw import Columns


def grade(submission: Columns, answers: Columns) -> float:
    return float(np.sqrt(np.mean((submission["y"] - answers["y"]) ** 2 + answers["noise"] ** 2)))
