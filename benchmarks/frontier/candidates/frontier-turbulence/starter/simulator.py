"""Draws flows, and runs simulator.c on them."""

import ctypes
from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray

Floats = NDArray[np.float32]

WAVES = np.array([(kx, ky) for ky in range(8) for kx in range(-7, 8) if ky > 0 or kx > 0], dtype=np.int32)
FRAMES, INTERVAL = 4, 0.5
RANGES = {
    # The least and the greatest viscosity, drag, beta and forcing.
    "decaying": [(0.0008, 0, 0, 0), (0.003, 0, 0, 0)],
    "forced": [(0.001, 0.05, 0, 1), (0.004, 0.2, 0, 3)],
    "planetary": [(0.0008, 0, 5, 0), (0.003, 0.1, 20, 0)],
}


def draw(regime: str, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the `start` and the `parameters` of random flows, whose root mean square speed is about 1."""
    squares = np.square(WAVES).sum(axis=1)
    peak = np.square(2 + 2 * rng.random((count, 1)))
    energy = squares / np.square(np.square(squares + peak))
    amplitude = np.sqrt(0.75 * squares * energy / energy.sum(axis=1, keepdims=True))
    start = amplitude[:, :, None] * (2 * rng.random((count, len(WAVES), 2)) - 1)
    low, high = np.array(RANGES[regime])
    return start.astype(np.float32), (low + (high - low) * rng.random((count, 4))).astype(np.float32)


def simulate(start: Floats, parameters: Floats, size: int = 128, steps: int = 40, hyperviscosity: float = 0) -> Floats:
    """Return each flow's coefficients at each frame. The defaults give the truth.

    size: the points along a side, a power of two from 32.
    steps: the time steps from one frame to the next.
    """
    angles = 2 * np.pi * np.arange(size) / size
    circle = np.column_stack([np.cos(angles), np.sin(angles)]).round(10) + 0.0
    roots, *inputs = (np.ascontiguousarray(each, dtype=np.float32).ctypes for each in (circle, start, parameters))
    out = np.empty((len(start), FRAMES, len(WAVES), 2), dtype=np.float32)
    numbers = ctypes.c_float(INTERVAL / steps), ctypes.c_float(hyperviscosity)
    code = library(Path(__file__).with_suffix(".c"), f"-DN={size}")
    code.simulate(len(start), len(WAVES), FRAMES, steps, *numbers, roots, WAVES.ctypes, *inputs, out.ctypes)
    return out
