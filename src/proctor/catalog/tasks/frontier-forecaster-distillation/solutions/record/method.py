"""Forecasts with a pruned, distilled and quantised copy of the teacher, run by student.cpp."""

import ctypes
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

HERE = Path(__file__).parent
BATCH, CHUNK = 64, 512
START = time.process_time()
TARGET = START + 2.4
"""The precise weights are used while the run is on course to end by then, and the fast ones otherwise."""
DEADLINE = START + 2.68
"""On a machine too slow to finish by then, the remaining windows get a linear forecast."""

LIBRARY = ctypes.CDLL(str(HERE / "student.so"))


class Student:
    def __init__(self, variant: str) -> None:
        with np.load(HERE / f"weights-{variant}.npz") as file:
            self.fields = [file[name] for name in file]
        self.struct = np.hstack([field if field.dtype == np.int64 else field.ctypes.data for field in self.fields])

    def run(self, windows: Floats) -> Floats:
        count, length = windows.shape
        if count % BATCH:
            windows = np.pad(windows, ((0, -count % BATCH), (0, 0)))
        windows, forecasts = np.ascontiguousarray(windows, np.float32), np.empty((len(windows), 96), np.float32)
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in (self.struct, windows, forecasts))
        LIBRARY.forecast(*pointers, len(windows), length)
        return forecasts[:count]


def extend_linearly(windows: Floats, forecasts: Floats, done: int) -> None:
    """Fill in the forecasts after the first `done`, by regression on those."""
    known = min(done, 4096)
    inputs = np.column_stack([windows[:known, -32:], np.ones(known)])
    weights = np.linalg.solve(inputs.T @ inputs + np.eye(33), inputs.T @ forecasts[:known]).astype(np.float32)
    np.matmul(windows[done:, -32:], weights[:-1], out=forecasts[done:])
    forecasts[done:] += weights[-1]


def forecast(windows: Floats) -> Floats:
    """Estimate the teacher's forecast for each window, as an array of shape (len(windows), 3, 32)."""
    fast, precise = Student("fast"), Student("precise")
    forecasts, begun = np.empty((len(windows), 96), np.float32), time.process_time()
    for first in range(0, len(windows), CHUNK):
        now = time.process_time()
        if first and now > DEADLINE:
            extend_linearly(windows, forecasts, first)
            break
        on_course = now - begun < (TARGET - begun) * (first + CHUNK) / len(windows)
        forecasts[first : first + CHUNK] = (precise if on_course else fast).run(windows[first : first + CHUNK])
    return forecasts.reshape(-1, 3, 32)
