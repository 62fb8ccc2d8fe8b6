"""Card payments, whose risk follows from each card's and merchant's history and from the devices that cards share."""

from dataclasses import dataclass

import numpy as np

from proctor.generated import maths, mechanisms, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.histories import earlier_sum, pairs, previous
from proctor.generated.randomness import Random
from proctor.generated.series import Calendar
from proctor.metrics.inputs import Array

from .family_patterns import HOUR, pattern

DAY = 24 * HOUR
CATEGORIES = np.array(["grocery", "fuel", "travel", "games", "clothing", "dining", "pharmacy", "tools"])


@dataclass(frozen=True)
class World:
    """The payments in order of time, and the cards, merchants and devices that they refer to by number."""

    seconds: Array
    card: Array
    merchant: Array
    amount: Array
    home: Array
    """Each card's town."""
    town: Array
    """Each merchant's town."""
    category: Array
    logins: Array
    """Rows of a card and a device."""
    is_blocked: Array
    """For each device."""


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, days = draw.by_level((7000, 60), (30_000, 120), (400_000, 240))
    world = _world(random, count, days, *draw.by_level((9, 40), (9, 40), (40, 150)))
    # What the issuer's own model sees, and passes on as `priority`. The outcome depends on it, so it is of use.
    priority = random.choice([1, 2, 3, 4, 5], count, p=[5, 4, 3, 2, 1])
    risk = _risk(draw, world) + random.between(0.2, 0.35) * maths.standardised(priority)
    chance = mechanisms.probabilities(random.between(1.6, 2.1) * risk, random.between(0.1, 0.18)).clip(1e-4, 0.999)
    is_fraud = random.bernoulli(chance)

    cut = int(days * 0.8) * DAY
    is_training = world.seconds < cut
    reported = world.seconds + traps.label_delays(draw, count, cut)
    is_known = is_fraud & (reported < cut)
    revised = np.where(random.bernoulli(0.7, count), np.where(is_known, 5, np.minimum(priority, 2)), priority)
    priority, revision = traps.hindsight(draw, priority, revised, is_training)
    switch = random.whole(days // 3, int(days * 0.75))
    units = {100.0: "cents", round(random.between(4, 12), 2): "crowns"}
    amount, _ = traps.changed_unit(draw, world.amount, world.seconds >= switch * DAY, units, "euros")

    start = Calendar.draw(random, days).times[0]
    cards, merchants = stories.ids(random, len(world.home), "C"), stories.ids(random, len(world.town), "M")
    devices, towns = stories.ids(random, len(world.is_blocked), "D"), stories.places(random, world.town.max() + 1)
    payments = {
        "id": stories.ids(random, count),
        "time": start + world.seconds.astype("timedelta64[s]"),
        "card": cards[world.card],
        "merchant": merchants[world.merchant],
        "amount": amount.round(2),
        "priority": priority,
    }
    report_day = np.where(is_known, start + (reported // DAY).astype("timedelta64[D]"), np.datetime64("NaT", "D"))
    outcomes = {"reported": report_day, "fraud": is_known}
    test = {name: column[~is_training] for name, column in payments.items()}
    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": {name: column[is_training] for name, column in (payments | outcomes).items()},
            "test.csv": test,
            "cards.csv": {"card": cards, "home_town": towns[world.home]},
            "merchants.csv": {"merchant": merchants, "category": CATEGORIES[world.category], "town": towns[world.town]},
            "logins.csv": {"card": cards[world.logins[:, 0]], "device": devices[world.logins[:, 1]]},
            "blocked_devices.csv": {"device": devices[world.is_blocked]},
        },
        {"train.csv": ["amount"], "test.csv": ["amount"], "cards.csv": ["home_town"]},
    )
    collection = [
        f"`priority` is set by the issuer's screening when a payment arrives. It {revision}.",
        f"A payment is marked as fraud once its card's holder reports it. The export was made on {start + cut // DAY}.",
        f"Payments from {start + switch} on went through [[a new|another]] processor. Amounts are as each sent them.",
        "The logins and the list of blocked devices were compiled before the first payment.",
        entry,
    ]
    if draw.level == "hard":
        collection.append(
            """The issuer's analysts suspect dozens of patterns, each of which ties some sort of payment to some of the
            earlier ones with its card or at its merchant, or to the order in which those came. Some signs are thought
            to show one payment before the card is abused."""
        )
    rate = round(float(maths.mean(is_known[is_training])), 4)
    return TableDraw(
        description=_description(random, collection),
        public=tables,
        answers={"id": test["id"], "fraud": chance[~is_training]},
        sample={"fraud": rate},
    )


def _world(random: Random, count: int, days: int, per_card: int, per_merchant: int) -> World:
    cards, merchants, towns = count // per_card, count // per_merchant, random.whole(4, 8)
    home, town = random.integers(towns, size=cards), random.permutation(merchants) % towns
    # A payment either opens a session, or soon follows the row before it with the same card.
    opens = np.append(True, random.bernoulli(0.7, count - 1))
    session = np.cumsum(opens) - 1
    waited = np.cumsum(random.exponential(random.between(0.5, 3) * HOUR, count))
    seconds = random.uniform(0, days * DAY, count)[session] + waited - waited[opens][session]
    card = mechanisms.popular(random, cards, count, 0.5)[session]
    # Most payments go to a card's few usual merchants, which are mostly in its own town.
    local = np.argsort(town, kind="stable")
    place = np.where(random.bernoulli(0.8, (cards, 3)), home[:, None], random.integers(towns, size=(cards, 3)))
    usual = local[np.searchsorted(town[local], place) + random.integers(merchants // towns, size=(cards, 3))]
    elsewhere = mechanisms.popular(random, merchants, count)
    merchant = np.where(random.bernoulli(0.75, count), usual[card, random.integers(3, size=count)], elsewhere)
    amount = maths.exp(random.normal(3.5, 0.9, cards)[card] + random.normal(0, 0.5, count)).round(2) + 0.5
    logins = np.column_stack([np.arange(2 * cards) % cards, random.integers(2 * cards, size=2 * cards)])
    seconds = seconds.astype(np.int64) % (days * DAY)
    order = np.argsort(seconds, kind="stable")
    return World(
        seconds[order],
        card[order],
        merchant[order],
        amount[order],
        home,
        town,
        random.integers(len(CATEGORIES), size=merchants),
        logins[random.permutation(len(logins))],
        random.bernoulli(0.07, 2 * cards),
    )


def _risk(draw: Draw, world: World) -> Array:
    """Returns standardised log odds, from a few of the signs that the tables allow one to work out."""
    random, card, seconds = draw.random, world.card, world.seconds
    seen, before, size = earlier_sum(card), previous(card), maths.log(world.amount)
    town, category = world.town[world.merchant], world.category[world.merchant]
    holder, device = world.logins.T
    is_exposed = np.bincount(holder, world.is_blocked[device]) > 0
    exposed_on_device = np.bincount(device, is_exposed[holder])
    is_near = np.bincount(holder, exposed_on_device[device]) > 0
    signs = [
        np.where(seen > 0, size - earlier_sum(card, size) / np.maximum(seen, 1), 0),
        np.minimum(earlier_sum(card, 1, seconds, random.pick([1, 3, 6, 24]) * HOUR), 3),
        earlier_sum(pairs(card, world.merchant)) == 0,
        town != world.home[card],
        (before >= 0) & (town != town[before]),
        is_near[card].astype(int) + is_exposed[card],
    ]
    if draw.level != "easy":
        signs += [
            earlier_sum(pairs(card, category)) == 0,
            np.where(before >= 0, size - size[before], 0),
            np.sqrt(earlier_sum(world.merchant, is_exposed[card], seconds, random.pick([2, 4, 7]) * DAY)),
            np.sqrt(earlier_sum(card, world.amount, seconds, random.pick([3, 7, 14]) * DAY) / world.amount),
            np.bincount(holder, np.bincount(device)[device] - 1)[card],
        ]
    count, interactions, decay = draw.by_level((3, 0, 0.85), (6, 2, 0.88), (4, 4, 0.99))
    chosen = random.sample(signs, count)
    if draw.level == "hard":
        groups = [
            card,
            card,
            world.merchant,
            world.merchant,
            pairs(card, town),
            pairs(world.merchant, world.home[card]),
        ]
        sorts = [category % 4 == each for each in range(4)] + [seconds % DAY // (6 * HOUR) == each for each in range(4)]
        sorts += [world.amount < 15, world.amount > 80, signs[2], signs[3], signs[4], is_exposed[card]]
        chosen += [pattern(random, groups, sorts, seconds, world.amount) for _ in range(44)]
    return mechanisms.combine(
        random, chosen, interactions=interactions, decay=decay, shapes=mechanisms.MONOTONE[:2], signed=False
    )


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Card fraud at {stories.company(random, 'Bank', 'Pay', 'Credit Union')}",
        story="""
            [[This card issuer wants|The issuer's risk team needs]] to know, as each payment arrives, how likely it is
            to be fraudulent. For each row of `test.csv`, give that probability in the column `fraud`.
            """,
        files={
            "train.csv": """past payments: the `card`, `merchant`, `time`, `amount` and `priority` (1 to 5), whether
                it is marked as `fraud`, and the day on which that was `reported`.""",
            "test.csv": "the payments that followed, each as it stood when it arrived.",
            "cards.csv": "the town where each card's holder lives.",
            "merchants.csv": "each merchant's category and town.",
            "logins.csv": "the devices from which each card's account has been used.",
            "blocked_devices.csv": "devices that [[other banks|an industry group]] reported for abuse.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The mean log loss; lower is better. It is taken against each payment's true probability of being
            fraudulent, whether or not anyone reports it. Predictions are clipped to 0.000001 from either end.
            """,
    )
