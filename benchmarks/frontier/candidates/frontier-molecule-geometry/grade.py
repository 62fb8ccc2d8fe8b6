"""The mean over molecules of the root mean squared deviation of their atoms, after the best rigid alignment."""

import functools

import numpy as np
import pandas as pd

from proctor_kit.number_lists import read_numbers


def grade(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    rows = zip(submission["id"].tolist(), submission["positions"], answers["positions"], strict=True)
    return float(np.mean([deviation(*row) for row in rows]))


@functools.cache  # the noise is measured by grading many halves of one submission
def deviation(row: object, predicted: str, true: str) -> float:
    """Align by Kabsch's method, which never takes the mirror image."""
    truth = np.array(true.split(), dtype=float).reshape(-1, 3)
    guess = read_numbers(predicted, count=truth.size, row=row).reshape(-1, 3)
    truth, guess = truth - truth.mean(axis=0), guess - guess.mean(axis=0)
    left, _, right = np.linalg.svd(guess.T @ truth)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    return float(np.sqrt(np.square(guess @ left @ right - truth).sum(axis=1).mean()))
