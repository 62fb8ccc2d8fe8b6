"""Fits each gauge as a bent sum of branches, each an imperfect actuator followed by a delay and linear dynamics."""

import re
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.signal import lfilter

from proctor_solutions.untidy import DATA, numbers, read, submit

Array = NDArray[Any]
# Limits and a dead zone; backlash and rate limits; and limits and a dead zone again.
ACTUATOR = [0.8, 0.8, 0.05, 0.05, 0.05, 0.25, 0.25, 0.65, 0.65, 0.05, 0.05]
DYNAMICS = list(product(range(1, 16, 2), (2, 3, 4.5, 7), (0.25, 0.8, 1.6)))  # delay, time constant and damping
WIDTH = len(ACTUATOR) + 6


def limited(x: Array, low: float, high: float, below: float, above: float) -> Array:
    x = x.clip(-low, high)
    return np.asarray(x - x.clip(-below, above))


def actuated(x: Array, *settings: float) -> Array:
    slack, down, up = settings[4:7]
    y, held, now = np.empty(x.T.shape), np.zeros(len(x)), np.zeros(len(x))
    for step, value in enumerate(limited(x, *settings[:4]).T):
        held = np.minimum(np.maximum(held, value - slack), value + slack)
        y[step] = now = np.minimum(np.maximum(held, now - down), now + up)
    return y.T


def response(x: Array, delay: float, time: float, damping: float, lead: float = 0) -> Array:
    """A second-order system with a zero, after a delay that need not be whole."""
    poles = np.exp(np.roots([time**2, 2 * damping * time, 1]))
    below, (whole, part) = np.poly(poles).real, divmod(min(delay, 60), 1)
    above = np.convolve([1 - part, part], [1 + 5 * lead, -5 * lead]) * below.sum()
    return np.asarray(lfilter(np.append(np.zeros(int(whole)), above), below, x))


def linear_start(sources: list[Array], y: Array) -> dict[int, list[float]]:
    """The dynamics and gains of up to four sources, chosen one at a time for a linear model."""
    is_known = np.isfinite(y)
    options = [np.array([response(x, *each)[is_known] for each in DYNAMICS]) for x in sources]
    chosen: dict[int, int] = {}

    def columns(without: int | None) -> Array:
        used = [options[source][option] for source, option in chosen.items() if source != without]
        return np.column_stack([np.ones(is_known.sum()), *used])

    def best(source: int) -> tuple[float, int]:
        basis = np.linalg.qr(columns(source))[0]
        new = options[source] - options[source] @ basis @ basis.T
        gains = (new @ y[is_known]) ** 2 / (new**2).sum(1)
        return gains.max(), int(gains.argmax())

    for _ in range(min(4, len(sources))):
        added = max((each for each in range(len(sources)) if each not in chosen), key=best)
        for source in (added, *chosen):
            chosen[source] = best(source)[1]
    gains = np.linalg.lstsq(columns(None), y[is_known])[0][1:]
    return {source: [*DYNAMICS[chosen[source]], 0, gain / 2] for source, gain in zip(chosen, gains, strict=True)}


def identified(sources: list[Array], y: Array, is_later: Array, runs: Array, effort: int) -> Array:
    """Fits the readings `y` of these `runs`, and simulates all runs. A branch's gain may differ in the later ones."""
    centre, size = np.nanmedian(y[:, :2]), np.nanstd(y)
    y = (y[runs] - centre) / size
    starts, is_known = linear_start([x[runs] for x in sources], y), np.isfinite(y)

    @lru_cache(64)
    def position(source: int, settings: tuple[float, ...], everywhere: bool) -> Array:
        return actuated(sources[source] if everywhere else sources[source][runs], *settings)

    @lru_cache(64)
    def branch(source: int, own: tuple[float, ...], everywhere: bool) -> Array:
        x = limited(position(source, own[:7], everywhere), *own[7:11])
        return response(x, *own[11:15]) * own[15] * (1 + own[16] * (is_later if everywhere else is_later[runs]))

    def output(weights: Array, everywhere: bool = False) -> Array:
        settings = weights[3:].reshape(-1, WIDTH)
        total = sum(branch(source, tuple(own), everywhere) for source, own in zip(starts, settings, strict=True))
        return np.asarray(weights[0] + weights[1] * (np.tanh(total + weights[2]) - np.tanh(weights[2])))

    first = np.concatenate([[0, 2.5, 0], *([*ACTUATOR, *each, 0] for each in starts.values())])
    scale = np.concatenate([[1, 3, 1], *[[*[0.3] * len(ACTUATOR), 5, 3, 1, 1, 1, 1]] * len(starts)])

    def misfit(weights: Array) -> Array:
        return np.append((output(weights) - y)[is_known], 0.05 * (weights - first) / scale)

    least = np.concatenate([[-np.inf] * 3, *[[0] * (len(ACTUATOR) + 1) + [0.3, 0.05] + [-np.inf] * 3] * len(starts)])
    found = least_squares(misfit, first, bounds=(least, np.inf), x_scale=scale, ftol=1e-4, max_nfev=effort)
    return np.asarray(centre + size * output(found.x, everywhere=True))


def main() -> None:
    train, test, runs = read("train.csv", ["run", "step"]), read("test.csv"), read("runs.csv")
    description, rows = (DATA / "description.md").read_text(), pd.concat([train, test])
    steps, known = train.step.nunique(), train.run.nunique()
    is_portable = (runs.logger == "portable").to_numpy()
    is_later = runs[["date"]].to_numpy() >= re.findall(r"the run on (\S+)\.", description)[0]
    sources = []
    for name in test.columns[2:]:
        x = pd.DataFrame(numbers(rows[name]).to_numpy().reshape(-1, steps))
        x = x.div(x[0].groupby(is_portable).transform("median"), axis=0) - 1  # runs start at 50%, in any unit
        sources.append(x.where(x < 1.001).interpolate(axis=1, limit_direction="both").to_numpy())

    gauges = []
    for name in train.columns[len(test.columns) :]:
        y = np.array(numbers(train[name])).reshape(-1, steps)
        top = float(re.findall(r"from 0 to (\d+)\. It sends", description)[0]) if name == "y" else 1000
        gauges.append(np.where((y < top) & (np.diff(y, prepend=np.nan) != 0), y, np.nan))
    if "set by hand" in description:
        guess = identified(sources, gauges[0], is_later, np.flatnonzero(~is_portable[:known])[-16:], 8)[:known]
        portable = np.flatnonzero(is_portable[:known])
        skew = min(range(-9, 10), key=lambda by: np.nanvar((np.roll(gauges[0], by, 1) - guess)[portable, 10:-10]))
        for y in gauges:
            y[portable] = pd.DataFrame(y[portable]).shift(skew, axis=1)

    chosen = np.unique(np.linspace(0, known - 1, 7000 // steps).astype(int))
    for y in gauges:
        simulated = identified(sources, y, is_later, chosen, 50 if y is gauges[-1] else 10)
        sources.append((simulated - simulated[0, 0]) / (2 * simulated.std()))
    if len(gauges) > 1:  # errors add up from stage to stage, and a linear model of all the signals removes a part
        columns = [response(x, delay, time, 1) for x in sources for delay in (0, 4, 9, 15) for time in (0.5, 4)]
        x, is_known = np.stack([np.ones(simulated.shape), simulated, *columns], axis=-1), np.isfinite(gauges[-1])
        simulated = x @ np.linalg.lstsq(x[:known][is_known], gauges[-1][is_known], rcond=1e-6)[0]
    submit(test[["run", "step"]], y=simulated[known:].ravel())


if __name__ == "__main__":
    main()
