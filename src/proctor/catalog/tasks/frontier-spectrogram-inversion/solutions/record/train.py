"""Tunes the settings in plans.json on the development data, by an evolution strategy that starts from them.

There are no other trained weights. Usage: python train.py FRAME SECONDS
"""

import argparse
import json
import time

import numpy as np
from numpy.typing import NDArray
from solver import HERE, LANES, Stage, load_plan
from transform import LENGTH, Floats, Transform

SEGMENTS = "/home/data/dev/segments.npy"
NANOSECONDS = {8: 22, 16: 44, 32: 105, 64: 260, 128: 620, 256: 1600}
"""The measured time of one iteration on one frame of sixteen lanes, by the frame's length."""
BUDGET = 3.7e6
"""Nanoseconds for one segment."""
POPULATION = 32
SPREADS = {
    **dict.fromkeys(["hot", "cold", "last", "dc", "calm", "seam", "seam_range", "floor", "harvest_heat"], 0.35),
    **dict.fromkeys(["edge", "below_edge", "inner_edge", "edge_cost", "hot_softness", "cold_softness"], 0.4),
    **dict.fromkeys(["steps", "rounds", "polish", "quench", "coverage", "span", "flip", "harvest_steps"], 0.2),
    **dict.fromkeys(["hot_tilt", "cold_tilt", "aim", "seam_slope", "kept"], 0.25),
    **dict.fromkeys(["cold_relaxation", "cold_reflection", "rate", "persistence", "known", "shake"], 0.08),
    **dict.fromkeys(["hot_relaxation", "hot_reflection"], 0.03),
}
"""The standard deviation with which the logarithm of each tuned setting is perturbed."""


def perturb(plan: list[Stage], steps: NDArray[np.float64]) -> list[Stage]:
    """Move the settings by `steps`, of shape (stages, len(SPREADS)), in units of their spreads."""
    moved = []
    for stage, row in zip(plan, steps, strict=True):
        factors = {
            name: float(np.exp(spread * step)) for (name, spread), step in zip(SPREADS.items(), row, strict=True)
        }
        moved.append(Stage(stage.frame, {name: value * factors.get(name, 1) for name, value in stage.settings.items()}))
    return moved


def evaluate(plan: list[Stage], magnitudes: Floats, seed: int) -> tuple[float, NDArray[np.float64]]:
    """Return the mean error, corrected for using more or less than the budget, and each stage's share of the time."""
    signals: Floats = np.zeros(magnitudes.shape[:2], np.float32)
    costs = []
    errors = np.ones(len(magnitudes), np.float32)
    for stage in plan:
        outcome = stage.run(magnitudes, signals, seed=seed)
        signals = outcome.signals
        if signals.shape[-1] == LENGTH:
            errors = np.fmin(errors, outcome.errors)
        costs.append(outcome.sweeps * NANOSECONDS[stage.frame] * magnitudes.shape[1] / len(magnitudes))
    excess = np.log(sum(costs) / BUDGET)
    return float(errors.mean() * np.exp(0.25 * excess + 0.5 * excess**2)), np.array(costs) / sum(costs)


def tune(plan: list[Stage], magnitudes: Floats, seconds: float) -> list[Stage]:
    random, started = np.random.default_rng(0), time.process_time()
    weights = np.maximum(0, np.log((POPULATION / 2 + 1) / np.arange(1, POPULATION + 1)))
    while (progress := (time.process_time() - started) / seconds) < 1:
        batch, seed = random.choice(magnitudes, LANES), int(random.integers(1 << 30))
        steps = random.standard_normal((POPULATION // 2, len(plan), len(SPREADS)))
        steps = np.concatenate([steps, -steps])
        ranked = steps[np.argsort([evaluate(perturb(plan, step), batch, seed)[0] for step in steps])]
        plan = perturb(plan, 0.7 * (1 - 0.6 * progress) * np.average(ranked, axis=0, weights=weights))
    return plan


def save(frame: int, plan: list[Stage], shares: NDArray[np.float64]) -> None:
    path, fresh = HERE / "plans.json", HERE / f"plans.{frame}.tmp"
    plans = json.loads(path.read_text())
    plans[str(frame)] = [
        {
            "frame": stage.frame,
            "settings": {name: float(f"{value:.4g}") for name, value in {**stage.settings, "share": share}.items()},
        }
        for stage, share in zip(plan, shares, strict=True)
    ]
    fresh.write_text(json.dumps(plans, indent=1))
    fresh.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frame", type=int)
    parser.add_argument("seconds", type=float)
    arguments = parser.parse_args()
    segments = np.load(SEGMENTS).reshape(-1, LENGTH).astype(np.float32)
    magnitudes = np.abs(Transform(arguments.frame, arguments.frame // 2).forward(segments))
    plan = tune(load_plan(arguments.frame), magnitudes, arguments.seconds)
    error, shares = evaluate(plan, magnitudes[:256], 0)
    print(f"error {error:.6f}, shares {shares.round(2)}")
    save(arguments.frame, plan, shares)


if __name__ == "__main__":
    main()
