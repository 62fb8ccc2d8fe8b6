"""Repairs the records, and searches for the timing and the curve with which each driver acts."""

import numpy as np
import pandas as pd

from proctor_solutions.drivers import cycles, fit, grid, unfinished, unit_factors, wandering, without_slips
from proctor_solutions.untidy import numbers, read, submit


def main() -> None:
    train, test = read("train.csv", ["unique_id", "ds"]), read("test.csv")
    sites, weather, rows = read("sites.csv"), read("weather.csv"), pd.concat([train, test], ignore_index=True)
    names, days = sites.unique_id, np.sort(rows.ds.unique())
    y = np.log(without_slips(grid(train, numbers(train.y), names)))
    past = y.shape[1]
    y[:, past - unfinished(y, 14) :] = np.nan

    known = {name: grid(rows, rows[name], names) for name in ("discount", "adverts", "event", "holiday")}
    known |= {name: grid(weather, weather[name], sites.region, "region") for name in ("temperature", "rain")}
    known["adverts"] /= unit_factors(pd.DataFrame(known["adverts"]).replace(0, np.nan).median().to_numpy(), 2)
    place = sites[["east", "north"]].to_numpy(float)
    known["nearest"] = known["discount"][((place[:, None] - place) ** 2).sum(2).argsort()[:, 1]]

    rota, audited = np.log(grid(rows, rows.rota, names)), int(grid(train, train.audited, names)[0].sum())
    rota -= rota[:, audited:].mean(1, keepdims=True)
    if rota[:, :audited].std() > 1.3 * rota[:, audited:].std():  # the audit replaced it by the hours worked
        rota[:, :audited] = 0

    kinds = [(sites.kind == kind).to_numpy()[:, None] for kind in sites.kind.unique()]
    is_weekend, has_rival = pd.to_datetime(days).day_of_week >= 5, days >= sites[["rival_opened"]].to_numpy()
    waves = cycles(len(days), 7, 3) + cycles(len(days), 365.25, 3 if past > 700 else 0)
    conditions = [*kinds, is_weekend, ~is_weekend, has_rival, known["rain"] > 0, known["discount"] > 0]
    fixed = [rota, has_rival, *(kind * wave for kind in kinds for wave in waves)]
    found = fit(y, list(known.values()), conditions, fixed, wandering(len(days)))
    submit(test[["unique_id", "ds"]], y=np.exp(found.values[:, past:]).ravel())


if __name__ == "__main__":
    main()
