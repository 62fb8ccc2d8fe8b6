"""What the families that forecast demand share: its drivers, their effects, its noise, and faults in its records.

An array has a row for each series and a column for each time, or broadcasts to that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from proctor.generated import maths, mechanisms
from proctor.generated.draw import Draw
from proctor.generated.randomness import Random
from proctor.generated.series import Calendar, autoregressive, carryover, lagged, seasonal, spells
from proctor.metrics.inputs import Array

_TIMINGS = ("now", "lag", "lead", "carryover", "surprise", "window", "streak", "peak", "late carryover")
_LARGEST_EFFECT = 3.0


@dataclass(frozen=True)
class Driver:
    """Something that is known for the past and the future, and may move demand."""

    values: Array
    sign: int = 0
    """The direction of its first effect, or 0 for either."""


@dataclass(frozen=True)
class Outcomes:
    """The past as it happened, and the log-normal distribution of each future value, given that past."""

    past: Array
    median: Array
    spread: Array
    """The standard deviation of the logarithm."""


def weather(random: Random, calendar: Calendar, places: int) -> tuple[Array, Array]:
    """Returns the temperature in degrees Celsius and the rain in millimetres."""
    shape = (places, len(calendar.times))
    year = -maths.cos(2 * math.pi * (calendar.day_of_year - 20) / 365)
    temperature = random.uniform(8, 16, (places, 1)) + 5 * year + 4 * autoregressive(random, shape, 0.7)
    return temperature.round(1), (6 * np.maximum(autoregressive(random, shape, 0.4), 0)).round(1)


def bursts(random: Random, sizes: Sequence[float], shape: tuple[int, int], share: float, length: float) -> Array:
    """Returns zeros but for spells, such as offers or campaigns, each of which keeps one of the `sizes`."""
    is_on = spells(random, shape, share, length)
    number = np.cumsum(is_on & (lagged(is_on, 1) == 0), axis=1)
    chosen = random.choice(sizes, (shape[0], int(number.max()) + 1))
    return np.asarray(np.take_along_axis(chosen, number, 1) * is_on)


def calendar_pattern(draw: Draw, calendar: Calendar, kind: Array) -> Array:
    """Returns a weekly cycle on the log scale for each series' `kind`; and above `easy`, a yearly one too."""
    random, kinds = draw.random, int(kind.max()) + 1
    cycles = random.between(0.08, 0.18) * seasonal(random, calendar.weekday / 7, 3, kinds)
    if draw.level != "easy":
        cycles = cycles + random.between(0.05, 0.15) * seasonal(random, calendar.day_of_year / 365, 3, kinds)
    return np.asarray(cycles[kind])


def effects(
    draw: Draw, drivers: Sequence[Driver], conditions: Sequence[ArrayLike], count: int, random: Random | None = None
) -> list[Array]:
    """Returns `count` effects of falling size, whose variances add up to about 1. The drivers take turns.

    Each passes its driver through a random timing and curve, and may hold only under one of the `conditions`.
    The higher the level, the more kinds of each there are. Equal forks as `random` give other data the same effects.
    """
    random, terms = random or draw.random, []
    timings, shapes = _TIMINGS[: draw.by_level(5, 6, 9)], mechanisms.SHAPES[: draw.by_level(4, 5, 6)]
    for turn, size in enumerate(mechanisms.shares(random, count, draw.by_level(0.85, 0.87, 0.92))):
        driver, is_first = drivers[turn % len(drivers)], turn < len(drivers)
        timed = maths.standardised(_timed(random, maths.standardised(driver.values), random.pick(timings)))
        curve = mechanisms.curve(random, mechanisms.MONOTONE if is_first and driver.sign else shapes)
        term = maths.standardised(curve(timed))
        if random.chance(draw.by_level(0.25, 0.4, 0.6)):
            term = term * np.asarray(random.pick(conditions))
        scale = max(float(maths.std(term)), float(np.abs(term).max()) / _LARGEST_EFFECT, 1e-9)
        terms.append(term * (size / scale) * (driver.sign if is_first and driver.sign else random.pick([-1, 1])))
    return terms


def outcomes(random: Random, signal: Array, past: int, noise: ArrayLike) -> Outcomes:
    """Adds noise to a logarithm of demand, of which the first `past` steps have happened.

    A share of each step's noise lasts, and fades, as in exponential smoothing. So the level from which the future
    starts follows from the past values, and no hidden state keeps the ceiling out of reach.
    """
    lasting, kept = random.between(0.04, 0.14), random.between(0.96, 0.995)
    noises = np.broadcast_to(noise, signal.shape)
    shocks = np.zeros(signal.shape)
    shocks[:, :past] = random.normal(0, noises[:, :past])
    values = maths.exp(signal + shocks + lagged(carryover(lasting * shocks, kept), 1))
    unknown = np.square(noises[:, past:])
    variance = unknown + lagged(carryover(lasting * lasting * unknown, kept * kept), 1)
    return Outcomes(values[:, :past], values[:, past:], np.sqrt(variance))


def same_weekdays(past: Array, horizon: int, weeks: int = 12) -> Array:
    """Returns for each series and future day its weekday's values in the last `weeks`, sorted along a third axis."""
    latest = past[:, -7 * weeks :].reshape(len(past), weeks, 7).transpose(0, 2, 1)
    return np.sort(latest, axis=2)[:, np.arange(horizon) % 7]


def outages(draw: Draw, values: Array, length: float) -> tuple[Array, str]:
    """The trap `outages`: for spells of about `length` steps nothing was recorded, and the export has 0."""
    if not draw.trap("outages"):
        return values, "A till that loses its connection [[stores its records and sends them later|catches up]]."
    random = draw.random.fork("outages")
    is_lost = spells(random, values.shape, random.between(0.03, 0.08), length)
    return values * ~is_lost, "A till that loses its connection [[keeps no records|sends nothing]] until it is back."


def late_reports(draw: Draw, values: Array, steps: int) -> tuple[Array, str]:
    """The trap `late_reports`: the figures of up to the last `steps` steps are not complete yet."""
    sentence = "The export was made as the last period ended. Payments on account are added to their date's figure "
    if not draw.trap("late_reports"):
        return values, sentence + "[[at once|as they are made]]."
    random = draw.random.fork("late_reports")
    waiting = np.maximum(1 - np.arange(values.shape[1])[::-1] / random.whole(steps // 2, steps), 0)
    return values * (1 - random.between(0.4, 0.7) * waiting), sentence + "[[once they are settled|when they clear]]."


def _timed(random: Random, x: Array, timing: str) -> Array:
    """Returns a standardised driver as demand feels it: late, early, accumulated, or against what is usual."""
    kept, steps = random.between(0.5, 0.9), random.whole(1, 7)
    match timing:
        case "lag":
            return lagged(x, steps)
        case "lead":
            return lagged(x, -random.whole(1, 2))
        case "carryover":
            return carryover(x, kept)
        case "late carryover":
            return lagged(carryover(x, kept), steps)
        case "surprise":
            return np.asarray(x - lagged((1 - kept) * carryover(x, kept), 1))
        case "window":
            return np.asarray(np.cumsum(x, -1) - lagged(np.cumsum(x, -1), 2 * steps))
        case "peak":
            return np.asarray(np.max([lagged(x, each) for each in range(steps + 1)], axis=0))
        case "streak":
            times = np.arange(x.shape[-1])
            return np.asarray(np.minimum(times - np.maximum.accumulate(np.where(x > 0, 0, times), axis=-1), 2 + steps))
    return x
