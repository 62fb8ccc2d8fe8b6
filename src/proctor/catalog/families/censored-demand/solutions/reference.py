"""Finds the days that sold out, fits a censored regression, and orders the quantile at which the costs balance."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from proctor_solutions.drivers import cycles, fit, grid, unit_factors, wandering, without_slips
from proctor_solutions.untidy import DATA, numbers, read, submit


def main() -> None:
    train, test = read("train.csv", ["unique_id", "ds"]), read("test.csv")
    items, days, rows = read("items.csv"), read("days.csv"), pd.concat([train, test], ignore_index=True)
    names, steps = items.unique_id, len(days)
    sold, stock = (without_slips(grid(train, numbers(train[name]), names)) for name in ("y", "stock"))
    past, share = sold.shape[1], sold / stock
    fullest = pd.DataFrame(share / np.nanquantile(share[:, :100], 0.97, axis=1, keepdims=True)).max()
    share *= np.where(unit_factors(1 / fullest.to_numpy(), 1.6) > 1, 2.20462, 1)
    is_sold_out = share > 0.99 * np.nanquantile(share, 0.97, axis=1, keepdims=True)

    partner = items.index.to_series().groupby(items.tray).transform(lambda pair: pair.to_numpy()[::-1]).to_numpy()
    discount, featured = grid(rows, rows.discount, names), grid(rows, rows.featured, names)
    drivers = [discount, featured, discount[partner], *days[["temperature", "rain", "holiday"]].to_numpy(float).T]
    counters = [(items.counter == counter).to_numpy()[:, None] for counter in items.counter.unique()]
    is_weekend = pd.to_datetime(days.ds).dt.day_of_week.to_numpy() >= 5
    waves = cycles(steps, 7, 3) + cycles(steps, 365.25, 3 if past > 700 else 0)
    conditions = [*counters, is_weekend, ~is_weekend, discount > 0, featured]
    fixed = [counter * wave for counter in counters for wave in waves]
    description = (DATA / "description.md").read_text()
    # Sales beside an empty tray say little of an item's own demand, if the staff send customers to it.
    is_unclear = np.isnan(share) | (is_sold_out[partner] & ("point to the other" in description))
    y = np.where(is_unclear, np.nan, np.log(sold))
    found = fit(y, drivers, conditions, fixed, wandering(steps), is_sold_out & ~is_unclear, rounds=40)

    price, cost, salvage = items[["price", "cost", "salvage"]].to_numpy(float).T[..., None]
    short, spare = price * (1 - discount[:, past:] / 100) - cost, cost - salvage * ("last time" not in description)
    order = np.exp(found.values[:, past:] + 1.1 * found.noise * norm.ppf(short / (short + spare)))
    submit(test[["unique_id", "ds"]], order=order.ravel())


if __name__ == "__main__":
    main()
