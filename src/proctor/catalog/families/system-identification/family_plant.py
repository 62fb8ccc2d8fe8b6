"""The blocks of a plant. A signal has a row for each run and a column for each step, is 0 at rest, and is about ±1."""

import numpy as np

from proctor.generated import maths
from proctor.generated.randomness import Random
from proctor.generated.series import carryover, lagged
from proctor.metrics.inputs import Array

ACTUATORS = ("backlash", "saturation", "dead zone", "rate limit", "relay", "curve")
RESPONSES = ("two lags", "resonance", "inverse", "uneven", "scheduled", "transport")


def actuator(random: Random, x: Array, kind: str) -> Array:
    """Returns what a valve or drive of this kind makes of its command."""
    match kind:
        case "backlash":
            return backlash(x, random.between(0.15, 0.4))
        case "saturation":
            return np.clip(x, -random.between(0.25, 0.7), random.between(0.25, 0.7))
        case "dead zone":
            return np.asarray(x - np.clip(x, -random.between(0.15, 0.45), random.between(0.15, 0.45)))
        case "rate limit":
            return rate_limit(x, random.between(0.03, 0.12), random.between(0.03, 0.12))
        case "relay":
            return np.asarray(
                0.5 * x + random.between(0.3, 0.7) * relay(x, -random.between(0, 0.3), random.between(0.1, 0.5))
            )
    return np.asarray(x * maths.exp(random.pick([-1, 1]) * random.between(0.4, 0.9) * x))


def response(random: Random, x: Array, kind: str, load: Array) -> Array:
    """Returns `x` after a delay and dynamics of this kind, two of which depend on the input `load`."""
    x, slow = lagged(x, random.whole(1, 10)), random.between(0.75, 0.93)
    match kind:
        case "resonance":
            return resonance(x, random.between(0.86, 0.95), random.between(0.15, 0.5))
        case "inverse":  # it first moves the wrong way
            wrong = random.between(0.5, 1.0)
            return np.asarray((1 + wrong) * lag(x, slow) - wrong * lag(x, random.between(0.2, 0.5)))
        case "uneven":
            rates = random.sample([1 - slow, (1 - slow) * random.between(2, 3.5)], 2)
            return varying_lag(x, np.full(x.shape, rates[0]), np.full(x.shape, rates[1]))
        case "scheduled":
            rate = (1 - slow) * maths.exp(random.between(0.6, 1.1) * load)
            return varying_lag(x, rate, rate)
        case "transport":  # along a pipe, whose flow is the load
            ago = np.rint(random.between(4, 8) * (1 - load)).astype(int)
            x = np.take_along_axis(x, np.maximum(np.arange(x.shape[1]) - ago, 0), 1)
    return lag(lag(x, slow), random.between(0, 0.7))


def lag(x: Array, kept: float) -> Array:
    return np.asarray((1 - kept) * carryover(x, kept))


def resonance(x: Array, radius: float, angle: float) -> Array:
    """Returns the response of a damped oscillator, whose gain at rest is 1."""
    first, second, y = 2 * radius * float(maths.cos(angle)), -radius * radius, np.zeros((x.shape[1] + 2, len(x)))
    for step, value in enumerate((1 - first - second) * x.T):
        y[step + 2] = value + first * y[step + 1] + second * y[step]
    return y[2:].T


def backlash(x: Array, slack: float) -> Array:
    """Returns a position that moves only once `x` is more than `slack` away from it."""
    y = np.zeros((x.shape[1] + 1, len(x)))
    for step, value in enumerate(x.T):
        y[step + 1] = np.minimum(np.maximum(y[step], value - slack), value + slack)
    return y[1:].T


def rate_limit(x: Array, down: float, up: float) -> Array:
    y = np.zeros((x.shape[1] + 1, len(x)))
    for step, value in enumerate(x.T):
        y[step + 1] = np.minimum(np.maximum(value, y[step] - down), y[step] + up)
    return y[1:].T


def relay(x: Array, off: float, on: float) -> Array:
    """Returns 1 from when `x` rises above `on` until it falls below `off`, and otherwise 0."""
    latest = np.maximum.accumulate(np.where((x > on) | (x < off), np.arange(x.shape[1]), 0), axis=1)
    return np.asarray(np.take_along_axis(x, latest, 1) > on, dtype=float)


def varying_lag(x: Array, down: Array, up: Array) -> Array:
    """Returns a value that closes the share `down` or `up` of its distance from `x` at each step."""
    y = np.zeros((x.shape[1] + 1, len(x)))
    for step, value in enumerate(x.T):
        y[step + 1] = y[step] + np.where(value > y[step], up[:, step], down[:, step]) * (value - y[step])
    return y[1:].T
