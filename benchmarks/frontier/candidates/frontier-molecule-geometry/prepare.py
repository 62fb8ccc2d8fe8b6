"""A random split of QM9, with each structure turned at random and given a noisy copy."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from proctor_kit import shuffle_with_ids, write_csv, write_supervised
from proctor_kit.molecules import as_cells, read_molecules
from proctor_kit.private_random import private_generator

Floats = NDArray[np.float64]

TRAINING_ROWS = 110_000
NOISE = 0.15
RADII = {"H": 0.31, "C": 0.76, "N": 0.71, "O": 0.66, "F": 0.57}
BOND_SLACK = 0.35


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    molecules, rng = read_molecules(raw), private_generator(raw, seed)
    # The source puts its first atoms near the origin and an axis, which would tell part of their noise.
    true = [turned(positions, rng) for positions in molecules["positions"]]
    table = molecules[["elements"]].assign(
        bonds=list(map(bond_list, molecules["elements"], true)),
        rough=as_cells((each + rng.normal(0, NOISE, each.shape) for each in true), 3),
        positions=as_cells(true, 4),
    )
    rows = np.split(rng.permutation(len(table)), [TRAINING_ROWS])
    train, test = shuffle_with_ids(table.iloc[rows[0]], table.iloc[rows[1]], seed=seed)
    write_supervised(train, test, public, private, targets={"positions": ""})
    write_csv(test[["id"]].assign(positions=test["rough"]), public / "sample_submission.csv")


def turned(positions: Floats, rng: np.random.Generator) -> Floats:
    """Centre the atoms and rotate them by a uniformly drawn quaternion."""
    w, x, y, z = rng.normal(size=4)
    rotation = np.array(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
        ]
    ) / (w * w + x * x + y * y + z * z)
    # Not a matrix product, whose last digit depends on the processor.
    return np.asarray(((positions - positions.mean(axis=0))[:, None] * rotation).sum(axis=2))


def bond_list(elements: str, positions: Floats) -> str:
    radii = np.array([RADII[symbol] for symbol in elements.split()])
    is_bonded = np.linalg.norm(positions[:, None] - positions, axis=2) < radii[:, None] + radii + BOND_SLACK
    return " ".join(f"{one}-{other}" for one, other in np.argwhere(is_bonded).tolist() if one < other)
