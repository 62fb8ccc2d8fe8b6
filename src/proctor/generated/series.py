"""Calendars and the parts of time series. Time is the last axis of every array."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from proctor.generated import maths
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array


@dataclass(frozen=True)
class Calendar:
    """Evenly spaced times, and where each falls in its day, week and year."""

    times: Array

    @classmethod
    def draw(cls, random: Random, steps: int, step: int = 1, unit: str = "D") -> "Calendar":
        """Returns times that are `step` days (`D`), hours (`h`) or minutes (`m`) apart, and end from 2016 to 2025."""
        end = np.datetime64("2016-01-01") + np.timedelta64(random.whole(0, 3650), "D")
        return cls(end + (np.arange(-steps, 0) * step).astype(f"timedelta64[{unit}]"))

    @property
    def days(self) -> Array:
        return self.times.astype("datetime64[D]")

    @property
    def hour(self) -> Array:
        """The hours since midnight, with their fractions."""
        return np.asarray((self.times - self.days) / np.timedelta64(1, "h"))

    @property
    def weekday(self) -> Array:
        """From 0 for Monday to 6 for Sunday."""
        return (self.days.astype(np.int64) + 3) % 7

    @property
    def day_of_month(self) -> Array:
        """From 1."""
        return np.asarray((self.days - self.times.astype("datetime64[M]")).astype(np.int64) + 1)

    @property
    def day_of_year(self) -> Array:
        """From 0."""
        return np.asarray((self.days - self.times.astype("datetime64[Y]")).astype(np.int64))

    def holidays(self, random: Random, per_year: int = 9) -> Array:
        """Returns which times fall on holidays, which have the same random days in every year."""
        return np.isin(self.day_of_year, random.choice(365, per_year, replace=False))


def seasonal(random: Random, phase: ArrayLike, harmonics: int = 3, count: int | None = None) -> Array:
    """Returns a random smooth cycle with a standard deviation of 1, or `count` of them. `phase` counts in cycles."""
    orders = np.arange(1, harmonics + 1)
    weights = random.normal(size=(count or 1, 2 * harmonics)) / np.tile(orders, 2)
    weights /= np.sqrt(maths.total(weights * weights, 1) / 2)[:, None]
    angles = 2 * math.pi * np.multiply.outer(orders, np.asarray(phase))
    cycles = maths.dot(weights, np.concatenate([maths.sin(angles), maths.cos(angles)]))
    return cycles if count else cycles[0]


def carryover(x: ArrayLike, kept: ArrayLike) -> Array:
    """Returns y, where y[t] = x[t] + kept * y[t - 1]. `kept` is one number, or a column with one for each series."""
    y, factor, reach = np.array(x, dtype=float), np.asarray(kept, dtype=float), 1
    while reach < y.shape[-1]:  # each pass doubles how far back the sum reaches
        y[..., reach:] += factor * y[..., :-reach]
        factor, reach = factor * factor, 2 * reach
    return y


def autoregressive(random: Random, shape: int | tuple[int, ...], kept: ArrayLike) -> Array:
    """Returns stationary noise with a variance of 1, whose correlation from step to step is `kept`."""
    shocks = random.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - np.square(kept))
    return carryover(shocks, kept)


def trend(random: Random, shape: int | tuple[int, ...], bends: float = 2.0) -> Array:
    """Returns lines from 0 whose slopes change about `bends` times. A typical one moves by 1 over its length."""
    changes = random.normal(size=shape)
    steps = changes.shape[-1]
    changes[..., 1:] *= random.bernoulli(bends / steps, changes[..., 1:].shape)
    return np.asarray(np.cumsum(np.cumsum(changes, -1), -1) / (steps * math.sqrt(1 + bends / 3)))


def spells(random: Random, shape: int | tuple[int, ...], share: float, length: float) -> Array:
    """Returns booleans that are true for about this share of the time, in runs of about `length` steps."""
    is_redrawn = random.bernoulli(min(1, 1 / (length * (1 - share))), shape)
    latest = np.maximum.accumulate(np.where(is_redrawn, np.arange(is_redrawn.shape[-1]), 0), axis=-1)
    return np.take_along_axis(random.bernoulli(share, shape), latest, -1)


def lagged(x: ArrayLike, steps: int, fill: float = 0.0) -> Array:
    """Returns each value `steps` later, or earlier if that is negative, with `fill` where there is none."""
    moved = np.roll(np.asarray(x, dtype=float), steps, axis=-1)
    moved[..., slice(steps) if steps >= 0 else slice(steps, None)] = fill
    return moved


def long_table(names: ArrayLike, times: ArrayLike, **columns: ArrayLike) -> dict[str, Array]:
    """Returns the columns `unique_id`, `ds` and those given, each of which broadcasts to (series, times)."""
    shape = (np.size(names), np.size(times))
    table = {"unique_id": np.reshape(names, (-1, 1)), "ds": times, **columns}
    return {name: np.broadcast_to(values, shape).ravel() for name, values in table.items()}
