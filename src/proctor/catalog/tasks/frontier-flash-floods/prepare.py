"""Random storms, and the simulated depths of a secret sample of them."""

import importlib
import sys
from pathlib import Path

import numpy as np

SALT = 0xC5E62458A90953D1A18EE1E297278399  # the agent has the generator, so the seed alone must not give the cases
CASES, SCORED, DEVELOPMENT = 50_000, 800, 160
INPUTS = ("rain", "infiltration", "roughness")
EXAMPLES = 400


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    sys.path.append(str(raw))  # the starter's simulator is among the sources
    simulator = importlib.import_module("simulator")
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for folder, scored_count in ((public / "dev", DEVELOPMENT), (private, SCORED)):
        for catchment in simulator.CATCHMENTS:
            inputs = dict(zip(INPUTS, simulator.draw(CASES, rng), strict=True))
            scored = rng.choice(CASES, scored_count, replace=False)
            truth = simulator.simulate(catchment, *(each[scored] for each in inputs.values()))
            np.savez(folder / f"{catchment}.npz", **inputs, scored=scored, truth=truth)
    (public / "examples").mkdir()
    for catchment in simulator.CATCHMENTS:
        inputs = dict(zip(INPUTS, simulator.draw(EXAMPLES, rng), strict=True))
        np.savez(public / "examples" / f"{catchment}.npz", **inputs, depths=simulator.simulate(catchment, **inputs))
