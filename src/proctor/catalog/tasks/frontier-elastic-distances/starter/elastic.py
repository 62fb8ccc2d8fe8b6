"""The exact distances of elastic.c, which is compiled when this module is imported."""

import ctypes
import platform
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

KINDS = ("dtw", "erp", "msm", "twe")


def _compile() -> ctypes.CDLL:
    """Build for this processor. Without fused multiplications, every processor gives the same digits."""
    target = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    flags = ["-O2", target, "-ffp-contract=off", "-ffinite-math-only", "-fno-math-errno", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", *flags, Path(__file__).with_suffix(".c"), "-o", f"{folder}/elastic.so"], check=True)
        return ctypes.CDLL(f"{folder}/elastic.so")


_LIBRARY = _compile()


def exact(kind: str, queries: Floats, references: Floats, rows: Ints, columns: Ints) -> Floats:
    """Return the distance between `queries[row]` and `references[column]`, for each pair of `rows` and `columns`."""
    series = [np.ascontiguousarray(each, dtype=np.float32).ctypes for each in (queries, references)]
    places = [np.ascontiguousarray(each, dtype=np.int64).ctypes for each in (rows, columns)]
    out = np.empty(len(rows), dtype=np.float32)
    _LIBRARY.distances(KINDS.index(kind), queries.shape[1], *series, ctypes.c_int64(len(out)), *places, out.ctypes)
    return out
