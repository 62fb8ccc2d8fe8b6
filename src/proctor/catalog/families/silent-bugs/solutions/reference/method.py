"""The repaired pipeline, with each setting fitted to the known rows in turn."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from cleaning import Array, Table, as_grid
from features import inputs
from pipeline import run

CANDIDATES: dict[str, list[float]] = {
    "visitor_delay": list(range(1, 9)),
    "sun_hours": list(range(2, 16)),
    "half_life": np.arange(2, 14.5, 0.5).tolist(),
    "heating_below": np.arange(8, 17, 0.5).tolist(),
    "cooling_above": np.arange(16, 25, 0.5).tolist(),
}


def misfit(grid: Table, settings: dict[str, Any]) -> float:
    target = np.log(grid["energy"] / grid["area"]).ravel()
    x, y = inputs(grid, settings)[~np.isnan(target)], target[~np.isnan(target)]
    weights = np.ones(len(y))
    for _ in range(3):
        weighted = x.T * weights
        errors = np.abs(y - x @ np.linalg.solve(weighted @ x + 1e-6 * np.eye(x.shape[1]), weighted @ y))
        weights = np.minimum(1, 0.2 / (errors + 1e-9))
    return float(np.mean(np.minimum(errors, 0.3) ** 2))


def predict(readings: Table) -> Array:
    settings, grid = json.loads(Path(__file__).with_name("settings.json").read_text()), as_grid(readings)[0]
    for name in 2 * list(CANDIDATES):
        settings[name] = min(CANDIDATES[name], key=lambda value: misfit(grid, settings | {name: value}))
    return run(readings, settings)
