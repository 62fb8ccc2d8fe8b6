"""Rebuilds every file in weights/ from nothing. Takes about 40 minutes on one core."""

from pathlib import Path

import numpy as np
import simulator
from build import build
from fitting import Learner
from network import Design, Survey, coarsen
from router import Array

STORMS = 24_000
SPARE = Design(nodes=220, edges=600, backed=260, steps=8, residence=1.0)
SPARE_SECONDS = {"upland": 50, "ponds": 6, "lowland": 6}
# A design, seconds of training and a learning rate. `focus` follows each gauge's error in a pilot run.
PLANS = {
    "upland": (
        Design(
            nodes=600,
            edges=1760,
            backed=750,
            near=3.0,
            focus=(0.35, 0.25, 0.1, 0.25, 0.15, 0.41, 0.5, 0.52, 0.6, 0.42, 0.6, 0.47, 0.44, 0.41, 1.09, 0.47),
        ),
        670,
        3e-3,
    ),
    "ponds": (
        Design(
            nodes=590,
            edges=1660,
            backed=820,
            focus=(0.15, 0.25, 0.35, 0.4, 0.4, 0.25, 0.45, 0.35, 0.35, 0.35, 0.6, 0.35, 0.55, 0.55, 0.45, 0.45),
        ),
        325,
        4e-3,
    ),
    "lowland": (
        Design(
            nodes=590,
            edges=1660,
            backed=820,
            focus=(0.25, 0.17, 0.28, 0.13, 0.33, 0.22, 0.23, 0.27, 0.27, 0.38, 0.65, 0.56, 0.15, 0.24, 0.7, 0.42),
        ),
        325,
        4e-3,
    ),
}


def train(survey: Survey, storms: list[Array], depths: Array, plan: tuple[Design, int, float], path: Path) -> None:
    """Coarsen the terrain, fit the network, and save it."""
    design, seconds, rate = plan
    learner = Learner(coarsen(survey, design))
    learner.fit(storms, depths, seconds, rate)
    np.savez(path, allow_pickle=False, **learner.model())


def main() -> None:
    """Simulate storms, and train each catchment's main and spare networks on them."""
    build()
    folder = Path(__file__).parent / "weights"
    folder.mkdir(exist_ok=True)
    for seed, (catchment, plan) in enumerate(PLANS.items()):
        storms = list(simulator.draw(STORMS, np.random.default_rng([seed, 77])))
        depths, survey = simulator.simulate(catchment, *storms), Survey(catchment)
        train(survey, storms, depths, plan, folder / f"{catchment}.npz")
        train(survey, storms, depths, (SPARE, SPARE_SECONDS[catchment], 1e-2), folder / f"{catchment}_spare.npz")


if __name__ == "__main__":
    main()
