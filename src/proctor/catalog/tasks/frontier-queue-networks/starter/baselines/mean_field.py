"""The mean-field approximation of mean_field.c, corrected by a regression on a few exact solutions."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from simulator import Changes, Percentages, simulate

SOLVED = 40


def predict(layout: str, changes: Changes, chances: Percentages, fill: Percentages) -> NDArray[np.float32]:
    rough = simulate(changes, chances, fill, Path(__file__).with_suffix(".c"))
    exact = simulate(changes[:SOLVED], chances[:SOLVED], fill[:SOLVED])
    centred = rough - 1.5
    features = [centred, centred * centred * centred, np.diff(centred, axis=1, prepend=centred[:, :1])]
    design = np.column_stack([each[:SOLVED].ravel() for each in features])
    weights = np.linalg.lstsq(design, (exact - rough[:SOLVED]).ravel())[0]
    for weight, feature in zip(weights, features, strict=True):
        rough += weight * feature
    return rough
