"""A shop's records, and drawn effects on spending: each is a summary of some orders, taken over some people."""

from dataclasses import dataclass

import numpy as np

from proctor.generated import maths, mechanisms
from proctor.generated.draw import Draw
from proctor.generated.histories import previous
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

CATEGORIES = np.array(["garden", "kitchen", "pets", "sport", "toys"])
CHANNELS = np.array(["app", "web", "shop"])
YEAR = 364


@dataclass(frozen=True)
class Shop:
    """Customers, products and orders, which refer to each other by number. The orders are oldest first."""

    household: Array
    referrer: Array
    """Each customer's, or -1."""
    category: Array
    price: Array
    customer: Array
    age: Array
    """Days from each order to its customer's planning date."""
    product: Array
    channel: Array
    amount: Array
    has_ticket: Array
    is_solved: Array


def shop(random: Random, count: int, known: int, orders_each: int) -> Shop:
    """No household or referral links the first `known` customers with the others."""
    index, products, orders = np.arange(count), 40, count * orders_each
    household = np.cumsum(random.bernoulli(0.35, count) | (index == 0) | (index == known)) - 1
    first, end = np.where(index < known, 0, known), np.where(index < known, known, count)
    referrer = first + (index - first + random.integers(1, end - first)) % (end - first)
    price = random.lognormal(3, 0.5, products).round(1) + 1
    customer = np.append(index, mechanisms.popular(random, count, orders - count, 0.35))[random.permutation(orders)]
    product = random.integers(products, size=orders)
    return Shop(
        household=household,
        referrer=np.where(random.bernoulli(0.85, count), referrer, -1),
        category=random.permutation(products) % len(CATEGORIES),
        price=price,
        customer=customer,
        age=np.sort(random.integers(1, YEAR + 1, orders))[::-1],
        product=product,
        channel=random.integers(len(CHANNELS), size=orders),
        amount=(price[product] * random.choice([1, 1, 1, 0.9, 0.75, 0.5], orders)).round(2),
        has_ticket=random.bernoulli(0.15, orders),
        is_solved=random.bernoulli(0.5, orders),
    )


def value(draw: Draw, shop: Shop) -> Array:
    """Returns the standardised logarithm of what each customer's history and relations make them spend."""
    random = draw.random
    count, interactions, decay = draw.by_level((4, 0, 0.85), (10, 3, 0.9), (24, 8, 0.95))
    paths = [["own"], ["household"], ["referrer"], ["referred"]]
    if draw.level == "hard":
        paths += [["own"], ["household", "referrer"], ["referrer", "household"], ["referrer", "referrer"]]
    effects = []
    for path in random.sample(paths * 3, count):
        effect = _summary(random, shop, is_plain=draw.level == "easy")
        for relation in path:
            effect = _related(shop, relation, effect)
        effects.append(effect)
    shapes = mechanisms.MONOTONE[:2] if draw.level == "easy" else mechanisms.SHAPES[:5]
    return mechanisms.combine(random, effects, interactions=interactions, decay=decay, shapes=shapes)


def _summary(random: Random, shop: Shop, is_plain: bool) -> Array:
    """Returns a summary of each customer's orders of a drawn sort, over a drawn time."""
    category, before = shop.category[shop.product], previous(shop.customer)
    sorts = [
        category == random.whole(0, len(CATEGORIES) - 1),
        shop.channel == random.whole(0, len(CHANNELS) - 1),
        shop.amount < 0.8 * shop.price[shop.product],
        shop.has_ticket & ~shop.is_solved,
        shop.price[shop.product] > np.sort(shop.price)[len(shop.price) // 2],
    ]
    if not is_plain:
        sorts += [
            (before >= 0) & shop.has_ticket[before],
            (before >= 0) & (category == category[before]),
            (before >= 0) & (shop.age[before] - shop.age <= 14),
            sorts[0] & ~sorts[1],
        ]
    is_chosen, days, count = random.pick(sorts), random.pick([60, 120, 180]), len(shop.household)
    fading = maths.exp(-np.arange(YEAR + 1) / days)[shop.age]
    kind = random.pick(["count", "amount", "trend", "recency"])
    if kind == "recency":
        latest = np.zeros(count)
        np.maximum.at(latest, shop.customer, is_chosen * fading)
        return latest
    weights = {"count": shop.age <= days, "amount": shop.amount * fading, "trend": YEAR / 2 - shop.age}[kind]
    return np.bincount(shop.customer, is_chosen * weights, count)


def _related(shop: Shop, relation: str, values: Array) -> Array:
    """Returns the standardised values' mean over each customer's relations of this kind, or 0 if there are none."""
    values, has_referrer = maths.standardised(values), shop.referrer >= 0
    if relation == "referrer":
        return np.where(has_referrer, values[shop.referrer], 0)
    if relation == "household":
        sums, counts = np.bincount(shop.household, values)[shop.household] - values, np.bincount(shop.household) - 1
        return np.asarray(sums / np.maximum(counts[shop.household], 1))
    if relation == "referred":
        sums = np.bincount(shop.referrer[has_referrer], values[has_referrer], len(values))
        return np.asarray(sums / np.maximum(np.bincount(shop.referrer[has_referrer], minlength=len(values)), 1))
    return values
