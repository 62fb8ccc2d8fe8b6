"""Molecules as arrays, and the fragments around their atoms."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_RADII = {"H": 0.31, "C": 0.76, "N": 0.71, "O": 0.66, "F": 0.57}
_BOND_SLACK = 0.35
_BATCH = 2000


def batches(table: pd.DataFrame, column: str = "positions") -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield molecules with equally many atoms: their rows, each atom's element as a number, and its position."""
    numbers = {symbol: number for number, symbol in enumerate(_RADII)}
    symbols, cells = table["elements"].tolist(), table[column].tolist()
    sizes = np.array([text.count(" ") + 1 for text in symbols])
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for rows in np.split(alike, range(_BATCH, len(alike), _BATCH)):
            elements = np.array([[numbers[symbol] for symbol in symbols[row].split()] for row in rows])
            positions = np.fromstring(" ".join(cells[row] for row in rows), sep=" ")
            yield rows, elements, positions.reshape(len(rows), size, 3)


def distances_of(positions: Floats) -> Floats:
    return np.asarray(np.linalg.norm(positions[:, :, None] - positions[:, None], axis=-1))


def bonds_of(elements: Ints, distances: Floats) -> NDArray[np.bool_]:
    radii = np.array(list(_RADII.values()))[elements]
    return np.asarray((distances > 0) & (distances < radii[:, :, None] + radii[:, None] + _BOND_SLACK))


def fragment_codes(elements: Ints, bonds: NDArray[np.bool_], radius: int) -> list[NDArray[np.uint64]]:
    """Hash each atom's surroundings, out to each number of bonds from 0 to `radius`."""
    links = bonds.astype(np.float32)
    degree, paths = links.sum(axis=2), links @ links
    in_triangle = (paths * links).any(axis=2)
    in_square = ((paths > 1) & ~np.eye(bonds.shape[1], dtype=bool)).any(axis=2)
    codes = [scramble(1 + elements + 8 * degree + 64 * in_triangle + 128 * in_square)]
    for _ in range(radius):
        codes.append(scramble(3 * codes[-1] + (bonds * codes[-1][:, None]).sum(axis=2)))
    return codes


def scramble(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash whole numbers, so that sums of different sets of hashes differ."""
    return np.asarray(pd.util.hash_array(numbers.astype(np.uint64).ravel()).reshape(numbers.shape))


def count_fragments(table: pd.DataFrame, radius: int, most: int) -> sparse.csr_matrix:
    """Count the `most` commonest fragments in each molecule."""
    owners, found = [], []
    for rows, elements, positions in batches(table):
        codes = np.hstack(fragment_codes(elements, bonds_of(elements, distances_of(positions)), radius))
        owners.append(np.repeat(rows, codes.shape[1]))
        found.append(codes.ravel())
    columns = pd.factorize(np.concatenate(found))[0]
    counts = sparse.csr_matrix((np.ones(len(columns)), (np.concatenate(owners), columns)))
    return counts[:, np.argsort(-np.bincount(columns), kind="stable")[:most]]
