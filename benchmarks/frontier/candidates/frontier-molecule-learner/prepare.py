"""Two pools of QM9's molecules. They share no molecule and no property, so no graded label can be learnt beforehand."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proctor_kit.molecules import MEV_PER_HARTREE, read_molecules
from proctor_kit.private_random import private_generator

DEVELOPMENT_MOLECULES = 60_000
DEBYE_PER_ELECTRON_ANGSTROM = 4.803205
ATOMIC_NUMBERS = {"H": 1, "C": 6, "N": 7, "O": 8, "F": 9}
FREE_ATOM_ENERGIES = {"H": -0.500273, "C": -37.846772, "N": -54.583861, "O": -75.064579, "F": -99.718730}
"""In hartree, as QM9 gives them."""


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    molecules = read_molecules(raw).sample(frac=1, random_state=private_generator(raw, seed))
    development, graded = molecules[:DEVELOPMENT_MOLECULES], molecules[DEVELOPMENT_MOLECULES:]
    (public / "dev").mkdir()
    write_pool(development, development_labels(development), public / "dev")
    write_pool(graded, graded_labels(graded), private)


def graded_labels(pool: pd.DataFrame) -> pd.DataFrame:
    free_atoms = sum(energy * pool["elements"].str.count(symbol) for symbol, energy in FREE_ATOM_ENERGIES.items())
    return pd.DataFrame(
        {
            "orbital": MEV_PER_HARTREE * pool["lumo"],
            "energy": MEV_PER_HARTREE * (free_atoms - pool["energy"]),
            "dipole": pool["dipole"],
            "heat": pool["heat_capacity"],
        }
    )


def development_labels(pool: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "orbital": MEV_PER_HARTREE * pool["homo"],
            "energy": MEV_PER_HARTREE * pool["zero_point_energy"],
            "dipole": list(map(charge_dipole, pool["charges"], pool["positions"])),
            "heat": MEV_PER_HARTREE * (pool["warm_energy"] - pool["energy"]),
        }
    )


def charge_dipole(charges: NDArray[np.float64], positions: NDArray[np.float64]) -> float:
    dipole = (charges[:, None] * (positions - positions.mean(axis=0))).sum(axis=0)
    return DEBYE_PER_ELECTRON_ANGSTROM * float(np.sqrt(np.square(dipole).sum()))


def write_pool(pool: pd.DataFrame, labels: pd.DataFrame, folder: Path) -> None:
    np.savez(
        folder / "molecules.npz",
        sizes=pool["positions"].map(len).to_numpy(dtype=np.int64),
        elements=np.array([ATOMIC_NUMBERS[symbol] for symbol in " ".join(pool["elements"]).split()], dtype=np.int64),
        positions=np.concatenate(pool["positions"].tolist()).astype(np.float32),
    )
    np.savez(folder / "labels.npz", **{kind: labels[kind].to_numpy().round(4) for kind in labels})
