"""Draws networks, and runs simulator.c on them."""

from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray

Changes = NDArray[np.int8]
Percentages = NDArray[np.uint8]

BUFFERS, EVENTS, SHIFTS, FRAMES = 8, 16, 4, 16
OUTSIDE = BUFFERS
EXACT = Path(__file__).with_suffix(".c")


def draw(layout: str, count: int, rng: np.random.Generator) -> tuple[Changes, Percentages, Percentages]:
    """Return the `changes`, `chances` and `fill` of random networks."""
    one = np.eye(BUFFERS + 1, BUFFERS, dtype=np.int8)  # the row of OUTSIDE is empty
    chain = one[[*range(BUFFERS), OUTSIDE]] - one[[OUTSIDE, *range(BUFFERS)]]
    extra = EVENTS - len(chain)
    shuffled = rng.permuted(np.broadcast_to(np.arange(BUFFERS, dtype=np.int8), (count, extra, BUFFERS)), axis=2)
    first, second, third = shuffled[:, :, 0], shuffled[:, :, 1], shuffled[:, :, 2]
    if layout == "line":
        second = first - rng.integers(1, 4, size=first.shape)
        second[second < 0] = OUTSIDE
    others = one[second] - one[first]
    if layout == "assembly":
        others[:, :3] -= one[third[:, :3]]
        others[:, 3:6] += one[third[:, 3:6]]
    changes = np.concatenate([np.broadcast_to(chain, (count, *chain.shape)), others], axis=1)

    usual = rng.integers(15, 45, size=(count, 1, EVENTS))
    usual[:, :, len(chain) :] = rng.integers(2, 15 if layout == "line" else 35, size=(count, 1, extra))
    chances = np.maximum(1, usual * rng.integers(30, 170, size=(count, SHIFTS, EVENTS)) // 100)
    return changes, chances.astype(np.uint8), rng.integers(10, 91, size=(count, BUFFERS), dtype=np.uint8)


def simulate(changes: Changes, chances: Percentages, fill: Percentages, source: Path = EXACT) -> NDArray[np.float32]:
    """Return the expected jobs in each buffer after every eighth tick. `source` may be other C of that interface."""
    percentages = [np.ascontiguousarray(each, dtype=np.uint8).ctypes for each in (chances, fill)]
    out = np.empty((len(changes), FRAMES, BUFFERS), dtype=np.float32)
    library(source).simulate(len(out), np.ascontiguousarray(changes, dtype=np.int8).ctypes, *percentages, out.ctypes)
    return out
