"""The model's inputs. Every array has a row for each building, and a column for each hour."""

from typing import Any

import numpy as np
from cleaning import Array, Table, celsius


def smoothed(values: Array, half_life: float) -> Array:
    """Returns an exponential moving average."""
    kept = 0.5 ** (1 / half_life)
    result = values.copy()
    for hour in range(1, values.shape[1]):
        result[:, hour] = kept * result[:, hour - 1] + (1 - kept) * values[:, hour]
    return result


def delayed(values: Array, hours: int) -> Array:
    """Returns the value of so many hours before, or 0 where there is none."""
    moved = np.roll(values, hours, axis=1)
    moved[:, :hours] = 0
    return moved


def recent_mean(values: Array, hours: int) -> Array:
    """Returns the mean over this hour and the ones before it."""
    running = np.cumsum(values, axis=1)
    return np.asarray((running - delayed(running, hours)) / hours)


def clock(grid: Table) -> list[Array]:
    """Returns the inputs that depend on the local time. Hour 0 began a Thursday."""
    local = grid["hour"] + grid["utc_offset"]
    angle = 2 * np.pi * (local % 24) / 24
    weekday = (local // 24 + 3) % 7  # Monday is 0
    waves = [wave(harmonic * angle) for harmonic in (1, 2) for wave in (np.sin, np.cos)]
    return [*waves, weekday >= 5]


def weather(grid: Table, settings: dict[str, Any]) -> list[Array]:
    """Returns the inputs that depend on the weather."""
    walls = smoothed(celsius(grid), settings["half_life"])
    heating = np.maximum(settings["heating_below"] - walls, 0)
    cooling = np.maximum(walls - settings["cooling_above"], 0)
    bearing = np.radians(grid["wind_direction"] - grid["facing"])
    draught = grid["wind_speed"] * np.maximum(np.cos(bearing), 0)
    return [heating, cooling, draught, draught * heating, recent_mean(grid["sunshine"], settings["sun_hours"])]


def inputs(grid: Table, settings: dict[str, Any]) -> Array:
    """Returns a matrix with a row for each building and hour."""
    visitors = delayed(grid["visitors"], settings["visitor_delay"])
    levels = [grid["building"] == each for each in np.unique(grid["building"])]
    columns = [*weather(grid, settings), *clock(grid), visitors, *levels]
    return np.column_stack([column.ravel() for column in columns]).astype(float)
