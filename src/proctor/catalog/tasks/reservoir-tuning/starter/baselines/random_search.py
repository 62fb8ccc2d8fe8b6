"""The defaults, then settings drawn evenly on a log scale. The one with the lowest validation loss is tested."""

import numpy as np

Settings = dict[str, float]


class Search:
    def __init__(self, space: dict[str, tuple[float, float]], defaults: Settings, budget: int) -> None:
        self.space, self.defaults = space, defaults
        self.rng = np.random.default_rng(np.random.randint(2**31))
        self.tried: list[tuple[float, Settings]] = []

    def suggest(self) -> Settings:
        drawn = {name: float(np.exp(self.rng.uniform(*np.log(ends)))) for name, ends in self.space.items()}
        return drawn if self.tried else self.defaults

    def observe(self, settings: Settings, loss: float) -> None:
        self.tried.append((loss, settings))

    def best(self) -> Settings:
        return min(self.tried, key=lambda trial: trial[0])[1]
