"""Repairing the sensor readings of a generated task. Arrays have a row for each time, and a column for each sensor."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from proctor_solutions.untidy import numbers, read

Array = NDArray[Any]


def cells(table: pd.DataFrame) -> Array:
    """A table of text as numbers, with placeholders missing."""
    return numbers(pd.Series(table.to_numpy().ravel())).to_numpy().reshape(table.shape).copy()


def interpolated(values: Array) -> Array:
    return pd.DataFrame(values).interpolate(limit_direction="both").to_numpy().copy()


def robust_spread(values: Array) -> Array:
    """Each column's standard deviation, from the median size of its deviations."""
    return np.asarray(1.48 * np.nanmedian(np.abs(values - np.nanmedian(values, axis=0)), axis=0))


def without_spikes(values: Array, limit: float) -> Array:
    """Blanks the values that are further from their neighbours' median than `limit` usual steps."""
    filled = interpolated(values)
    excess = np.abs(values - median_filter(filled, (5, 1), mode="mirror"))
    return np.where(excess > limit * robust_spread(np.diff(values, axis=0)), np.nan, values)


def shifted(values: Array, steps: Array) -> Array:
    """Each cell from its own row of `steps`."""
    return np.take_along_axis(values, steps.clip(0, len(values) - 1), 0)


def repaired(table: pd.DataFrame, sensors: pd.DataFrame) -> tuple[Array, Array]:
    """The readings in their first unit and on one clock, and the row in which each recorded cell now is."""
    values, log = cells(table[list(sensors.iloc[:, 0])]), read("work_log.csv")
    log["row"] = np.searchsorted(table.time.to_numpy(), log.time.to_numpy())
    for item, row in log[log.work == "replaced"][["item", "row"]].to_numpy():
        column = values[:, list(sensors.iloc[:, 0]).index(item)]
        column[row:] /= 10.0 ** np.round(np.log10(np.nanmedian(column[row:]) / np.nanmedian(column[:row])))
    values[values > 30 * np.nanmedian(values, axis=0)] = np.nan
    rows, errors = np.arange(len(values))[:, None], np.zeros(values.shape, dtype=int)
    for item, row in log[log.work == "restarted"][["item", "row"]].to_numpy():
        is_own = (sensors.logger == item).to_numpy()
        errors[row:, is_own] = _clock_error(values, is_own, row)
    return shifted(values, rows - errors), rows + errors


def _clock_error(values: Array, is_own: Array, row: int) -> int:
    """The shift under which a logger's sensors lead and follow the others as they did before `row`."""
    changes = np.diff(values, axis=0)
    changes = np.nan_to_num(changes / robust_spread(changes)).clip(-3, 3)

    def links(part: Array) -> Array:
        return np.array([np.roll(part[:, is_own], lag, axis=0).T @ part[:, ~is_own] for lag in range(-20, 21)])

    before, after = links(changes[:row]), links(changes[row:])
    return max(range(-6, 7), key=lambda error: float((before * np.roll(after, -error, axis=0)).sum()))
