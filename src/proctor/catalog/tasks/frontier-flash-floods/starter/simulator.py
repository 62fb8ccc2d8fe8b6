"""Makes the terrains, draws storms, and runs simulator.c on them."""

import functools
import heapq
from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

SIDE, ZONES, PERIODS, FRAMES = 96, 4, 8, 16
CATCHMENTS = {
    # A seed; and in metres the fall from north to south, the height of the hills, and the depth of the deepest hollow.
    "upland": (1, 30, 14, 0.3),
    "lowland": (2, 7, 4, 0.25),
    "ponds": (3, 14, 8, 1.0),
}


@functools.cache
def terrain(catchment: str) -> tuple[Floats, NDArray[np.int32]]:
    """Return the heights in metres, and the flat index of each zone's gauge: its cell that drains the most land."""
    seed, fall, hills, hollow = CATCHMENTS[catchment]
    rng = np.random.default_rng(seed)
    relief = np.abs(_noise(rng, 24)) + 0.4 * np.abs(_noise(rng, 12)) + 0.08 * _noise(rng, 4)
    heights = fall * np.arange(SIDE)[::-1, None] / SIDE + hills * relief
    filled, area = _drainage(heights)
    heights = filled - hollow * (filled - heights) / (hollow + filled - heights)
    zone = SIDE // ZONES
    inner = np.arange(SIDE * SIDE).reshape(ZONES, zone, ZONES, zone)[:, 3:-3, :, 3:-3].swapaxes(1, 2)
    gauges = [cells[area[cells].argmax()] for cells in inner.reshape(ZONES * ZONES, -1)]
    return heights.astype(np.float32), np.array(gauges, dtype=np.int32)


def draw(count: int, rng: np.random.Generator) -> tuple[Bytes, Bytes, Bytes]:
    """Return the `rain`, `infiltration` and `roughness` of random events. Each has three moving cells of rain."""
    period, y, x = np.ogrid[:PERIODS, :ZONES, :ZONES]
    rain = np.zeros((count, PERIODS, ZONES, ZONES))
    for _ in range(3):
        peak, when, length, north, west, down, across, width = rng.random((8, count, 1, 1, 1))
        since = period - 7 * when
        distance = np.square(y - 3 * north - (down - 0.5) * since) + np.square(x - 3 * west - (across - 0.5) * since)
        rain += (30 + 120 * peak) / np.square(1 + distance / (1.5 + 6 * width) + np.square(since) / (2 + 14 * length))
    rain *= 0.6 + 0.8 * rng.random(rain.shape)
    infiltration, roughness = (0.5 + rng.random((2, count, 1, 1))) * (0.4 + 1.2 * rng.random((2, count, ZONES, ZONES)))
    return rain.clip(0, 255).astype(np.uint8), (10 * infiltration).astype(np.uint8), (60 * roughness).astype(np.uint8)


def simulate(catchment: str, rain: Bytes, infiltration: Bytes, roughness: Bytes) -> Floats:
    """Return the depth in metres at each gauge, every 7.5 minutes."""
    inputs = [np.ascontiguousarray(each, dtype=np.uint8) for each in (rain, infiltration, roughness)]
    out = np.empty((len(rain), FRAMES, ZONES * ZONES), dtype=np.float32)
    arrays: tuple[NDArray[np.generic], ...] = *terrain(catchment), *inputs, out
    library(Path(__file__).with_suffix(".c")).simulate(len(rain), *(each.ctypes for each in arrays))
    return out


def _noise(rng: np.random.Generator, spacing: int) -> NDArray[np.float64]:
    """Value noise between -1 and 1, from knots that are `spacing` cells apart."""
    values = 2 * rng.random((SIDE // spacing + 1,) * 2) - 1
    knot, rest = np.divmod(np.arange(SIDE), spacing)
    share = rest * rest * (3 * spacing - 2 * rest) / spacing**3
    for _ in range(2):
        values = (values[:, knot] * (1 - share) + values[:, knot + 1] * share).T
    return values


def _drainage(heights: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Flood from the edges. Return the heights with each hollow filled, and how many cells drain through each cell."""
    filled, area = heights.ravel().copy(), np.ones(heights.size, dtype=np.int64)
    seen = np.pad(np.zeros((SIDE - 2, SIDE - 2), dtype=bool), 1, constant_values=True).ravel()
    queue = sorted((filled[cell], int(cell)) for cell in np.flatnonzero(seen))
    links = []
    while queue:
        level, cell = heapq.heappop(queue)
        for other in (cell - SIDE, cell - 1, cell + 1, cell + SIDE):
            if 0 <= other < heights.size and not seen[other]:
                seen[other], filled[other] = True, max(filled[other], level + 0.01)
                heapq.heappush(queue, (filled[other], other))
                links.append((other, cell))
    for upper, lower in reversed(links):
        area[lower] += area[upper]
    return filled.reshape(heights.shape), area
