"""Draws magnets, and runs simulator.c on them."""

from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray

Codes = NDArray[np.uint8]

SPINS, FRAMES = 16, 12
EXACT = Path(__file__).with_suffix(".c")
ANGLES = (np.arange(256) - 128) / 400  # in radians, by code
_RING = [(i, (i + 1) % SPINS) for i in range(SPINS)]
LATTICES = {
    "square": [(i, i + 1) for i in range(SPINS) if i % 4 < 3] + [(i, i + 4) for i in range(12)],
    "ladder": _RING + [(i, i + 8) for i in range(8)],
    "honeycomb": _RING + [(i, (i + 5) % SPINS) for i in range(0, SPINS, 2)],
}


def draw(count: int, rng: np.random.Generator) -> tuple[Codes, Codes, Codes, Codes]:
    """Return the `couplings`, `fields`, `kicks` and `down` of random magnets."""
    couplings = rng.integers(128 - 36, 128 + 37, size=(count, 24), dtype=np.uint8)
    fields = rng.integers(128 - 40, 128 + 41, size=(count, SPINS), dtype=np.uint8)
    kicks = rng.integers(128 + 20, 128 + 53, size=(count, SPINS), dtype=np.uint8)
    return couplings, fields, kicks, rng.integers(2, size=(count, SPINS), dtype=np.uint8)


def simulate(
    lattice: str, couplings: Codes, fields: Codes, kicks: Codes, down: Codes, source: Path = EXACT
) -> NDArray[np.float32]:
    """Return each spin's expected Z after every fourth step. `source` may be other C of the same interface."""
    table = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]).round(10).astype(np.float32)
    codes = [np.ascontiguousarray(each, dtype=np.uint8) for each in (couplings, fields, kicks, down)]
    out = np.empty((len(down), FRAMES, SPINS), dtype=np.float32)
    arrays: tuple[NDArray[np.generic], ...] = table, np.array(LATTICES[lattice], dtype=np.int32), *codes, out
    library(source).simulate(len(out), *(each.ctypes for each in arrays))
    return out
