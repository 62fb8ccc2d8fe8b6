"""Customers' next quarter, which follows from their own orders, their households' and those of linked customers."""

import math

import numpy as np
import polars as pl

from proctor.generated import maths, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.generated.series import Calendar
from proctor.metrics.inputs import Array

from .family_effects import CATEGORIES, CHANNELS, Shop, shop, value

TIERS = np.array(["basic", "plus", "trade"])
QUARTER = 91


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, orders_each = draw.by_level((1600, 7), (8000, 10), (30_000, 14))
    known, shape = 3 * count // 4, random.whole(6, 10)
    records, tier, is_past = (
        shop(random, count, known, orders_each),
        random.integers(3, size=count),
        np.arange(count) < known,
    )
    level = random.between(0.55, 0.7) * value(draw, records) + random.between(0.05, 0.2) * tier
    expected = maths.exp(random.between(3.5, 4.5) + level.clip(-2, 2)).round(4)
    spend = (expected * random.gamma(shape, 1 / shape, count)).round(2) + 0.01
    under = random.choice([1, 2, 3, 7, 8, 9], 3, replace=False) if draw.trap("costs") else np.full(3, 5)
    cost_under, cost_over = under / 10, (10 - under) / 10

    planned = Calendar.draw(random, QUARTER).times[0] + np.where(is_past, 0, QUARTER).astype("timedelta64[D]")
    accounts = stories.ids(random, 2 * count, "A")
    ids, has_moved = accounts[:count], random.bernoulli(0.6, count) & draw.trap("old_accounts")
    customers = pl.DataFrame(
        {
            "id": ids,
            "planned_on": planned,
            "tier": TIERS[tier],
            "household": stories.ids(random, count, "H")[records.household],
            "referred_by": np.where(records.referrer >= 0, ids[records.referrer], ""),
            "spend": spend,
        }
    )
    order = random.permutation(count)
    train, test = order[is_past[order]], order[~is_past[order]]
    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": customers[train],
            "test.csv": customers[test].drop("spend"),
            **_history(draw, records, accounts, has_moved, planned, spend * is_past),
            "transfers.csv": pl.DataFrame({"closed": accounts[count:], "opened": ids}).filter(has_moved).sort("closed"),
            "tiers.csv": {"tier": TIERS, "cost_under": cost_under, "cost_over": cost_over},
        },
        {"orders.csv": ["amount", "channel"]},
    )
    until = "to the day of the export" if draw.trap("leak") else "to each customer's planning date"
    collection = [
        f"The export was made on {planned[-1]}. It lists orders from a year before each planning date {until}.",
        "Each channel has its own tills, and amounts are as they sent them.",
        "An order keeps the account with which it was placed.",
        "The customers were sampled by whole households, with those who referred them.",
        entry,
    ]
    usual = [np.sort(spend[is_past & (tier == each)]) for each in range(3)]
    by_tier = np.array([each[len(each) * share // 10] for each, share in zip(usual, under, strict=True)])
    return TableDraw(
        description=_description(random, collection),
        public=tables,
        answers={
            "id": ids[test],
            "spend": (expected * _quantiles(shape, cost_under)[tier])[test],
            "expected": expected[test],
            "shape": np.full(len(test), shape),
            "cost_under": cost_under[tier[test]],
            "cost_over": cost_over[tier[test]],
        },
        sample={"spend": np.sort(spend[is_past])[known // 2]},
        baseline={"spend": by_tier[tier[test]]},
    )


def _quantiles(shape: int, shares: Array) -> Array:
    """Returns quantiles of the gamma distribution that has this shape and a mean of 1, by Newton's method."""
    terms, x = [1 / math.factorial(power) for power in range(shape)], np.full(len(shares), shape - 1.0)
    for _ in range(10):
        excess = (1 - shares) * maths.exp(x) - maths.polynomial(x, terms)
        x -= excess / (terms[-1] * maths.power(x, shape - 1))
    return np.asarray(x / shape)


def _history(
    draw: Draw, records: Shop, accounts: Array, has_moved: Array, planned: Array, spent: Array
) -> dict[str, pl.DataFrame]:
    """Returns the tables of orders, tickets and products. `spent` is what followed each planning date, if known."""
    random, count, products = draw.random, len(planned), len(records.price)
    later = np.repeat(np.arange(count), random.poisson(2 * spent / maths.mean(spent)) * draw.trap("leak"))
    customer, extra = np.append(records.customer, later), len(later)
    age = np.append(records.age, -random.integers(QUARTER, size=extra))
    product = np.append(records.product, random.integers(products, size=extra))
    channel = np.append(records.channel, random.integers(len(CHANNELS), size=extra))
    amount = np.append(records.amount, records.price[product[len(records.age) :]])
    units = {100.0: "cents", round(random.between(4, 12), 2): "crowns"}
    amount, _ = traps.changed_unit(draw, amount, channel == random.whole(0, 2), units, "euros")
    is_under_old = has_moved[customer] & (age > random.integers(10, 120, count)[customer])
    names = pl.Series(stories.ids(random, products, "P"))
    orders = pl.DataFrame(
        {
            "order": random.permutation(len(age)) + 10 ** len(str(len(age))),
            "account": pl.Series(accounts).gather(customer + count * is_under_old),
            "date": planned[customer] - age.astype("timedelta64[D]"),
            "product": names.gather(product),
            "channel": pl.Series(CHANNELS).gather(channel),
            "amount": amount.round(2),
        }
    )
    tickets = orders.select("order").head(len(records.age)).with_columns(solved=pl.Series(records.is_solved))
    return {
        "orders.csv": orders.sort("date", maintain_order=True),
        "tickets.csv": tickets.filter(records.has_ticket).sort("order"),
        "products.csv": pl.DataFrame(
            {"product": names, "category": CATEGORIES[records.category], "price": records.price}
        ),
    }


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Customer value at {stories.company(random, 'Stores', 'Direct', 'Supplies')}",
        story="""
            This [[retailer|mail-order firm]] sets [[a service budget|a line of credit]] for each customer, from what
            it plans for them to spend in the next 13 weeks. Its staff believe that this depends on what people bought,
            how and when, and that customers follow those around them. For each row of `test.csv`, give the amount to
            plan for in the column `spend`.
            """,
        files={
            "train.csv": """last quarter's customers: the account's `id`, the date that it was `planned_on`, its `tier`
                and `household`, the account that it was `referred_by`, and its `spend` in the 13 weeks from then,
                on goods and services together.""",
            "test.csv": "other customers, who are to be planned for now.",
            "orders.csv": "orders of goods, oldest first, each of one `product`, with the `amount` paid.",
            "products.csv": "each product's category and list price.",
            "tickets.csv": "complaints about orders, and whether each was `solved` by the planning date.",
            "transfers.csv": "accounts that were `closed`, if any, and those that were `opened` in their place.",
            "tiers.csv": "the cost of each euro by which a plan is under, or over, what the customer spends.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The mean cost of the plans, at the rates in `tiers.csv`; lower is better. It is the cost to be expected over
            all that each customer might spend.
            """,
    )
