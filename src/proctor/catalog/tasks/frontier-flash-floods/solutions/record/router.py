"""Binds librouter.so, the compiled network of reservoirs."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

LANES, KNOTS, GAUGES, FRAMES, TAPS, HIDDEN = 32, 16, 16, 16, 18, 32
RECALLED = 4
INPUTS = TAPS + RECALLED + 11
FIELDS = [
    "node",
    "edge",
    "taps",
    "zones",
    "scale",
    "area",
    "weights",
    "stage",
    "wet",
    "speed",
    "gauge",
    "first",
    "second",
    "third",
]


@functools.cache
def library() -> ctypes.CDLL:
    """Return the compiled router."""
    return ctypes.CDLL(str(Path(__file__).with_name("librouter.so")))


def aligned(array: Array) -> Array:
    """Return a copy that starts on a cache line."""
    raw = np.empty(array.nbytes + 64, dtype=np.uint8)
    copy = raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Router:
    """A model's arrays, laid out as the C struct `Model`."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = {name: aligned(arrays[name]) for name in FIELDS}
        sizes = [len(arrays["node"]), arrays["node"][:, 2].sum(), int(arrays["steps"])]
        self.struct = np.array(sizes + [each.ctypes.data for each in self.arrays.values()], dtype=np.int64)

    def predict(self, storms: list[Array], out: Array) -> None:
        """Fill `out` with the depths of contiguous `storms`, whose number is a multiple of LANES."""
        library().predict(self.struct.ctypes, len(out), *(each.ctypes for each in storms), out.ctypes)
