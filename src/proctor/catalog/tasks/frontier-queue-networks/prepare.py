"""Random networks, and the exact expectations of a secret sample of them."""

import importlib
import sys
from pathlib import Path

import numpy as np

SALT = 0x7363850C8E62A16FE4019DF0DFB2E0CA  # the agent has the generator, so the seed alone must not give the cases
CASES, SCORED, DEVELOPMENT = 80_000, 800, 160
INPUTS = ("changes", "chances", "fill")


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    sys.path.append(str(raw))  # the starter's simulator is among the sources
    simulator = importlib.import_module("simulator")
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for folder, scored_count in ((public / "dev", DEVELOPMENT), (private, SCORED)):
        for layout in ("shop", "line", "assembly"):
            inputs = dict(zip(INPUTS, simulator.draw(layout, CASES, rng), strict=True))
            scored = rng.choice(CASES, scored_count, replace=False)
            truth = simulator.simulate(*(each[scored] for each in inputs.values()))
            np.savez(folder / f"{layout}.npz", **inputs, scored=scored, truth=truth)
