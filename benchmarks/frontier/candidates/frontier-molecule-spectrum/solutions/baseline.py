"""Ridge regression from the counts of fragments to the number of modes below each frequency, which is then inverted."""

import numpy as np
import pandas as pd
from scipy.linalg import solve

from proctor_solutions.fragments import count_fragments
from proctor_solutions.plain_tables import read, submit

GRID = np.arange(0, 4000, 5.0)
PENALTY = 3.0


def main() -> None:
    train, test = read("train"), read("test")
    counts = count_fragments(pd.concat([train, test]), radius=2, most=6000)
    known, unknown = counts[: len(train)], counts[len(train) :]
    below = np.array([np.searchsorted(np.fromstring(cell, sep=" "), GRID) for cell in train["frequencies"]])
    gram = (known.T @ known).toarray() + PENALTY * np.eye(counts.shape[1])
    curves = np.sort(unknown @ solve(gram, known.T @ below, assume_a="pos"), axis=1)
    cells = []
    for curve, elements in zip(curves, test["elements"], strict=True):
        modes = 3 * len(elements.split()) - 6
        frequencies = np.interp(np.arange(modes) + 0.5, curve * modes / curve[-1], GRID)
        cells.append(" ".join(f"{each:.2f}" for each in frequencies))
    submit(test, frequencies=cells)


if __name__ == "__main__":
    main()
