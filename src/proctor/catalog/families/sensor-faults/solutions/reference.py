"""Learns each response from delayed curves of the other sensors, and flags the stretches that it cannot explain."""

from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.signal import lfilter

from proctor_solutions.sensor_logs import Array, interpolated, repaired, robust_spread, without_spikes
from proctor_solutions.untidy import read, submit

Term = tuple[int, int, float]
"""A sensor, its delay, and its inertia."""


def hinges(x: Array, knots: int) -> Array:
    """The basis of the curves that are straight between this many knots."""
    low, high = np.quantile(x[::7], [0.003, 0.997])
    places = np.linspace(low, high, knots)
    return np.column_stack([np.ones(len(x)), x, np.maximum(x[:, None] - places, 0)])


def weights_of(x: Array, y: Array, is_kept: Array) -> Array:
    rows = x[is_kept]
    return np.asarray(np.linalg.solve(rows.T @ rows + 1e-3 * np.eye(x.shape[1]), rows.T @ y[is_kept]))


def felt(values: Array, term: Term) -> Array:
    sensor, lag, inertia = term
    return np.roll(np.asarray(lfilter([1 - inertia], [1, -inertia], values[:, sensor]), dtype=float), lag)


def fit(y: Array, inputs: list[Array], recipes: Array, is_kept: Array) -> tuple[Array, list[Array]]:
    """What a sum of curves, their products and their changes with the recipe leave unexplained; and the curves."""
    blocks = [hinges(np.linspace(0, 1, len(y)), 10), *(hinges(each, 20) for each in inputs)]
    parts = np.split(weights_of(np.hstack(blocks), y, is_kept), np.cumsum([each.shape[1] for each in blocks[:-1]]))
    curves = [block @ part - (block @ part).mean() for block, part in zip(blocks[1:], parts[1:], strict=True)]
    if recipes.shape[1] > 1:
        strong = [each / each.std() for each in sorted(curves, key=np.std)[-4:]]
        blocks += [recipes, *(recipes * each[:, None] for each in strong)]
        blocks += [(np.tanh(one) * other)[:, None] for one, other in permutations(strong, 2)]
    x = np.hstack(blocks)
    return y - x @ weights_of(x, y, is_kept), curves


def best_term(values: Array, options: list[Term], y: Array, is_kept: Array) -> Term:
    def misfit(term: Term) -> float:
        x = hinges(felt(values, term), 7)
        return float((y - x @ weights_of(x, y, is_kept))[is_kept].std())

    return min(options, key=misfit)


def residuals(y: Array, others: Array, recipes: Array, is_sound: Array) -> Array:
    """Adds the curve that helps most, one at a time, tunes them all, and leaves out the rows that fit worst."""
    is_large, stride = len(y) > 10_000, 1 + len(y) // 10_000
    options = list(product(range(others.shape[1]), range(13), (0.0, 0.7) if is_large else (0.0,)))
    table = np.array([felt(others, each) for each in options], dtype=np.float32)
    # Changes from step to step tell neighbouring delays apart better than levels do.
    changes = [np.diff(each) for each in (table, np.abs(table))]
    changes = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in changes]
    terms, left, is_kept = list[Term](), y, is_sound
    for turn in range(7 if is_large else 5):
        few = is_kept & (np.arange(len(y)) % stride == 0)
        change = (np.diff(left) * is_kept[1:] * is_kept[:-1]).astype(np.float32)
        promise = sum((each @ change) ** 2 for each in changes)
        shortlist = [options[each] for each in np.argsort(-promise) if options[each] not in terms][:6]
        terms.append(best_term(others, shortlist, left, few))
        left, curves = fit(y, [felt(others, each) for each in terms], recipes, is_kept)
        for index, (sensor, lag, inertia) in enumerate(terms if is_large and turn else []):
            if curves[index].std() > 0.15:
                inertias = sorted({float(np.clip(inertia + step / turn, 0, 0.92)) for step in (-0.15, 0, 0.15)})
                near = list(product([sensor], [lag - 1, lag, lag + 1], inertias))
                terms[index] = best_term(others, near, left + curves[index], few)
        is_kept = is_sound & (np.abs(left) < max(4, 20 - 4 * turn) * robust_spread(left))
    left = fit(y, [felt(others, each) for each in terms], recipes, is_kept)[0]
    left -= median_filter(left, 301, mode="mirror")
    return np.asarray(left / np.quantile(np.abs(left), 0.85) * 1.44)


def main() -> None:
    train, test, sensors = read("train.csv"), read("test.csv"), read("sensors.csv")
    rows = pd.concat([train, test], ignore_index=True)
    values = interpolated(without_spikes(repaired(rows, sensors)[0], 5))
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    recipes = pd.get_dummies(rows.get("recipe", pd.Series(0, rows.index))).to_numpy(float)
    is_sound = (rows.fault != "1").to_numpy()
    sizes = [
        np.abs(residuals(values[:, sensor], np.delete(values, sensor, axis=1), recipes, is_sound))
        for sensor in np.flatnonzero(sensors.role == "response")
    ]
    scores = median_filter(sizes, (1, 11)) + uniform_filter1d(np.minimum(sizes, 4), 5)
    if len(scores) > 20:  # some of so many are badly modelled, so each counts by how often its alarms were right
        scores /= np.quantile(scores, 0.993, axis=1, keepdims=True)
        is_alarm = scores[:, : len(train)] > 1
        right = (is_alarm & ~is_sound[: len(train)]).sum(axis=1) / (is_alarm.sum(axis=1) + 20)
        scores = np.minimum(scores, 1.2) ** 4 * right[:, None]
    score = scores.max(axis=0)
    is_inspected = np.zeros(len(rows), dtype=bool)
    for first, last in read("inspections.csv").to_numpy():
        is_inspected |= rows.time.between(first, last).to_numpy()
    if np.median(score[is_inspected]) > 1.5 * np.median(score):
        score[is_inspected] = 0
    submit(test[["time"]], fault=(score / score.max())[len(train) :])


if __name__ == "__main__":
    main()
