"""The QM9 molecules, from the three tables of the package qm9pack."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MEV_PER_HARTREE = 27_211.386

_NAMES = {
    "SMILES": "smiles",
    "Elements": "elements",
    "XYZ_Ang": "positions",
    "Mulliken_pop": "charges",
    "Harmonic_Freq_cmi": "frequencies",
    "Stoichiometry": "formula",
    "RotA_GHz": "rotation_a",
    "RotB_GHz": "rotation_b",
    "RotC_GHz": "rotation_c",
    "Dipole_debye": "dipole",
    "HOMO_au": "homo",
    "LUMO_au": "lumo",
    "HOMO_LUMO_gap_au": "gap",
    "ZPVE_au": "zero_point_energy",
    "InternalEnergy_0K_au": "energy",
    "InternalEnergy_298K_au": "warm_energy",
    "Heatcapacity_Cv_cal_mol_K": "heat_capacity",
}
_SAME_ENERGY, _SAME_SHAPE = 5e-5, 0.005
"""Rows of one formula are one structure if their energies (hartree) and rotational constants (relative) are so near."""


def read_molecules(raw: Path) -> pd.DataFrame:
    """Read each distinct structure once, in no useful order. Energies are in hartree.

    `elements` is a text of symbols and spaces. `positions` (atoms by 3, in ångström), `charges` and `frequencies` are
    arrays. Many columns give each other away, so a task publishes only those that it needs.
    """
    parts = [pd.read_csv(raw / f"qm9_part{part}.csv", usecols=list(_NAMES)) for part in (1, 2, 3)]
    table = pd.concat(parts).rename(columns=_NAMES).sort_values(["formula", "energy", "smiles"], ignore_index=True)
    table = table[~_is_repeat(table)].reset_index(drop=True)
    return table.assign(
        elements=table["elements"].str.replace(r"[\[\]']", "", regex=True).str.replace(",", " "),
        positions=[_numbers(text).reshape(-1, 3) for text in table["positions"]],
        charges=[_numbers(text) for text in table["charges"]],
        frequencies=[_numbers(text) for text in table["frequencies"]],
    )


def as_cells(arrays: Iterable[NDArray[np.float64]], decimals: int) -> Sequence[str]:
    """Write each array as one cell of a table, with spaces between its numbers."""
    return [" ".join([f"%.{decimals}f"] * array.size) % tuple(array.ravel().tolist()) for array in arrays]


def _numbers(text: str) -> NDArray[np.float64]:
    return np.fromstring(text.replace("[", "").replace("]", ""), sep=",")


def _is_repeat(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows that repeat an earlier structure, in a table that is sorted by formula and energy.

    No identifier tells: one structure may have two SMILES, as an ion pair and without charges, and tautomers share
    an InChI.
    """
    formula, energy = pd.factorize(table["formula"])[0], table["energy"].to_numpy()
    shape = table[["rotation_a", "rotation_b", "rotation_c"]].to_numpy()
    repeats = np.zeros(len(table), dtype=bool)
    for step in range(1, len(table)):
        near = (formula[step:] == formula[:-step]) & (energy[step:] - energy[:-step] < _SAME_ENERGY)
        if not near.any():
            break
        repeats[step:] |= near & np.isclose(shape[step:], shape[:-step], rtol=_SAME_SHAPE).all(axis=1)
    return repeats
