"""Random trajectories, and what each network observes of them. No trajectory is in two networks."""

import importlib
import sys
from pathlib import Path

import numpy as np

SALT = 0xB32D9DD9AD31563C097D365EA0940852  # the agent has the generator, so the seed alone must not give the cases
CASES = 16_000


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    sys.path.append(str(raw))  # the starter's simulator is among the sources
    simulator = importlib.import_module("simulator")
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for folder in (public / "dev", private):
        for network in simulator.NETWORKS:
            windows = simulator.draw(CASES, rng)
            truth = np.ascontiguousarray(windows[:, simulator.WANTED])
            np.savez(folder / f"{network}.npz", observations=simulator.observe(network, windows), truth=truth)
