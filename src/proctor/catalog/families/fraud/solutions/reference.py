"""Repairs the amounts, works out each payment's history and neighbours, and allows for reports still to come."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import gamma

from proctor_solutions.untidy import categories, numbers, read, submit

Floats = NDArray[np.float64]


def log_amounts(rows: pd.DataFrame) -> pd.Series:
    """Without the step at which the unit changed, if there is one, and without slips by a factor of 1,000."""
    size = np.log(numbers(rows.amount))
    day = rows.time.dt.floor("D")
    daily = size.groupby(day).median()
    at = min(range(3, len(daily) - 2), key=lambda at: daily[:at].var() * at + daily[at:].var() * (len(daily) - at))
    step = daily[at:].mean() - daily[:at].mean()
    size -= (day >= daily.index[at]) * (step if abs(step) > 0.7 else 0)
    return size - np.log(1000) * (size - size.median() > np.log(1000) / 2 + 0.3)


def recent(rows: pd.DataFrame, key: str, values: pd.Series, window: str) -> pd.Series:
    """The sum of the values over the earlier rows with the same key, within the window."""
    table = rows[[key, "time"]].assign(value=values.astype(float)).sort_values([key, "time"], kind="stable")
    sums = table.groupby(key).rolling(window, on="time", closed="both").value.sum()
    return pd.Series(sums.to_numpy(), table.index).sort_index() - values


def features(rows: pd.DataFrame) -> pd.DataFrame:
    logins, merchants = read("logins.csv"), read("merchants.csv").set_index("merchant")
    home = rows.card.map(categories(read("cards.csv", ["card"]).set_index("card").home_town))
    town, category = rows.merchant.map(merchants.town), rows.merchant.map(merchants.category)
    exposed = logins.device.isin(read("blocked_devices.csv").device).groupby(logins.card).any()
    near = logins.card.map(exposed).groupby(logins.device).transform("any").groupby(logins.card).any()
    sharers = (logins.groupby("device").card.transform("size") - 1).groupby(logins.card).sum()
    size = log_amounts(rows)
    size = size.fillna(size.groupby(rows.card).transform("mean")).fillna(size.mean())
    seen, last_town = rows.groupby("card").cumcount(), town.groupby(rows.card).shift()
    found = {
        "unusual": (size - (size.groupby(rows.card).cumsum() - size) / seen).where(seen > 0, 0),
        "jump": size.groupby(rows.card).diff().fillna(0),
        "new_merchant": ~rows.duplicated(["card", "merchant"]),
        "new_category": ~rows.assign(category=category).duplicated(["card", "category"]),
        "away": (town != home) & home.notna(),
        "moved": (town != last_town) & last_town.notna(),
        "exposed": rows.card.map(exposed),
        "near": rows.card.map(near),
        "sharers": rows.card.map(sharers),
    }
    for window in ("1h", "3h", "6h", "24h"):
        count = recent(rows, "card", pd.Series(1, rows.index), window)
        found |= {f"over_{least}_in_{window}": count > least for least in range(3)}
    for window in ("2D", "4D", "7D"):
        found[f"exposed_in_{window}"] = np.sqrt(recent(rows, "merchant", found["exposed"], window).clip(0))
    for window in ("3D", "7D", "14D"):
        found[f"spent_in_{window}"] = np.sqrt((recent(rows, "card", np.exp(size), window) / np.exp(size)).clip(0))
    table = pd.DataFrame(found).astype(float)
    table = ((table - table.mean()) / table.std()).fillna(0).clip(-3, 3)
    return table.join(np.tanh(1.5 * table.loc[:, table.nunique() > 2]).add_suffix("_bent"))


def reported_share(train: pd.DataFrame, export: pd.Timestamp) -> Floats:
    """The chance that a fraud on each row's day has been reported, from the delays seen so far."""
    age = (export - train.time).dt.total_seconds().to_numpy() / 86400
    delay = ((pd.to_datetime(train.reported) - train.time).dt.total_seconds().to_numpy() / 86400 + 0.5).clip(0.05)
    seen = np.isfinite(delay)

    def misfit(scale: float) -> float:
        return float((gamma.logcdf(age[seen] + 0.5, 2, scale=scale) - gamma.logpdf(delay[seen], 2, scale=scale)).sum())

    return np.asarray(gamma.cdf(age, 2, scale=min(np.geomspace(0.05, age.max() / 3, 60), key=misfit))).clip(1e-3)


def fit(x: Floats, y: Floats, share: Floats) -> Floats:
    """Sparse logistic regression, in which a positive row is seen only with the chance `share`."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        p = expit(x @ weights).clip(1e-9, 1 - 1e-9)
        seen, size = p * share, np.sqrt(weights[1:] ** 2 + 1e-4)
        slope = x.T @ ((seen - y) * (1 - p) / (1 - seen)) + 4 * np.append(0, weights[1:] / size)
        return 4 * size.sum() - np.log(np.where(y, seen, 1 - seen)).sum(), slope

    return np.asarray(minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 200}).x)


def main() -> None:
    train, test = read("train.csv", ["id"]), read("test.csv")
    rows = pd.concat([train, test], ignore_index=True)
    rows["time"] = pd.to_datetime(rows.time)
    known, y = len(train), train.fraud.to_numpy(float)
    table, priority = features(rows), rows.priority.astype(float)
    if abs((priority[:known] <= 2).mean() - (priority[known:] <= 2).mean()) < 0.07:  # or else it was revised
        table["priority"] = priority - priority.mean()
    share = reported_share(rows[:known], rows.time[known:].min().floor("D"))
    x = np.column_stack([np.ones(len(rows)), table])
    weights = fit(x[:known], y, share)
    if known > 10_000:  # enough rows to learn how the strongest signs act together
        strong = x[:, 1 + np.argsort(-np.abs(weights[1:]))[:12]].clip(-2, 2)
        first, second = np.triu_indices(strong.shape[1], 1)
        x = np.column_stack([x, strong[:, first] * strong[:, second]])
        weights = fit(x[:known], y, share)
    submit(test[["id"]], fraud=expit(x[known:] @ weights))


if __name__ == "__main__":
    main()
