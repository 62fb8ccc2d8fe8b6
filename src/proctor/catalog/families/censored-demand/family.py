"""Perishable goods that often sold out, to be ordered at unequal costs of too much and too little."""

from statistics import NormalDist

import numpy as np

from proctor.generated import forecasts, maths, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.forecasts import Driver
from proctor.generated.randomness import Random
from proctor.generated.series import Calendar, long_table
from proctor.metrics.inputs import Array

SHOPS = ("Fish Market", "Delicatessen", "Salad Bar", "Bakery", "Butchers", "Greengrocers")


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, past, horizon = draw.by_level((14, 392, 42), (32, 735, 56), (72, 1099, 84))
    calendar, shape = Calendar.draw(random, past + horizon), (count, past + horizon)
    days, tray = calendar.times, np.arange(count) // 2
    counter, partner = tray % draw.by_level(2, 3, 4), np.arange(count) ^ 1
    temperature, rain = forecasts.weather(random, calendar, 1)
    plans = {
        "discount": forecasts.bursts(random, [5, 10, 15, 20, 25], shape, 0.25, random.between(3, 7)),
        "featured": forecasts.bursts(random, [1], shape, 0.2, random.between(2, 5)),
    }
    daily = {"temperature": temperature[0], "rain": rain[0], "holiday": calendar.holidays(random, 14)}
    price = random.lognormal(2.5, 0.3, count).round(2)
    cost = (price * random.uniform(0.15, 0.62, count)).round(2)
    salvage = (cost * random.uniform(0.3, 0.85, count)).round(2)

    usual = random.normal(3.6, 0.35, (count, 1)) + forecasts.calendar_pattern(draw, calendar, counter)
    moved = random.between(0.42, 0.52) * _effects(draw, calendar, plans | daily, counter, partner, price)
    noise = random.between(0.1, 0.14) * random.uniform(0.75, 1.3, (count, 1))
    if draw.level != "easy":
        unsettled = [plans["discount"] > 0, plans["featured"], calendar.weekday >= 5, rain > 0]
        noise = 0.6 * noise * (1 + random.between(0.5, 1.2) * random.pick(unsettled))
    demand = forecasts.outcomes(random, usual + moved, past, noise)
    # The buyer knows the calendar, allows for only a part of the rest, and orders some items tightly.
    margin = random.between(-0.02, 0.15) + random.normal(0, 0.1, (count, 1)) + random.normal(0, 0.18, shape)
    offered = maths.exp(usual + random.between(0.1, 0.4) * moved + margin)[:, :past].round(1)
    is_swapped, is_trimmed, is_unsold = draw.trap("substitution"), draw.trap("trimming"), draw.trap("costs")
    diverted = is_swapped * random.between(0.4, 0.8) * np.maximum(demand.past - offered, 0)[partner]
    sold = np.minimum(demand.past + diverted, offered).round(1)
    recorded, connection = forecasts.outages(draw, sold, 4)
    stock = offered / (1 - is_trimmed * random.uniform(0.05, 0.2, (count, 1)))
    switch = random.whole(past // 3, past - 40)
    stock, _ = traps.changed_unit(draw, stock, np.arange(past) >= switch, {2.20462: "pounds"}, "kilograms")

    names, counters = stories.words(random, count, 3), stories.ids(random, int(counter.max()) + 1, "C")
    items = {"unique_id": names, "counter": counters[counter], "tray": stories.ids(random, count // 2, "T")[tray]}
    before, after = ({name: each[:, part] for name, each in plans.items()} for part in np.s_[:past, past:])
    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": long_table(names, days[:past], **before, stock=stock.round(1), y=recorded),
            "test.csv": long_table(names, days[past:], **after),
            "items.csv": items | {"price": price, "cost": cost, "salvage": salvage},
            "days.csv": {"ds": days, **daily},
        },
        {"train.csv": ["stock", "y"]},
        patterns=("random", "blocks"),
        by="unique_id",
    )
    weighed = "at the back door, before it is prepared" if is_trimmed else "once it is prepared, as it goes on sale"
    advice = "point to the other item on its tray" if is_swapped else "suggest no other, since no two are alike"
    contract = f"collects for the last time on {days[past - 1]}" if is_unsold else "has signed for another year"
    collection = [
        f"`stock` is weighed {weighed}. Nothing is added during the day.",
        f"If an item is gone, the staff {advice}.",
        f"The only taker of leftovers is [[a farm|a pet food maker]], which pays `salvage`. It {contract}.",
        f"[[A new|Another]] supplier has delivered since {days[switch]}. Each has recorded `stock` on its own scales.",
        connection,
        entry,
    ]
    short = price[:, None] * (1 - after["discount"] / 100) - cost[:, None]
    spare = (cost - salvage * (not is_unsold))[:, None]
    service = short / (short + spare)
    safety = np.vectorize(NormalDist().inv_cdf)(service).round(6)
    # The usual rule, applied to the same weekday's recent sales as if they were demand.
    recent = forecasts.same_weekdays(sold, horizon, 25)
    baseline = np.take_along_axis(recent, (service * 25).astype(int)[..., None], 2)
    truth = {"y": demand.median.round(3), "spread": demand.spread, "short": short, "spare": spare}
    return TableDraw(
        description=_description(random, horizon, collection),
        public=tables,
        answers=long_table(names, days[past:], **truth),
        sample={"order": round(float(maths.mean(recorded)), 1)},
        baseline={"order": baseline.ravel()},
        ceiling={"order": (truth["y"] * maths.exp(safety * demand.spread)).ravel()},
    )


def _effects(
    draw: Draw, calendar: Calendar, known: dict[str, Array], counter: Array, partner: Array, price: Array
) -> Array:
    random = draw.random
    main = [Driver(known["discount"], 1), Driver(known["featured"], 1), Driver(known["temperature"])]
    minor = [Driver(known["rain"]), Driver(known["holiday"])]
    conditions = [calendar.weekday >= 5, calendar.weekday < 5, (counter == 0)[:, None], (counter == 1)[:, None]]
    if draw.level != "easy":
        minor.append(Driver(known["discount"][partner], -1))
        conditions += [known["discount"] > 0, known["featured"], (price / maths.mean(price))[:, None]]
    if draw.level == "hard":
        minor += [Driver(maths.dot(counter[:, None] == counter, known[name])) for name in ("discount", "featured")]
        minor.append(Driver(calendar.day_of_month == random.whole(1, 28), 1))
        conditions += [known["temperature"] > random.between(8, 16), known["rain"] > 0, (counter >= 2)[:, None]]
    drivers = random.sample(main, len(main)) + random.sample(minor, len(minor))
    return np.asarray(sum(forecasts.effects(draw, drivers, conditions, draw.by_level(4, 9, 20))))


def _description(random: Random, horizon: int, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Orders for {stories.company(random, *SHOPS)}",
        story=f"""
            This shop sells fresh goods by weight, and nothing keeps overnight. It [[must now fix|is about to place]]
            its orders for the next {horizon} days. For each row of `test.csv`, give `order`: the kilograms of the item
            `unique_id` to put on sale on the day `ds`.
            """,
        files={
            "train.csv": """each item's past days: its `discount` in per cent, whether it was `featured` in the window,
                the morning's `stock`, and the kilograms `y` that the tills sold.""",
            "test.csv": "the plans for the days to order for.",
            "items.csv": """each item's `counter` and `tray`; and for a kilogram on sale, its full `price`, its `cost`
                and the `salvage` that it has fetched when left over.""",
            "days.csv": """the `temperature` (°C), the `rain` (mm) and each public `holiday`. Take the weather on the
                days to come as certain.""",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The mean loss for an item and a day; lower is better. Demand is what customers come to buy, as their first
            choice. Each kilogram too few loses that day's price, after its discount, less the cost. Each kilogram too
            many loses the cost, less what it then fetches. The loss is averaged over all the ways that the day could
            turn out, so luck plays no part. A negative order counts as 0.
            """,
    )
