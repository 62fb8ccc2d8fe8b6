"""Regression of many series on their drivers, whose lags, curves and interactions are found by forward selection.

An array has a row for each series and a column for each time, or broadcasts to that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import log_ndtr

Array = NDArray[Any]


@dataclass(frozen=True)
class Fit:
    values: Array
    """For the past and the future."""
    noise: Array
    """Each series' standard deviation about them, as a column."""


def grid(table: pd.DataFrame, values: pd.Series, names: Sequence[str] | pd.Series, key: str = "unique_id") -> Array:
    """A column of a long table as a matrix, with a row for each of the `names`."""
    return np.array(table.assign(value=values.astype(float)).pivot(index=key, columns="ds", values="value").loc[names])


def without_slips(values: Array) -> Array:
    """Without zeros, and without the values that are far too large for their series."""
    values = np.where(values > 0, values, np.nan)
    return np.where(values < 40 * np.nanmedian(values, axis=1, keepdims=True), values, np.nan)


def unit_factors(sizes: Array, least: float) -> Array:
    """For each time, 1 or the factor by which the `sizes` have jumped, if they ever jump by more than `least`."""
    logs = pd.Series(np.log(sizes)).ffill().bfill().to_numpy()
    at = min(range(5, len(logs) - 5), key=lambda at: logs[:at].var() * at + logs[at:].var() * (len(logs) - at))
    jump = np.exp(np.median(logs[at:]) - np.median(logs[:at]))
    return np.where((np.arange(len(logs)) >= at) & (jump > least), jump, 1)


def unfinished(values: Array, most: int) -> int:
    """How many of the last steps to leave out, because all series fall away together. `values` are logarithms."""
    common = np.nanmedian(values - np.nanmedian(values[:, -4 * most : -most], axis=1, keepdims=True), axis=0)
    return most if common[-max(1, most // 5) :].mean() < -0.25 else 0


def cycles(steps: int, period: float, harmonics: int) -> list[Array]:
    angle = 2 * np.pi * np.arange(steps) / period
    return [wave(order * angle) for order in range(1, harmonics + 1) for wave in (np.sin, np.cos)]


def wandering(steps: int) -> Array:
    """The covariance of a series' own level between any two times, in units of the noise's variance."""
    return np.asarray(1000 + 0.4 * 0.98 ** np.abs(np.subtract.outer(np.arange(steps), np.arange(steps))))


def fit(
    y: Array,
    drivers: Sequence[Array],
    conditions: Sequence[Array],
    fixed: Sequence[Array],
    covariance: Array,
    is_censored: Array | bool = False,
    rounds: int = 30,
) -> Fit:
    """Fits by generalised least squares, while gaps, outliers and censored values are filled in from the fit.

    Args:
        y: The past, with NaN for gaps.
        drivers: What may act with any timing and curve, over the past and the future.
        conditions: What may scale a driver's effect.
        fixed: Terms that are always in the model.
        covariance: That of each series' own level.
        is_censored: Where `y` is only a lower bound.
        rounds: How often a term is sought.
    """
    past, shape = y.shape[1], (len(y), len(covariance))
    precision = np.linalg.inv(covariance[:past, :past] + np.eye(past))
    curves = [curve.astype(np.float32) for driver in drivers for curve in _curves(driver)]
    gates = np.array([np.broadcast_to(each, shape) for each in [1, *conditions]], dtype=np.float32)
    table = np.array([np.broadcast_to(each, shape)[:, :past].ravel() for each in curves])
    masks = gates[..., :past].reshape(len(gates), -1).T
    sizes = np.array([row**2 @ masks**2 - (row @ masks**2) ** 2 / ((masks**2).sum(0) + 1e-9) for row in table]) + 1

    terms = [np.broadcast_to(each, shape).astype(float) for each in fixed]
    weighted = [(each[:, :past] @ precision).ravel() for each in terms]
    is_gap, doubt = np.isnan(y), np.zeros(y.shape)
    filled = np.where(is_gap, np.nanmean(y, axis=1, keepdims=True), y)
    for turn in range(rounds + 8):
        x, left = np.array(terms), np.array(weighted)
        inverse = np.linalg.inv(left @ x[..., :past].reshape(len(x), -1).T + 1e-2 * np.eye(len(x)))
        weights = inverse @ (left @ filled.ravel())
        explained = np.tensordot(weights, x, 1)
        pull = (filled - explained[:, :past]) @ precision
        error = pull / np.diag(precision)  # from a level that has not seen the value itself
        noise = np.sqrt(((error**2 + doubt) * ~is_gap).sum(1, keepdims=True) / (~is_gap).sum(1, keepdims=True))
        filled, doubt = _filled(y, filled - error, noise, is_censored)
        if turn < rounds:
            weakness = np.abs(weights) / np.sqrt(np.diag(inverse)) / noise.mean()
            if len(terms) > len(fixed) and weakness[len(fixed) :].min() < 3:
                weakest = len(fixed) + int(weakness[len(fixed) :].argmin())
                del terms[weakest], weighted[weakest]
            gains = (table @ (masks * pull.reshape(-1, 1).astype(np.float32))) ** 2 / sizes
            best = np.unravel_index(np.argsort(-gains, axis=None)[: 400_000 // y.size + 4], gains.shape)
            tried = np.array([curves[curve] * gates[gate] for curve, gate in zip(*best, strict=True)], dtype=float)
            own = (tried[..., :past] @ precision).reshape(len(tried), -1)
            flat = tried[..., :past].reshape(len(tried), -1)
            shared = flat @ left.T
            new = (own * flat).sum(1) - (shared @ inverse * shared).sum(1)
            chosen = int(((flat @ pull.ravel()) ** 2 / (new + 1e-2)).argmax())
            terms.append(tried[chosen])
            weighted.append(own[chosen])
    return Fit(explained + pull @ covariance[:past], noise)


def _filled(y: Array, expected: Array, noise: Array, is_censored: Array | bool) -> tuple[Array, Array]:
    """Each value's expectation and variance, given what was seen of it."""
    z = np.nan_to_num((y - expected) / noise)
    hazard = np.exp(-(z**2) / 2 - log_ndtr(-z)) / np.sqrt(2 * np.pi)
    variance = is_censored * noise**2 * (1 - hazard * (hazard - z))
    return expected + noise * np.where(is_censored, hazard, z).clip(-4, 4), variance


def _curves(driver: Array) -> Iterator[Array]:
    x = _standard(driver)
    padded, steps = np.pad(np.atleast_2d(x), ((0, 0), (7, 2))), x.shape[-1]
    timings = [padded[:, 7 - lag : 7 - lag + steps] for lag in range(-2, 8)]
    for kept in (0.5, 0.65, 0.78, 0.88):
        timings += [lfilter([1], [1, -kept], x), x - lfilter([0, 1 - kept], [1, -kept], x)]
    timings += [lfilter(np.ones(width), [1], x) for width in (4, 8, 12)]
    for timed in map(_standard, timings):
        yield timed
        for knot in (-0.5, 0, 0.5) if len(np.unique(x)) > 2 or len(np.unique(timed)) > 3 else ():
            yield from map(_standard, [np.maximum(timed.clip(-3, 3), knot), np.tanh(2.5 * (timed - knot))])


def _standard(x: Array) -> Array:
    return np.asarray((x - x.mean()) / (x.std() + 1e-9))
