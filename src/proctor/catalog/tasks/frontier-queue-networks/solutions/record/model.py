"""The Python side of model.cpp: its build settings, the layout of its weights, and its calls."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
Floats = NDArray[np.float32]

SETTINGS = {
    "shop": {"TRIPLES": 0, "STRIDE": 1, "CODE": 3, "NODE": 3, "HIDDEN": 3},
    "line": {"TRIPLES": 0, "STRIDE": 1, "CODE": 3, "NODE": 3, "HIDDEN": 3},
    "assembly": {"TRIPLES": 1, "STRIDE": 2, "CODE": 3, "NODE": 2, "HIDDEN": 3},
}
# Bit f says whether the graph network runs before frame f. The later schedules are for a slow machine.
SCHEDULES = {
    "shop": (0xFFFF, 0x7777, 0x5557, 0),
    "line": (0xFFFF, 0x7777, 0x5557, 0),
    "assembly": (0x7777, 0x3377, 0x3333, 0),
}


def shapes(layout: str) -> dict[str, tuple[int, int]]:
    """Return the shapes of the parameters, in the order in which they are stored."""
    code, node, hidden = (16 * SETTINGS[layout][name] for name in ("CODE", "NODE", "HIDDEN"))
    result = {"node": (2 * code + 32, node)}
    for kind in ("move", "join", "split") if SETTINGS[layout]["TRIPLES"] else ("move",):
        features, members, terms = (32, 2, 48) if kind == "move" else (64, 3, 112)
        result[f"{kind}_encode"] = features, code
        result[f"{kind}_mix"] = code + members * node, hidden
        result[f"{kind}_emit"] = hidden, terms
    return result | {
        "encode_bias": (16, code),
        "node_bias": (16, node),
        "mix_bias": (16, hidden),
        "emit_bias": (16, 112),
    }


def aligned_zeros(size: int) -> Floats:
    """Return zeros that start on a 64-byte boundary."""
    spare = np.zeros(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]


class Model:
    """A layout's compiled estimator. Call `load` after changing `weights`."""

    def __init__(self, layout: str, library: Path) -> None:
        self.shapes, self.schedules = shapes(layout), SCHEDULES[layout]
        size = sum(rows * columns for rows, columns in self.shapes.values())
        self.weights, self.gradient = aligned_zeros(size), aligned_zeros(size)
        self.library = ctypes.CDLL(str(library))

    def split(self, flat: Floats) -> dict[str, Floats]:
        """Return the matrices in `weights` or `gradient`, as views."""
        parts = np.split(flat, np.cumsum([rows * columns for rows, columns in self.shapes.values()])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def load(self) -> None:
        self.library.load(self.weights.ctypes, self.gradient.ctypes)

    def predict(self, networks: list[NDArray[Any]], out: Floats, schedule: int) -> None:
        """Fill `out` from contiguous changes, chances and fill, for a multiple of 8 networks."""
        self.library.predict(len(out), *[each.ctypes for each in networks], out.ctypes, schedule)

    def learn(self, batch: list[NDArray[Any]], schedule: int, side: float) -> float:
        """Set `gradient` from networks and their labels, and return the mean absolute error."""
        self.gradient[:] = 0
        self.library.learn.restype = ctypes.c_float
        return float(
            self.library.learn(len(batch[0]), *[each.ctypes for each in batch], schedule, ctypes.c_float(side))
        )
