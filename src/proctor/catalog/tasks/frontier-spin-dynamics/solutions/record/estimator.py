"""The Python side of estimator.c."""

import ctypes
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Ints = NDArray[np.int32]

SPINS, BONDS, FRAMES, DEGREE, OMITTED, CLUSTERS, CANDIDATES = 16, 24, 12, 4, 4, 4, 256
FEATURES, WIDE, NARROW, EDGE_KINDS, CHANNELS = 112, 96, 64, 3, 16
EDGE_INPUTS, RATER_WIDTH = 14, 16
FOLDER = Path(__file__).parent
WEIGHTS = FOLDER / "weights"
LIBRARY = ctypes.CDLL(str(FOLDER / "libestimator.so"))


def estimate(
    settings: Floats, lattice: Ints, network: NDArray[np.uint32], price: float, codes: Codes
) -> NDArray[np.float16]:
    """Return each spin's expected Z. The first three arguments are the bytes of the C structures of those names."""
    out = np.empty((len(codes), FRAMES, SPINS), dtype=np.float16)
    structures = settings.ctypes, lattice.ctypes, network.ctypes
    LIBRARY.estimate(*structures, ctypes.c_float(price), len(codes), codes.ctypes, out.ctypes)
    return out


def extract(settings: Floats, lattice: Ints, codes: Codes, price: float = 0.0, limit: int = 3) -> Floats:
    """Return the inputs of the network, by magnet and spin: the features, and then the weights of the edges."""
    out = np.zeros((len(codes), SPINS, FEATURES + EDGE_KINDS * SPINS), dtype=np.float32)
    LIBRARY.extract(settings.ctypes, lattice.ctypes, ctypes.c_float(price), limit, len(codes), codes.ctypes, out.ctypes)
    return out


def survey(settings: Floats, lattice: Ints, codes: Codes, price: float, limit: int) -> list[Floats]:
    """Return the inputs of the rater, the members of each cluster, and each cluster's departures from the mean."""
    shapes = (DEGREE + 1, EDGE_INPUTS), (CLUSTERS,), (CLUSTERS, FRAMES)
    arrays = [np.empty((len(codes), *shape, SPINS), dtype=np.float32) for shape in shapes]
    pointers = (each.ctypes for each in (codes, *arrays))
    LIBRARY.survey(settings.ctypes, lattice.ctypes, ctypes.c_float(price), limit, len(codes), *pointers)
    return arrays


def nominate(settings: Floats, lattice: Ints, codes: Codes, price: float = 0.0, limit: int = 3) -> Ints:
    """Return the indices of the candidate clusters that each magnet uses, padded with -1."""
    out = np.empty((len(codes), CLUSTERS), dtype=np.int32)
    LIBRARY.nominate(
        settings.ctypes, lattice.ctypes, ctypes.c_float(price), limit, len(codes), codes.ctypes, out.ctypes
    )
    return out
