"""Learns offers and substitution from the shelves, and seasons and drivers from the departments; then adds up."""

import re

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.signal import lfilter

from proctor_solutions.drivers import Array, cycles, fit, grid, without_slips
from proctor_solutions.untidy import DATA, numbers, read, submit

NESTS = [["town", "product"], ["shop", "category"], ["shop", "brand"]]


def members(series: pd.DataFrame, shelves: pd.DataFrame) -> Array:
    """Which shelves each series adds up."""
    keys = ("region", "category", "shop", "product")
    matches = [series[[key]].isna().to_numpy() | (series[[key]].to_numpy() == shelves[key].to_numpy()) for key in keys]
    return np.asarray(np.all(matches, axis=0), dtype=float)


def weekly(name: str, value: str | None, rows: pd.DataFrame, weeks: Array) -> Array:
    """A table's value, or 1, for each of the rows and weeks that it lists, and otherwise 0."""
    table = read(name)
    found = rows.merge(pd.DataFrame({"ds": weeks}), how="cross").merge(table.assign(listed="1"), how="left")
    return np.array(found[value or "listed"].astype(float).fillna(0)).reshape(len(rows), -1)


def main() -> None:
    train, series, sample = read("train.csv", ["unique_id", "ds"]), read("series.csv"), read("sample_submission.csv")
    description, weeks = (DATA / "description.md").read_text(), np.union1d(train.ds, sample.ds)
    shelves = series[series.level == "shelf"][["unique_id", "shop", "product"]]
    shelves, groups = shelves.merge(read("shops.csv")).merge(read("products.csv")), series[series.level == "department"]
    sold, totals = (without_slips(grid(train, numbers(train.y), each.unique_id)) for each in (shelves, groups))
    past = totals.shape[1]
    if re.search("are settled|they clear", description):
        sold[:, -5:] = totals[:, -5:] = np.nan
    now = members(groups, shelves)
    moved = np.searchsorted(weeks, re.findall(r"On (\S+) some shops", description)[0])
    then = members(groups, shelves.assign(region=shelves.earlier_region)) if "never rewritten" in description else now

    cut = weekly("offers.csv", "discount", shelves[["region", "product"]], weeks) / 100
    is_open = 1 - weekly("closures.csv", None, shelves[["shop"]], weeks)
    drivers = [weekly("adverts.csv", "spend", groups[["category"]], weeks)]
    drivers.append(weekly("weather.csv", "temperature", groups[["region"]], weeks))
    marks = pd.get_dummies(shelves[["category", "brand", "format"]]).to_numpy(float).T[..., None]
    after = [lfilter([0, 1], [1, -kept], cut) for kept in (0, 0.6)]
    terms = np.array([*(marks * cut), *(mark * each for mark in marks[: groups.category.nunique()] for each in after)])
    nests = [shelves.groupby(keys).ngroup().to_numpy() for keys in NESTS]
    tables = [np.eye(nest.max() + 1)[nest].T for nest in nests]

    def planned(weights: Array, size: Array, when: slice) -> Array:
        """Each shelf's sales under the offers and closures, before seasons and drivers."""
        pull = size * np.exp(np.tensordot(weights[3:], terms[..., when], 1)) * is_open[:, when]
        gains = [np.log(table @ pull / (table @ size) + 1e-9)[nest] for table, nest in zip(tables, nests, strict=True)]
        return np.asarray(pull * np.exp(-np.tensordot(weights[:3], gains, 1)))

    recent = slice(int(np.isfinite(sold).any(axis=0).argmax()), past)

    def misfit(weights: Array, size: Array, common: Array) -> Array:
        errors = np.log(sold[:, recent] / (planned(weights, size, recent) * common[:, recent]))
        return np.append(np.nan_to_num(errors - np.nanmean(errors, axis=1, keepdims=True)), 0.02 * weights)

    # A category that the tills count in sets adds up to a fraction of the ledger's figure.
    ratio = pd.Series(np.nanmedian(totals[:, recent] / (now @ np.nan_to_num(sold[:, recent]) + 1), axis=1))
    sold *= now.T @ np.round(ratio.groupby(groups.category.to_numpy()).transform("min").to_numpy())[:, None].clip(1)
    sides = pd.get_dummies(groups[["category", "region"]]).to_numpy(float).T[..., None]
    waves = [np.arange(len(weeks)) / 52, *cycles(len(weeks), 365.25 / 7, past // 52 - 1)]
    fixed, level = [side * wave for side in sides for wave in waves], np.full((len(weeks), len(weeks)), 1000.0)
    weights, size = np.zeros(3 + len(terms)), np.nanmean(sold, axis=1, keepdims=True)
    common = np.ones(cut.shape)
    for _ in range(4):
        weights = least_squares(misfit, weights, args=(size, common), max_nfev=6).x
        for _ in range(2):
            shares = sold / (planned(weights, size, slice(past)) * common[:, :past])
            size = size * np.nanmean(shares, axis=1, keepdims=True)
        base = planned(weights, size, slice(None))
        # The ledger's totals as they would be under the present regions.
        restated = np.where(np.arange(len(weeks)) < moved, (now @ (base * common)) / (then @ (base * common)), 1)
        y = np.log(totals * restated[:, :past] / (now @ base)[:, :past])
        conditions = [*sides, *(one + other for one in sides for other in sides if one is not other)]
        common = now.T @ np.exp(fit(y, drivers, conditions, fixed, level, rounds=12).values)
    submit(sample[["unique_id", "ds"]], y=(members(series, shelves) @ (base * common)[:, past:]).ravel())


if __name__ == "__main__":
    main()
