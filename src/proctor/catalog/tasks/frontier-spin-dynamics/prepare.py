"""Random magnets, and the exact expectations of a secret sample of them."""

import importlib
import sys
from pathlib import Path

import numpy as np

SALT = 0x14254FA8CDD1EFF4C4DCFEBAF1455E05  # the agent has the generator, so the seed alone must not give the cases
CASES, SCORED, DEVELOPMENT = 80_000, 2000, 160
INPUTS = ("couplings", "fields", "kicks", "down")


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    sys.path.append(str(raw))  # the starter's simulator is among the sources
    simulator = importlib.import_module("simulator")
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for folder, scored_count in ((public / "dev", DEVELOPMENT), (private, SCORED)):
        for lattice in simulator.LATTICES:
            inputs = dict(zip(INPUTS, simulator.draw(CASES, rng), strict=True))
            scored = rng.choice(CASES, scored_count, replace=False)
            truth = simulator.simulate(lattice, *(each[scored] for each in inputs.values()))
            np.savez(folder / f"{lattice}.npz", **inputs, scored=scored, truth=truth)
