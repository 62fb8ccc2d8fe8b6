"""The classical trajectories of phase_space.c, corrected by a regression on a few exact solutions."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from simulator import FRAMES, Codes, simulate

SOLVED = 40


def predict(lattice: str, couplings: Codes, fields: Codes, kicks: Codes, down: Codes) -> NDArray[np.float32]:
    rough = simulate(lattice, couplings, fields, kicks, down, Path(__file__).with_suffix(".c"))
    exact = simulate(lattice, couplings[:SOLVED], fields[:SOLVED], kicks[:SOLVED], down[:SOLVED])
    design, targets = (each.swapaxes(1, 2).reshape(-1, FRAMES) for each in (rough[:SOLVED], exact))
    return np.asarray(np.linalg.lstsq(design, targets)[0].T @ rough, dtype=np.float32)
