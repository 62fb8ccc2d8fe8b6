"""Ridge regression on a random hidden layer over each atom's descriptors, summed over the molecule."""

import numpy as np
from descriptors import Floats, Molecules, describe, element_counts

UNITS = 1024
PENALTIES = np.logspace(-5, 2, 15)


def learn_and_predict(kind: str, sample: Molecules, labels: Floats, test: Molecules) -> Floats:
    known, unknown = embed(sample), embed(test)
    centre, level = known.mean(axis=0), labels.mean()
    known -= centre
    strengths, axes = np.linalg.eigh(known.T @ known)
    turned = known @ axes
    moments = turned.T @ (labels - level)
    shrinkage = 1 / (strengths[:, None] + PENALTIES)
    leverage = np.square(turned) @ shrinkage + 1 / len(labels)
    left_out = ((labels - level)[:, None] - turned @ (moments[:, None] * shrinkage)) / (1 - leverage)
    best = np.abs(left_out).mean(axis=0).argmin()
    return np.asarray((unknown - centre) @ (axes @ (moments * shrinkage[:, best])) + level)


def embed(molecules: Molecules) -> Floats:
    sums, weights = np.zeros((len(molecules["sizes"]), UNITS)), None
    for rows, atoms in describe(molecules):
        if weights is None:
            weights = 0.2 * np.random.default_rng(0).standard_normal((atoms.shape[2], UNITS), dtype=np.float32)
        hidden = np.maximum(atoms.reshape(-1, atoms.shape[2]) @ weights, 0).reshape(len(rows), -1, UNITS)
        sums[rows] = np.einsum("mau,mau->mu", hidden, hidden)
    return np.hstack([sums, 100 * element_counts(molecules)])
