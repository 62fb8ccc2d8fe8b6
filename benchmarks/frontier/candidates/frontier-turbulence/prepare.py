"""Random flows, and the resolved simulation of a secret sample of them."""

import importlib
import sys
from pathlib import Path

import numpy as np

SALT = 0xE2EC6E108162E402FF6DC41756168688  # the agent has the generator, so the seed alone must not give the cases
CASES, SCORED, DEVELOPMENT = 20_000, 800, 160
INPUTS = ("start", "parameters")


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    sys.path.append(str(raw))  # the starter's simulator is among the sources
    simulator = importlib.import_module("simulator")
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for folder, scored_count in ((public / "dev", DEVELOPMENT), (private, SCORED)):
        for regime in simulator.RANGES:
            inputs = dict(zip(INPUTS, simulator.draw(regime, CASES, rng), strict=True))
            scored = rng.choice(CASES, scored_count, replace=False)
            truth = simulator.simulate(*(each[scored] for each in inputs.values()))
            if not np.isfinite(truth).all():
                raise ValueError(f"A {regime} flow was unstable. Choose another instance.")
            np.savez(folder / f"{regime}.npz", **inputs, scored=scored, truth=truth)
