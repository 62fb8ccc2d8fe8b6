"""Fits a vector autoregression, fills the gaps with what it finds likeliest, and corrects each status's bias."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import boxcox, inv_boxcox

from proctor_solutions.sensor_logs import Array, interpolated, repaired
from proctor_solutions.untidy import read, submit

ORDER = 11


def without_held(values: Array) -> Array:
    """Blanks the repeats of a reading that stands three times or more."""
    repeats = values == np.roll(values, 1, axis=0)
    return np.where(repeats & (np.roll(repeats, 1, axis=0) | np.roll(repeats, -1, axis=0)), np.nan, values)


def windows(values: Array) -> Array:
    return np.hstack([values[ORDER - lag : len(values) - lag] for lag in range(ORDER + 1)])


def whitener(rows: Array, is_seen: Array) -> Array:
    """The matrix that turns a window into independent errors. A station learns only from the hours that it saw."""
    count = is_seen.shape[1]
    matrix, whole = np.zeros((rows.shape[1], count)), rows.T @ rows + 0.3 * np.eye(rows.shape[1])
    for station in range(count):
        unseen = rows[~is_seen[:, station], station:]
        gram = whole[station:, station:] - unseen.T @ unseen
        weights = np.linalg.solve(gram, np.eye(len(gram))[0])
        matrix[station:, station] = weights * np.sqrt(is_seen[:, station].sum() / weights[0])
    return matrix


def filled(values: Array, winds: Array) -> Array:
    """Fits and fills in turn, with a model for each wind."""
    is_gap, guess, count = np.isnan(values), interpolated(values), values.shape[1]
    parts = [np.flatnonzero(winds[ORDER:] == wind) for wind in np.unique(winds)]

    def misfit(unknown: Array, matrices: list[Array]) -> tuple[float, Array]:
        guess[is_gap] = unknown
        rows, slope, loss = windows(guess), np.zeros(guess.shape), 0.0
        for part, matrix in zip(parts, matrices, strict=True):
            errors = rows[part] @ matrix
            loss, rows[part] = loss + (errors**2).sum() / 2, errors @ matrix.T
        for lag in range(ORDER + 1):
            slope[ORDER - lag : len(guess) - lag] += rows[:, lag * count : (lag + 1) * count]
        return loss, slope[is_gap]

    for _ in range(7):
        matrices = [whitener(windows(guess)[part], ~is_gap[ORDER:][part]) for part in parts]
        found = minimize(misfit, guess[is_gap], (matrices,), "L-BFGS-B", jac=True, options={"maxiter": 25})
        guess[is_gap] = found.x
    return guess


def best_power(values: Array) -> float:
    """The Box-Cox power under which the size of a change depends least on the level."""
    level, change = (values[1:] + values[:-1]) / 2, np.abs(np.diff(values, axis=0))
    level, change = level / np.nanmean(level, axis=0), change / np.nanmean(change, axis=0)
    is_usual = (level > 0.5) & (level < 1.3) & np.isfinite(change)
    return float(np.clip(np.round(2 - 2 * np.polyfit(level[is_usual], change[is_usual], 1)[0]) / 2, 0, 1))


def main() -> None:
    table, stations, train, test = map(read, ("readings.csv", "stations.csv", "train.csv", "test.csv"))
    values, places = repaired(table, stations)
    values = without_held(values)
    power = best_power(values)
    values = boxcox(values.clip(0.1), power)
    usual = pd.DataFrame(values).groupby(table.time.str[11:13]).transform("mean").to_numpy()
    spread = np.nanstd(values - usual, axis=0)
    guess = usual + spread * filled((values - usual) / spread, table.get("wind", table.time.str[:0]).to_numpy())

    def at(rows: pd.DataFrame) -> tuple[Array, Array]:
        station = pd.Index(stations.station).get_indexer(rows.station)
        return guess[places[pd.Index(table.time).get_indexer(rows.time), station], station], spread[station]

    known, scale = at(train)
    bias = ((boxcox(train.value.astype(float), power) - known) / scale).groupby(train.status).mean()
    wanted, scale = at(test)
    submit(test[["id"]], value=np.nan_to_num(inv_boxcox(wanted + scale * test.status.map(bias).fillna(0), power)))


if __name__ == "__main__":
    main()
