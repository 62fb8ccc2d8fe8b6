"""Random sections of rock, and their simulated traces. No section is in two surveys."""

import importlib
import sys
from pathlib import Path

import numpy as np

SALT = 0x39AF531B89E7801959F68307EADADBF2  # the agent has the generator, so the seed alone must not give the cases
CASES = 1000


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    sys.path.append(str(raw))  # the starter's simulator is among the sources
    simulator = importlib.import_module("simulator")
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for folder in (public / "dev", private):
        for survey in simulator.SURVEYS:
            speeds = simulator.draw(CASES, rng)
            np.savez(folder / f"{survey}.npz", traces=simulator.simulate(survey, speeds), truth=speeds.astype(np.int16))
