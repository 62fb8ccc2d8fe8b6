"""Numbers that describe each atom's surroundings, and that do not change when its molecule is turned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Molecules = dict[str, NDArray[Any]]

ELEMENTS = np.array([1, 6, 7, 8, 9])
SHELLS = np.array([1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.9, 2.15, 2.4, 2.65, 3.0, 3.5, 4.2], dtype=np.float32)
_WIDTHS = np.gradient(SHELLS)
_BATCH = 128


def describe(molecules: Molecules) -> Iterator[tuple[Ints, Floats]]:
    """Yield molecules with equally many atoms: their rows, and descriptors of shape (molecules, atoms, features)."""
    sizes = molecules["sizes"]
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for rows in np.split(alike, range(_BATCH, len(alike), _BATCH)):
            atoms = starts[rows, None] + np.arange(size)
            yield rows, _describe_atoms(molecules["elements"][atoms], molecules["positions"][atoms])


def element_counts(molecules: Molecules) -> Floats:
    starts = np.cumsum(molecules["sizes"]) - molecules["sizes"]
    return np.asarray(np.add.reduceat((molecules["elements"][:, None] == ELEMENTS).astype(float), starts))


def _describe_atoms(elements: Ints, positions: Floats) -> Floats:
    """The atom's element, each element's density in shells around it, and the angles between its neighbours."""
    count, size = elements.shape
    kinds = (elements[..., None] == ELEMENTS).astype(np.float32)
    offsets = positions[:, :, None] - positions[:, None]
    distances = np.sqrt(np.einsum("mijk,mijk->mij", offsets, offsets)) + 9 * np.eye(size, dtype=np.float32)
    shells = np.exp(-np.minimum(np.square((distances[..., None] - SHELLS) / _WIDTHS), 30)) / SHELLS
    features = [kinds, (kinds.swapaxes(1, 2)[:, None] @ shells).reshape(count, size, -1)]

    directions = offsets / distances[..., None]
    by_element = np.exp(-4 * np.square(distances - 1.3).clip(max=8))[..., None] * kinds[:, None, :, :4]
    weights = np.concatenate([by_element, shells[..., 9:10]], axis=3).swapaxes(2, 3)
    first, second = np.triu_indices(weights.shape[2])
    for basis in (directions, directions[..., [0, 1, 2, 0, 0, 1]] * directions[..., [0, 1, 2, 1, 2, 2]]):
        moments = weights @ basis
        moments[..., 3:] *= 2**0.5
        features.append((moments @ moments.swapaxes(2, 3))[..., first, second] / 2)
    return np.concatenate(features, axis=2)
