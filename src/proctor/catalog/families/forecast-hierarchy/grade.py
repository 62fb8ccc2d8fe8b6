"""The mean over the levels of the root of the expected squared error, relative to the level's expected sales."""

import numpy as np

from proctor.generated.draw import Columns


def grade(submission: Columns, answers: Columns) -> float:
    squares = (submission["y"] - answers["y"]) ** 2 + answers["variance"]
    levels = [answers["level"] == level for level in np.unique(answers["level"])]
    return float(np.mean([np.sqrt(squares[rows].mean()) / answers["y"][rows].mean() for rows in levels]))
