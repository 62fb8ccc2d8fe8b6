"""The ensemble Kalman smoother of ensemble_smoother.c, with 64 members that start from the climate."""

from pathlib import Path

import numpy as np
from native import library
from numpy.typing import NDArray
from simulator import NETWORKS, SITES, WANTED, Floats, draw

MEMBERS = 64
CLIMATE = 2.3


def estimate(network: str, observations: NDArray[np.int16]) -> Floats:
    members = draw(MEMBERS, np.random.default_rng(0))[:, 0].T.copy()
    places = np.array(NETWORKS[network], dtype=np.int32)
    out = np.empty((len(observations), len(WANTED), SITES), dtype=np.float32)
    arrays = places, WANTED, members, np.ascontiguousarray(observations), out
    code = library(Path(__file__).with_suffix(".c"))
    code.smooth(len(observations), len(places), len(WANTED), *(each.ctypes for each in arrays))
    return np.nan_to_num(out, nan=CLIMATE).clip(-12, 17)
