"""QM9's smaller molecules for training, and a sample of its largest for the test."""

from pathlib import Path

import numpy as np

from proctor_kit import shuffle_with_ids, write_csv, write_supervised
from proctor_kit.molecules import as_cells, read_molecules
from proctor_kit.private_random import private_generator

TEST_ROWS = 10_000
TEST_HEAVY_ATOMS = 9


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    molecules = read_molecules(raw)
    # Linear molecules have one mode more, and the source lists some molecules' modes twice.
    has_each_mode = molecules["frequencies"].map(len) == 3 * molecules["positions"].map(len) - 6
    molecules = molecules[has_each_mode & (molecules["frequencies"].map(np.min) > 0)]
    table = molecules[["smiles", "elements"]].assign(
        positions=as_cells(molecules["positions"], 5), frequencies=as_cells(molecules["frequencies"], 2)
    )
    is_large = table["elements"].str.count("[CNOF]") == TEST_HEAVY_ATOMS
    drawn = table[is_large].sample(TEST_ROWS, random_state=private_generator(raw, seed))
    train, test = shuffle_with_ids(table[~is_large], drawn, seed=seed)
    write_supervised(train, test, public, private, targets={"frequencies": ""})

    ramps = (np.linspace(100, 3100, len(cell.split())) for cell in test["frequencies"])
    write_csv(test[["id"]].assign(frequencies=as_cells(ramps, 2)), public / "sample_submission.csv")
