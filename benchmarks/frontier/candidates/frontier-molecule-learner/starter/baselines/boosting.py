"""A linear model of the formula, and boosted trees on the sum and the maximum of the atoms' descriptors."""

import lightgbm
import numpy as np
from descriptors import Floats, Molecules, describe, element_counts

SETTINGS = {"learning_rate": 0.07, "num_leaves": 48, "max_bin": 63, "feature_fraction": 0.3, "min_data_in_leaf": 10}
TREES = 400


def learn_and_predict(kind: str, sample: Molecules, labels: Floats, test: Molecules) -> Floats:
    counts = element_counts(sample)
    per_atom = np.linalg.lstsq(counts, labels, rcond=None)[0] * (kind in ("energy", "heat"))
    data = lightgbm.Dataset(pooled(sample), labels - counts @ per_atom)
    model = lightgbm.train({**SETTINGS, "force_col_wise": True, "verbose": -1}, data, num_boost_round=TREES)
    return np.asarray(model.predict(pooled(test)) + element_counts(test) @ per_atom)


def pooled(molecules: Molecules) -> Floats:
    rows, features = [], []
    for batch, atoms in describe(molecules):
        rows.append(batch)
        features.append(np.hstack([atoms.sum(axis=1), atoms.max(axis=1)]))
    return np.concatenate(features)[np.argsort(np.concatenate(rows))]
