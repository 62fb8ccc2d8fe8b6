"""Draws trajectories with simulator.c, and observes them."""

from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SITES, WINDOW, SPIN_UP = 40, 81, 400
WANTED = np.arange(16, 65, 12, dtype=np.int32)
NETWORKS = {
    # The step and the site of each observation, in the order of time.
    "stations": [(step, site) for step in range(0, WINDOW, 2) for site in (0, 7, 13, 20, 27, 33)],
    "surveys": [(step, site) for step in range(0, WINDOW, 8) for site in range(step // 8 % 4, SITES, 4)],
    "satellites": [(step, (step // 2 + ahead) % SITES) for step in range(WINDOW) for ahead in (0, 20)],
}


def simulate(start: Floats, skipped: int = 0) -> Floats:
    """Return the window that begins `skipped` steps after each start, by step and site."""
    out = np.empty((len(start), WINDOW, SITES), dtype=np.float32)
    states = np.ascontiguousarray(start, dtype=np.float32)
    library(Path(__file__).with_suffix(".c")).simulate(len(start), skipped, WINDOW, states.ctypes, out.ctypes)
    return out


def draw(count: int, rng: np.random.Generator) -> Floats:
    """Return random windows on the attractor."""
    return simulate(12 * rng.random((count, SITES), dtype=np.float32) - 4, SPIN_UP)


def observe(network: str, windows: Floats) -> NDArray[np.int16]:
    """Return what the network measures, in whole hundredths."""
    steps, sites = np.transpose(NETWORKS[network])
    return np.asarray(np.rint(100 * windows[:, steps, sites]), dtype=np.int16, order="C")
