"""Forecasting problems, each a series and a horizon. The graded ones and the development ones share no recording."""

from pathlib import Path

import numpy as np
from reservoir import Floats

from proctor_kit import read_r_frame

LENGTH = 1500


def block_means(series: Floats, size: int) -> Floats:
    means: Floats = series[: LENGTH * size].reshape(LENGTH, size).mean(axis=1)
    return means


def write_problems(path: Path, problems: list[tuple[Floats, int]], rng: np.random.Generator) -> None:
    # New units for each problem move its best input scale, so that no one setting suits all.
    series = [values / values.std() * 10 ** rng.uniform(-1.5, 1.5) for values, _ in problems]
    path.parent.mkdir(exist_ok=True)
    np.savez(path, series=series, horizons=[horizon for _, horizon in problems], secret=rng.integers(2**32, size=4))


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    def column(pattern: str, index: int, header: int = 1) -> Floats:
        return np.genfromtxt(next(raw.glob(pattern)), delimiter=",", skip_header=header, usecols=[index])

    ecg, pressure = block_means(column("mitdb.csv", 0), 5), block_means(column("135_*.csv", 1), 5)
    sunspots = block_means(read_r_frame(raw / "sunspot.month.pkl.compress")["value"].to_numpy(), 2)
    horizons = [(ecg, (1, 2, 4, 8)), (pressure, (1, 3, 8, 20)), (sunspots, (1, 2, 6, 12))]
    graded = [(series, horizon) for series, steps in horizons for horizon in steps]
    write_problems(private / "problems.npz", graded, np.random.default_rng([seed, 0]))

    co2 = column("co2.csv", 1)[-LENGTH - 4 :]
    known = np.flatnonzero(np.isfinite(co2))
    co2 = np.interp(np.arange(len(co2)), known, co2[known])
    rise, load = co2[4:] - co2[:-4], column("ElectricDevices.csv", 1, header=0)[6000 : 6000 + LENGTH]
    developed = [(rise, 4), (rise, 26), (load, 1), (load, 3)]
    write_problems(public / "dev" / "problems.npz", developed, np.random.default_rng([seed, 1]))
