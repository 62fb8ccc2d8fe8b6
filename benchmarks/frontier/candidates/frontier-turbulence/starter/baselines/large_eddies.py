"""A large-eddy simulation: the same code on 32 x 32 points, with a hyperviscosity in place of the small eddies."""

import numpy as np
from simulator import Floats, simulate


def predict(regime: str, start: Floats, parameters: Floats) -> Floats:
    coarse = simulate(start, parameters, size=32, steps=6, hyperviscosity=1.2e-4)
    coarse[~(np.abs(coarse[:, -1]).max(axis=(1, 2)) < 10)] = 0  # the long steps are unstable in a rare flow
    return coarse
