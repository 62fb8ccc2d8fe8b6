"""Arranging and repairing the readings."""

from typing import Any

import numpy as np

Array = np.typing.NDArray[Any]
Table = dict[str, Array]

MISSING = -999


def as_grid(readings: Table) -> tuple[Table, Array]:
    """Returns each column with a row for each building and its hours in order, and the order that sorted it."""
    order = np.lexsort((readings["hour"], readings["building"]))
    buildings = len(np.unique(readings["building"]))
    return {name: column[order].reshape(buildings, -1) for name, column in readings.items()}, order


def in_given_order(values: Array, order: Array) -> Array:
    """Undoes the sorting of `as_grid`."""
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def fill_gaps(values: Array) -> Array:
    """Replaces each missing value by the latest one before it."""
    is_missing = values == MISSING
    positions = np.where(is_missing, 0, np.arange(values.shape[1]))
    latest = np.maximum.accumulate(positions, axis=1)
    return np.take_along_axis(values, latest, axis=1)


def celsius(grid: Table) -> Array:
    """Returns the air's temperature, without gaps and in one unit."""
    temperature = fill_gaps(grid["temperature"])
    converted = (temperature - 32) * 5 / 9
    return np.where(grid["fahrenheit"] == 1, converted, temperature)
