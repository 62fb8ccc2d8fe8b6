"""Finds the sets of spins that are worth leaving out of a cluster, and lays out the C structure Lattice."""

import itertools

import numpy as np
from estimator import BONDS, CANDIDATES, DEGREE, OMITTED, SPINS, Codes, Floats, Ints, nominate

Bonds = list[tuple[int, int]]
Omission = tuple[int, ...]


def inner_bonds(bonds: Bonds, spins: Omission) -> list[int]:
    """Return the indices of the bonds with both ends among `spins`."""
    return [b for b, (i, j) in enumerate(bonds) if i in spins and j in spins]


def pack_lattice(bonds: Bonds, omissions: list[Omission]) -> Ints:
    """Return the C structure Lattice."""
    ends = np.zeros((2, 32))
    neighbours, neighbour_bonds = np.tile(np.arange(SPINS), (DEGREE, 1)), np.full((DEGREE, SPINS), BONDS)
    for spin in range(SPINS):
        for d, b in enumerate(b for b, bond in enumerate(bonds) if spin in bond):
            neighbours[d, spin], neighbour_bonds[d, spin] = sum(bonds[b]) - spin, b
            ends[bonds[b].index(spin), b] = SPINS * d + spin
    inner = [(inner_bonds(bonds, spins) + [BONDS] * OMITTED)[:OMITTED] for spins in omissions]
    parts = ends, neighbours, neighbour_bonds, np.transpose(omissions), np.transpose(inner)
    return np.concatenate([part.ravel() for part in parts]).astype(np.int32)


def shortlist(bonds: Bonds, settings: Floats, codes: Codes) -> Ints:
    """Start from the most compact omissions, and repeatedly swap the least used ones for untried ones."""

    def cut_count(spins: Omission) -> int:
        return sum((i in spins) != (j in spins) for i, j in bonds)

    ranked = sorted(itertools.combinations(range(SPINS), OMITTED), key=cut_count)
    kept, batch = ranked[:CANDIDATES], 32
    for first in range(CANDIDATES, 4 * CANDIDATES, batch):
        picks = nominate(settings, pack_lattice(bonds, kept), codes)
        uses = np.bincount(picks[picks >= 0], minlength=CANDIDATES)
        kept = [kept[c] for c in np.argsort(-uses, kind="stable")[:-batch]] + ranked[first : first + batch]
    return pack_lattice(bonds, kept)
