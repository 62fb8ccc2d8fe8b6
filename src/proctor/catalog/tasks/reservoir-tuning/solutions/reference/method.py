"""Bayesian optimisation: a Gaussian process of the log loss over the log hyperparameters, and a confidence bound."""

import numpy as np
from numpy.typing import NDArray

Settings = dict[str, float]
Floats = NDArray[np.float64]

FIRST_SCALES = np.geomspace(0.003, 10, 5)
"""The series' units are unknown, so the first trials differ only in the input's scale."""
START = {"ridge": 1e-3, "leak": 0.7, "bias_scale": 0.5}
STEP = 0.12
DARING = 0.7
LENGTH_SCALE = 0.4
NOISE = 0.01


def matern(first: Floats, second: Floats) -> Floats:
    distance = np.sqrt(5 * ((first[:, None] - second) ** 2).sum(axis=2)) / LENGTH_SCALE
    similarity: Floats = (1 + distance + distance**2 / 3) * np.exp(-distance)
    return similarity


class Search:
    """Works in the unit cube."""

    def __init__(self, space: dict[str, tuple[float, float]], defaults: Settings, budget: int) -> None:
        self.names, self.budget = list(space), budget
        self.low, self.high = np.log(list(space.values())).T
        self.rng = np.random.default_rng(np.random.randint(2**31))
        self.first = [defaults | START | {"input_scale": float(scale)} for scale in FIRST_SCALES]
        self.points: list[Floats] = []
        self.losses: list[float] = []

    def suggest(self) -> Settings:
        done = len(self.points)
        if done < len(self.first):
            return self.first[done]
        points, size = np.array(self.points), (300, len(self.names))
        near = points[np.argmin(self.losses)] + self.rng.normal(0, STEP, size)
        candidates = np.vstack([self.rng.random(size), near.clip(0, 1)])
        # How badly a bad setting fails would otherwise drown the differences among the good ones.
        values = np.log(np.minimum(self.losses, np.quantile(self.losses, 0.75)))
        values = (values - values.mean()) / (values.std() + 1e-12)
        across = matern(points, candidates)
        weights = np.linalg.solve(matern(points, points) + NOISE * np.eye(done), across)
        spread = np.sqrt(np.maximum(1 - (weights * across).sum(axis=0), 0))
        daring = DARING * (1 - done / self.budget)
        return self._settings(candidates[np.argmin(values @ weights - daring * spread)])

    def observe(self, settings: Settings, loss: float) -> None:
        self.points.append(self._point(settings))
        self.losses.append(loss)

    def best(self) -> Settings:
        return self._settings(self.points[np.argmin(self.losses)])

    def _point(self, settings: Settings) -> Floats:
        point: Floats = (np.log([settings[name] for name in self.names]) - self.low) / (self.high - self.low)
        return point

    def _settings(self, point: Floats) -> Settings:
        return dict(zip(self.names, np.exp(self.low + point * (self.high - self.low)).tolist(), strict=True))
