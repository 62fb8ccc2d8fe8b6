"""A random split of QM9, with each molecule's structure and no property but its gap."""

from pathlib import Path

import numpy as np

from proctor_kit import shuffle_with_ids, write_supervised
from proctor_kit.molecules import MEV_PER_HARTREE, as_cells, read_molecules
from proctor_kit.private_random import private_generator

TRAINING_ROWS = 110_000


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    molecules = read_molecules(raw)
    table = molecules[["smiles", "elements"]].assign(
        positions=as_cells(molecules["positions"], 5), gap=(MEV_PER_HARTREE * molecules["gap"]).round(1)
    )
    rows = np.split(private_generator(raw, seed).permutation(len(table)), [TRAINING_ROWS])
    train, test = shuffle_with_ids(table.iloc[rows[0]], table.iloc[rows[1]], seed=seed)
    write_supervised(train, test, public, private, targets={"gap": 6800.0})
