"""From readings to predictions."""

from typing import Any

import numpy as np
from cleaning import Array, Table, as_grid, in_given_order
from features import inputs
from model import fit_predict


def run(readings: Table, settings: dict[str, Any]) -> Array:
    """Returns the predicted energy of every row."""
    grid, order = as_grid(readings)
    x, area = inputs(grid, settings), grid["area"].ravel()
    target = np.log(grid["energy"].ravel() / area)
    is_known = ~np.isnan(target)
    predicted = fit_predict(x[is_known], target[is_known], x)
    return in_given_order(np.exp(predicted) * area, order)
