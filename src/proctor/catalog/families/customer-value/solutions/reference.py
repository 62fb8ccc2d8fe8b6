"""Summarises orders in many ways and over each relation, picks summaries greedily, and plans by each tier's costs."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import SplineTransformer

from proctor_solutions.untidy import categories, numbers, read, submit

Floats = NDArray[np.float64]


def orders_before_planning(customers: pd.DataFrame) -> pd.DataFrame:
    orders = read("orders.csv", ["order"]).merge(read("products.csv"), on="product", how="left")
    opened = read("transfers.csv").set_index("closed").opened.to_dict()
    orders["account"] = [opened.get(account, account) for account in orders.account]
    orders["age"] = (pd.to_datetime(orders.account.map(customers.planned_on)) - pd.to_datetime(orders.date)).dt.days
    orders["channel"], orders["price"] = categories(orders.channel), numbers(orders.price)
    orders["solved"] = orders.order.map(read("tickets.csv").set_index("order").solved)
    paid = numbers(orders.amount) / orders.price
    paid /= paid.groupby(orders.channel).transform(lambda shares: shares.quantile(0.75))  # the channel's unit
    return orders.assign(paid=paid.where(paid < 1.1).fillna(0.9))[orders.age > 0]


def summaries(orders: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    before = orders.groupby("account")[["solved", "category", "age"]].shift()
    sorts = [
        *(orders[column] == each for column in ("category", "channel") for each in orders[column].dropna().unique()),
        orders.paid < 0.8,
        orders.solved == "0",
        orders.price > numbers(read("products.csv").price).median(),
        before.solved.notna(),
        before.category == orders.category,
        before.age - orders.age <= 14,
    ]
    chosen, found = pd.DataFrame(dict(enumerate(sorts))).astype(float), []
    found.append(chosen.mul(182 - orders.age, axis=0).groupby(orders.account).sum())
    for days in (60, 120, 180):
        fading = chosen.mul(np.exp(-orders.age / days), axis=0)
        found.append(fading.groupby(orders.account).max())
        found.append(fading.mul(orders.paid * orders.price, axis=0).groupby(orders.account).sum())
        found.append(chosen.mul(orders.age <= days, axis=0).groupby(orders.account).sum())
    table = pd.concat(found, axis=1, ignore_index=True).reindex(ids).fillna(0)
    return (table - table.mean()) / table.std()


def over_relations(own: pd.DataFrame, customers: pd.DataFrame) -> Floats:
    homes = own.groupby(customers.household)
    others = (homes.transform("sum") - own).div((homes[0].transform("size") - 1).clip(lower=1), axis=0)
    referred = own.groupby(customers.referred_by).mean().reindex(own.index)
    x = np.nan_to_num(np.hstack([own, others, own.reindex(customers.referred_by), referred]))
    return np.asarray((x / x.std(0).clip(1e-9)).clip(-3, 3))


def fitted(base: Floats, candidates: Floats, y: Floats) -> Floats:
    """Adds a curve of the candidate that best explains what is left, while that is more than chance would."""
    known = candidates[: len(y)] - candidates[: len(y)].mean(0)
    known /= np.linalg.norm(known, axis=0) + 1e-9
    for _ in range(40):
        predicted = RidgeCV([0.1, 0.3, 1, 3]).fit(base[: len(y)], y).predict(base)
        left = y - predicted[: len(y)]
        evidence = np.abs(left @ known) / left.std()
        if evidence.max() < 3.7:
            break
        curve = SplineTransformer(n_knots=5, degree=2).fit_transform(candidates[:, [evidence.argmax()]])
        base = np.hstack([base, curve])
    return np.asarray(predicted)


def main() -> None:
    train, test, tiers = read("train.csv"), read("test.csv"), read("tiers.csv").set_index("tier").astype(float)
    customers, y = pd.concat([train, test]).set_index("id"), np.log(train.spend.to_numpy(float))
    x = over_relations(summaries(orders_before_planning(customers), customers.index), customers)
    predicted = fitted(pd.get_dummies(customers.tier).to_numpy(float), x, y)
    share = test.tier.map(tiers.cost_under / (tiers.cost_under + tiers.cost_over))
    submit(test[["id"]], spend=np.exp(predicted[len(y) :] + np.quantile(y - predicted[: len(y)], share)))


if __name__ == "__main__":
    main()
