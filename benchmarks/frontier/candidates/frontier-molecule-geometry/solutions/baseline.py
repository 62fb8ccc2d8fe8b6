"""The likeliest structure under springs between nearby atoms, with lengths and stiffnesses tabulated by fragment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proctor_solutions.fragments import Floats, Ints, batches, distances_of, fragment_codes, scramble
from proctor_solutions.plain_tables import read, submit

NOISE = 0.15
FEWEST_EXAMPLES = 8
LEAST_SPREAD = 0.01
STEPS = 8


def pair_batches(table: pd.DataFrame, column: str) -> Iterator[tuple[Ints, Floats, NDArray[np.uint64]]]:
    """Yield rows, positions, and a coarse and a fine code for each pair of atoms; 0 if over three bonds apart."""
    cells = table["bonds"].tolist()
    for rows, elements, positions in batches(table, column):
        size = elements.shape[1]
        bonds = np.zeros((len(rows), size, size), dtype=bool)
        for matrix, row in zip(bonds, rows, strict=True):
            one, other = np.fromstring(cells[row].replace("-", " "), dtype=int, sep=" ").reshape(-1, 2).T
            matrix[one, other] = matrix[other, one] = True
        links = bonds.astype(np.float32)
        two, three = links @ links, links @ links @ links
        kind = np.where(bonds, 1 + two, np.where(two > 0, 8 * two + 64 * three, 4096 * three)) * (1 - np.eye(size))
        ends = np.array(fragment_codes(elements, bonds, radius=1))
        yield rows, positions, (ends[..., None] + ends[..., None, :] + scramble(kind)) * (kind > 0)


def tabulate(train: pd.DataFrame) -> pd.DataFrame:
    codes, lengths = [], []
    for _, positions, pairs in pair_batches(train, "positions"):
        used = np.triu(pairs > 0)
        codes.append(pairs[used])
        lengths.append(np.broadcast_to(distances_of(positions), pairs.shape)[used])
    springs = pd.Series(np.concatenate(lengths)).groupby(np.concatenate(codes)).agg(["mean", "var", "size"])
    return springs[springs["size"] >= FEWEST_EXAMPLES]


def relax(rough: Floats, lengths: Floats, stiffness: Floats) -> Floats:
    """Minimise the springs' energy plus the squared distance from the rough structure, by Gauss-Newton steps."""
    count, size, _ = rough.shape
    positions, atoms = rough.copy(), np.arange(size)
    for _ in range(STEPS):
        distances = distances_of(positions) + np.eye(size)
        directions = (positions[:, :, None] - positions[:, None]) / distances[..., None]
        pulls = stiffness[..., None] * directions
        gradient = (pulls * (distances - lengths)[..., None]).sum(axis=2) + positions - rough
        blocks = -pulls[..., None] * directions[..., None, :]
        blocks[:, atoms, atoms] = np.eye(3) - blocks.sum(axis=2)
        curvature = blocks.swapaxes(2, 3).reshape(count, 3 * size, 3 * size)
        positions -= 0.7 * np.linalg.solve(curvature, gradient.reshape(count, -1, 1)).reshape(rough.shape)
    return positions


def main() -> None:
    springs, test = tabulate(read("train")), read("test")
    cells = [""] * len(test)
    for rows, rough, pairs in pair_batches(test, "rough"):
        coarse, fine = springs.index.get_indexer(pairs.ravel()).reshape(pairs.shape)
        found = np.where(fine >= 0, fine, coarse)
        stiffness = (found >= 0) * NOISE**2 / (springs["var"].to_numpy()[found] + LEAST_SPREAD**2)
        for row, positions in zip(rows, relax(rough, springs["mean"].to_numpy()[found], stiffness), strict=True):
            cells[row] = " ".join(f"{each:.4f}" for each in positions.ravel())
    submit(test, positions=cells)


if __name__ == "__main__":
    main()
