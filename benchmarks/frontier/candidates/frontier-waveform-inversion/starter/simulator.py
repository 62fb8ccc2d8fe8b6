"""Draws media, and runs simulator.c on them."""

from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

SIZE, SAMPLES, STEPS = 64, 96, 6
SLOWEST, FASTEST = 1500, 4000
SURVEYS = {
    # The row and column of each source, and of each receiver.
    "surface": ([(0, x) for x in (2, 22, 42, 62)], [(0, x) for x in range(1, SIZE, 2)]),
    "crosswell": ([(z, 0) for z in (5, 23, 41, 59)], [(z, 63) for z in range(1, SIZE, 2)]),
    "borehole": ([(0, x) for x in (2, 22, 42, 62)], [(z, 32) for z in range(1, SIZE, 2)]),
}
_PHASE = np.square(np.pi * (np.arange(SAMPLES * STEPS) - 44) / 40)
WAVELET = (((1 - 2 * _PHASE) * np.exp(-_PHASE)).round(6) + 0.0).astype(np.float32)  # Ricker's, at 20 Hz


def draw(count: int, rng: np.random.Generator) -> Floats:
    """Return random media: their speeds in whole metres a second, by depth and then by distance."""
    return np.array([_medium(rng).clip(SLOWEST, FASTEST).round() for _ in range(count)], dtype=np.float32)


def simulate(survey: str, speeds: Floats) -> NDArray[np.float16]:
    """Return each medium's traces, by source, receiver and time."""
    sources, receivers = (np.array(places, dtype=np.int32) for places in SURVEYS[survey])
    traces = np.empty((len(speeds), len(sources), len(receivers), SAMPLES), dtype=np.float32)
    arrays = np.ascontiguousarray(speeds, dtype=np.float32), WAVELET, sources, receivers, traces
    library(Path(__file__).with_suffix(".c")).simulate(len(speeds), *(each.ctypes for each in arrays))
    return traces.astype(np.float16)


def _medium(rng: np.random.Generator) -> Doubles:
    """Layers that are folded, then faulted, then pierced by bodies, and that vary a little within."""
    z, x = np.mgrid[:SIZE, :SIZE].astype(np.float64)
    depth, across = z, x
    for _ in range(rng.integers(3)):
        place, slope, throw = _between(rng, 8, 56), _between(rng, -0.8, 0.8), _between(rng, -9, 9)
        slip = throw * (across - place - slope * (depth - 32) + 0.5).clip(0, 1)
        depth, across = depth + slip, across + slope * slip
    depth = (
        depth + _between(rng, -0.25, 0.25) * (across - 32) + _between(rng, 2, 14) * _smooth(rng, across, depth, 16, 64)
    )

    tops = np.cumsum(3 + 11 * rng.random(48)) - 56
    layers = _between(rng, 1800, 2400) + _between(rng, 5, 22) * tops.clip(0, SIZE) + 700 * (rng.random(48) - 0.5)
    index = (np.searchsorted(tops, depth) - 1).clip(1)
    speeds = layers[index - 1] + (layers[index] - layers[index - 1]) * (depth - tops[index]).clip(0, 1)

    for _ in range(rng.integers(3)):
        down, along = z - _between(rng, 12, 56), x - _between(rng, 6, 58)
        down = down + _between(rng, -0.5, 0.5) * along
        radius = np.sqrt(np.square(down / _between(rng, 3, 9)) + np.square(along / _between(rng, 5, 16)))
        share = (5 * (1 - radius + 0.5 * _smooth(rng, x, z, 6, 6))).clip(0, 1)
        speeds += share * (_between(rng, 1700, 3900) - speeds)
    return np.asarray(speeds + 200 * _smooth(rng, across, depth, 12, 6))


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return low + (high - low) * rng.random()


def _smooth(rng: np.random.Generator, x: Doubles, z: Doubles, width: float, height: float) -> Doubles:
    """Value noise between -1 and 1, from knots that are `width` and `height` cells apart."""
    knots = 2 * rng.random(33 * 32 + 1) - 1
    u, v = x / width + 8 + rng.random(), z / height + 8 + rng.random()
    column, row = u.astype(np.int64), v.astype(np.int64)
    u, v = (t * t * (3 - 2 * t) for t in (u - column, v - row))
    a, b, c, d = (knots[32 * row + column + offset] for offset in (0, 1, 32, 33))
    return np.asarray((a + u * (b - a)) * (1 - v) + (c + u * (d - c)) * v)
