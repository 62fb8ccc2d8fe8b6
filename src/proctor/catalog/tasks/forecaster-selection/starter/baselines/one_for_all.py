"""One candidate for all series: the best on the development data."""

import numpy as np
from given import CANDIDATES, Floats, development_series, scaled_errors


def select(histories: list[Floats], seasons: list[int], horizons: list[int]) -> list[str]:
    errors = np.mean([scaled_errors(*each) for each in development_series()], axis=0)
    return [list(CANDIDATES)[errors.argmin()]] * len(histories)
