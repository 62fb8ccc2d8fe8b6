"""Three panels, cut by time into training and held-out cases for development, then the same for grading."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pool import forecast_pool

from proctor_kit import read_r_frame

Floats = NDArray[np.float64]

# Instance seeds are small numbers, which a program could try one by one.
SALT = 0xD3A85E1147C96B20F58D0A7C6E43B919
KEPT_SHARE = 0.95
INDICATORS = ("infant_mortality", "life_expectancy", "fertility", "gdp")


@dataclass(frozen=True)
class Panel:
    """Series on one calendar, as rows with NaN for missing values.

    `cuts` are five columns that bound four spans: development training, development held-out, graded training and
    graded held-out. A case's outcomes lie within one span, so no training or development case shows what a related
    series did in a graded held-out period. A round of cases starts at every `stride`-th column.
    """

    values: Floats
    cuts: tuple[int, ...]
    stride: int

    def coarsened(self, factor: int, stride: int) -> "Panel":
        """Return the means of `factor` columns at a time. The spans stay in place if it divides the inner cuts."""
        columns = self.values.shape[1] // factor
        means = self.values[:, : columns * factor].reshape(-1, columns, factor).mean(axis=2)
        return Panel(means, tuple(cut // factor for cut in self.cuts), stride)


@dataclass(frozen=True)
class Collection:
    """The panels of one sub-task, and the shape of the cases cut from them."""

    panels: tuple[Panel, ...]
    period: int
    length: int
    horizon: int

    def rounds(self, span: int) -> list[Floats]:
        """Return a span's rounds, oldest first; a row is its series' number, a history and its outcomes."""
        rounds: defaultdict[int, list[Floats]] = defaultdict(list)
        for panel in self.panels:
            origins = range(max(panel.cuts[span], self.length), panel.cuts[span + 1] - self.horizon + 1, panel.stride)
            for number, origin in enumerate(origins):
                rows = panel.values[:, origin - self.length : origin + self.horizon]
                history = rows[:, : self.length]
                # A history that only repeats itself gives the error no scale.
                changing = (history[:, self.period :] != history[:, : -self.period]).any(axis=1)
                numbered = np.column_stack([np.arange(len(rows)), rows])
                rounds[number].append(numbered[changing & np.isfinite(rows).all(axis=1)])
        return [np.vstack(parts) for parts in rounds.values()]


def read_collections(raw: Path) -> dict[str, Collection]:
    """Return each sub-task's collection, and `countries`, which is not graded."""
    jobs = read_r_frame(raw / "us_employment.pkl.compress")
    jobs["Month"] = pd.to_datetime(jobs["Month"], format="%Y %b")
    by_month = jobs.pivot(index="Series_ID", columns="Month", values="Employed").loc[:, "1970":]
    employment = Panel(by_month.to_numpy(float), (0, 300, 384, 504, 597), stride=3)

    # The source files impossible dates, such as 29 February 1969, under a real day as extra rows.
    by_day = read_r_frame(raw / "Birthdays.pkl.compress").groupby(["state", "date"])["births"].sum().unstack()
    births = Panel(by_day.to_numpy(float), (0, 2198, 3654, 5852, 7305), stride=1)

    world = read_r_frame(raw / "gapminder.pkl.compress")
    by_year = np.vstack([world.pivot(index="country", columns="year", values=name) for name in INDICATORS])
    countries = Panel(by_year, (0, 27, 35, 46, 56), stride=1)

    mixed = (replace(countries, stride=3), employment.coarsened(3, stride=3), births.coarsened(7, stride=5))
    return {
        "mixed": Collection(mixed, period=1, length=16, horizon=4),
        "employment": Collection((employment,), period=12, length=60, horizon=12),
        "countries": Collection((countries,), period=1, length=16, horizon=4),
        "births": Collection((replace(births, stride=17),), period=7, length=28, horizon=7),
    }


def cut_cases(collection: Collection, span: int, rng: np.random.Generator) -> dict[str, NDArray[np.generic]]:
    """Return most of a span's cases by round, each round in a secret order and each case in secret units."""
    rounds = [rng.permutation(rows)[: int(KEPT_SHARE * len(rows))] for rows in collection.rounds(span)]
    series, rows = np.hsplit(np.vstack(rounds), [1])
    rows *= 10 ** rng.uniform(1, 3, size=(len(rows), 1)) / rows[:, : collection.length].mean(axis=1, keepdims=True)
    history = rows[:, : collection.length]
    return {
        "round": np.repeat(np.arange(len(rounds)), [len(cases) for cases in rounds]),
        "series": series[:, 0].astype(np.int64),
        "history": history,
        "forecasts": forecast_pool(history, collection.period, collection.horizon),
        "backtests": forecast_pool(history[:, : -collection.horizon], collection.period, collection.horizon),
        "outcomes": rows[:, collection.length :],
    }


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    spans = [(folder, part) for folder in (public / "dev", private) for part in ("train", "held-out")]
    for name, collection in read_collections(raw).items():
        for span, (folder, part) in enumerate(spans):
            np.savez(folder / f"{name}-{part}.npz", allow_pickle=False, **cut_cases(collection, span, rng))
