"""For each series, the candidate that best forecast the end of its history from the values before."""

import numpy as np
from given import CANDIDATES, Floats


def choose(history: Floats, season: int, horizon: int) -> str:
    past, held_out = np.split(history, [max(len(history) - horizon, season + 1)])
    return min(CANDIDATES, key=lambda name: np.abs(CANDIDATES[name](past, season, len(held_out)) - held_out).mean())


def select(histories: list[Floats], seasons: list[int], horizons: list[int]) -> list[str]:
    return [choose(*each) for each in zip(histories, seasons, horizons, strict=True)]
