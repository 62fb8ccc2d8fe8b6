"""The mean over molecules of the mean absolute error of their frequencies, paired in rising order."""

import functools

import numpy as np
import pandas as pd

from proctor_kit.number_lists import read_numbers


def grade(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    rows = zip(submission["id"].tolist(), submission["frequencies"], answers["frequencies"], strict=True)
    return float(np.mean([molecule_error(*row) for row in rows]))


@functools.cache  # the noise is measured by grading many halves of one submission
def molecule_error(row: object, predicted: str, true: str) -> float:
    truth = np.array(true.split(), dtype=float)
    return float(np.abs(np.sort(read_numbers(predicted, count=len(truth), row=row)) - truth).mean())
