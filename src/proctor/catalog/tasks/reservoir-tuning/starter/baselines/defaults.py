"""No search: the model's defaults, for every problem."""

Settings = dict[str, float]


class Search:
    def __init__(self, space: dict[str, tuple[float, float]], defaults: Settings, budget: int) -> None:
        self.defaults = defaults

    def suggest(self) -> Settings:
        return self.defaults

    def observe(self, settings: Settings, loss: float) -> None:
        pass

    def best(self) -> Settings:
        return self.defaults
