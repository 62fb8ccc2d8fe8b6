"""Finds the traits of a day that last for days, follows each as a switch, and learns which switches the log records."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.optimize import nnls
from sklearn.decomposition import FastICA

from proctor_solutions.sensor_logs import Array, cells, robust_spread
from proctor_solutions.untidy import read, submit


def departures(readings: pd.DataFrame, buildings: pd.DataFrame) -> Array:
    """Each building's hourly use for its area, less what all the buildings used in that hour."""
    use = cells(readings.iloc[:, 2:]).reshape(len(buildings), -1, 24) / buildings.area.to_numpy(float)[:, None, None]
    use /= 10.0 ** np.round(np.log10(np.nanmedian(use, axis=2, keepdims=True) / np.nanmedian(use)))
    use = use.reshape(len(use), -1)
    off = use - np.nanmedian(use, axis=0)
    use[np.abs(off) > 5 * robust_spread(off.ravel())] = np.nan
    use -= np.nanmean(use, axis=0)
    return np.asarray(np.nan_to_num(use / np.nanstd(use)))


def traits(use: Array, weather: Array) -> Array:
    """For each building and day: its level, shape, noise, memory and response to the weather."""
    count = len(use)
    level = use.reshape(count, -1, 24).mean(axis=2, keepdims=True)
    past = np.stack([np.roll(use, lag, axis=1).reshape(count, -1, 24) - level for lag in range(10)], axis=-1)
    now, past = past[..., 0], past[..., 1:]
    gram = np.einsum("bdhi,bdhj->bdij", past, past) + 12 * np.eye(9)
    memory = np.linalg.solve(gram, np.einsum("bdhi,bdh->bdi", past, now)[..., None])
    noise = np.log((now - (past @ memory)[..., 0]).var(axis=2, keepdims=True) + 0.01)
    drivers = np.hstack([np.roll(each, lag, axis=0) for each in (weather, np.abs(weather)) for lag in range(8)])
    drivers = drivers.reshape(-1, 24, drivers.shape[1])
    drivers = drivers - drivers.mean(axis=1, keepdims=True)
    ridge = np.einsum("dhi,dhj->ij", drivers, drivers) / len(drivers)
    gram = np.einsum("dhi,dhj->dij", drivers, drivers) + ridge
    response = np.linalg.solve(gram, np.einsum("dhi,bdh->bdi", drivers, now)[..., None])[..., 0]
    return np.concatenate([level, now[..., 1:], noise, memory[..., 0], response], axis=-1)


def lasting(table: Array) -> Array:
    """The independent mixtures of the traits that are most alike from one day to the next."""
    table = table - table.mean(axis=(0, 1))
    flat, today, tomorrow = (each.reshape(-1, table.shape[-1]) for each in (table, table[:, :-1], table[:, 1:]))
    shared = today.T @ tomorrow
    likeness, directions = eigh((shared + shared.T) / 2, flat.T @ flat)
    kept = flat @ directions[:, likeness > min(likeness[-2], 0.08 - 1.5 * likeness[0])]
    return np.asarray(FastICA(random_state=0, max_iter=500).fit_transform(kept).reshape(*table.shape[:2], -1))


def follow(log_ratio: Array, hazard: float) -> tuple[Array, Array]:
    """The chance that a switch is on, for each day, and that it was flipped, for each night."""
    fits = np.exp(np.multiply.outer(log_ratio.T.clip(-12, 12) / 2, [-1, 1]))
    moves = np.array([[1 - hazard, hazard], [hazard, 1 - hazard]])
    before, after = fits.copy(), fits.copy()
    for day in range(1, len(fits)):
        before[day] *= before[day - 1] @ moves / before[day - 1].sum(axis=1, keepdims=True)
        after[-1 - day] *= after[-day] @ moves / after[-day].sum(axis=1, keepdims=True)
    both, pairs = before * after / fits, before[:-1, :, :, None] * moves * after[1:, :, None, :]
    flips = (pairs[..., 0, 1] + pairs[..., 1, 0]) / pairs.sum(axis=(2, 3))
    return (both[..., 1] / both.sum(axis=2)).T, flips.T


def refined(use: Array, weather: Array, signals: Array) -> Array:
    """Fits an hourly regression whose weights depend on the switches, and returns each switch's flips."""
    count, switches = len(use), signals.shape[-1]
    drivers = np.hstack([np.roll(each, lag, axis=0) for each in (weather, np.abs(weather)) for lag in range(8)])
    shared = np.hstack([drivers, np.tile(np.eye(24), (len(drivers) // 24, 1))])
    past = np.stack([np.roll(use, lag, axis=1) for lag in range(1, 10)], axis=-1)
    x = np.concatenate([past, np.broadcast_to(shared, (count, *shared.shape))], axis=-1).reshape(use.size, -1)
    y, ridge = use.ravel(), 20 * np.eye(x.shape[1])
    found = [follow(3 * signals[..., each], 0.05) for each in range(switches)]
    means, logs = np.zeros((switches, len(y))), np.zeros((switches, len(y)))
    for _, switch in np.ndindex(6, switches):
        on = np.repeat(found[switch][0].ravel(), 24)
        rest = y - means.sum(axis=0) + means[switch]
        variance = np.exp(logs.sum(axis=0) - logs[switch])
        fits, sizes, evidence = [], [], []
        for share in (1 - on, on):
            weighted = x.T * (share / variance)
            fits.append(x @ np.linalg.solve(weighted @ x + ridge, weighted @ rest))
            squares = (rest - fits[-1]) ** 2 / variance
            sizes.append(np.log(np.average(squares, weights=share)))
            evidence.append(-(squares / np.exp(sizes[-1]) + sizes[-1]).reshape(count, -1, 24).sum(axis=2) / 2)
        found[switch] = follow(evidence[1] - evidence[0], found[switch][1].mean())
        on = np.repeat(found[switch][0].ravel(), 24)
        means[switch], logs[switch] = fits[0] + on * (fits[1] - fits[0]), sizes[0] + on * (sizes[1] - sizes[0])
    return np.stack([flips for _, flips in found], axis=-1)


def chances(use: Array, weather: Array, is_logged: NDArray[np.bool_], changes: Array) -> Array:
    """For buildings of one design, each night's chance of a change. `changes` is the log of those that have one."""
    flips = refined(use, weather, lasting(traits(use, weather)))
    # The log may run a few days behind, so each switch's weight is summed over the delays.
    late = np.stack([np.roll(flips[is_logged], days, axis=1) for days in range(4)], axis=2)
    weights = nnls(late.reshape(changes.size, -1), changes.ravel())[0].reshape(4, -1).sum(axis=0)
    return np.asarray(flips @ np.where(weights > 0.5, weights.clip(0, 1), 0))


def main() -> None:
    buildings, train, test = read("buildings.csv"), read("train.csv"), read("test.csv")
    weather = cells(read("weather.csv").iloc[:, 1:])
    weather = (weather - weather.mean(axis=0)) / weather.std(axis=0)
    use = departures(read("readings.csv"), buildings)
    is_logged = buildings.building.isin(train.building).to_numpy()
    changes = train.change.to_numpy(float).reshape(is_logged.sum(), -1)
    designs = buildings.get("design", pd.Series(0, buildings.index)).to_numpy()
    found = np.zeros((len(buildings), changes.shape[1]))
    for design in np.unique(designs):
        own = designs == design
        found[own] = chances(use[own], weather, is_logged[own], changes[own[is_logged]])
    submit(test, change=found[~is_logged].ravel().clip(0, 1))


if __name__ == "__main__":
    main()
