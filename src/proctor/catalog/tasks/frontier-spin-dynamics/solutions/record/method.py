"""Overlapping 12-spin clusters, coupled by their mean fields and corrected by a small network. See README.md."""

import time

import numpy as np
from estimator import FRAMES, SPINS, WEIGHTS, Codes, estimate
from numpy.typing import NDArray

BUDGET = 2.89  # seconds of processor time for a call; the rest of the 3 s is for importing and passing the arrays
CHUNK = 400  # magnets between two looks at the clock


def predict(lattice: str, couplings: Codes, fields: Codes, kicks: Codes, down: Codes) -> NDArray[np.float16]:
    """Predict each spin's expected Z at 12 times, as an array of shape (80000, 12, 16).

    A magnet gets another cluster if that is expected to gain more than a price, which is steered to use up the budget.
    """
    deadline = time.process_time() + BUDGET
    codes = np.ascontiguousarray(np.hstack([couplings, fields, kicks, down]), dtype=np.uint8)
    with np.load(WEIGHTS / f"{lattice}.npz") as model:
        structures = model["settings"], model["lattice"], model["network"]
        price = float(model["price"])
    out = np.empty((len(codes), FRAMES, SPINS), dtype=np.float16)
    for first in range(0, len(codes), CHUNK):
        began = time.process_time()
        allowed = max(deadline - began, 1e-6) * CHUNK / (len(codes) - first)
        out[first : first + CHUNK] = estimate(*structures, price, codes[first : first + CHUNK])
        price *= float(np.clip((time.process_time() - began) / allowed, 0.8, 1.5))
    return out
