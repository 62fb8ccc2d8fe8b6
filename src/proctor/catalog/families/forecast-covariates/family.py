"""Daily customers at a chain's sites, which follow offers, adverts, weather and holidays in drawn ways."""

import numpy as np

from proctor.generated import forecasts, maths, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.forecasts import Driver
from proctor.generated.randomness import Random
from proctor.generated.series import Calendar, autoregressive, long_table
from proctor.metrics.inputs import Array

CHAINS = ("Cafés", "Cinemas", "Garden Centres", "Swimming Pools", "Car Washes", "Museums", "Farm Shops")
KINDS = np.array(["centre", "suburb", "roadside"])


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, past, horizon, regions = draw.by_level((12, 392, 42, 3), (30, 735, 56, 5), (64, 1099, 84, 8))
    calendar, shape = Calendar.draw(random, past + horizon), (count, past + horizon)
    days, step = calendar.times, np.arange(past + horizon)
    kind, region = random.permutation(count) % draw.by_level(2, 3, 3), random.permutation(count) % regions
    place = (random.uniform(0, 200, (regions, 2))[region] + random.uniform(0, 25, (count, 2))).round(1)
    area = random.lognormal(6, 0.4, count).round()
    temperature, rain = forecasts.weather(random, calendar, regions)
    plans = {
        "discount": forecasts.bursts(random, [5, 10, 15, 20, 25, 30], shape, 0.25, random.between(3, 8)),
        "adverts": forecasts.bursts(random, range(100, 400, 10), shape, 0.3, random.between(2, 6)),
        "event": random.bernoulli(0.07, shape),
        "holiday": calendar.holidays(random, 14),
    }
    known = plans | {"temperature": temperature[region], "rain": rain[region]}
    terms = _effects(draw, calendar, known, kind, place, area)

    rival = past - random.integers(35, past // 3, (count, 1))
    if draw.trap("shift"):
        terms.append((step >= rival) * (terms[0] * random.pick([-0.8, 0.7]) - random.between(0.4, 0.9)))
    # Managers know of local matters that no other column shows, and plan their staff for them.
    rota = (area[:, None] / 8 * maths.exp(0.15 * autoregressive(random, shape, 0.4))).round(1)
    usual = maths.log(area * random.lognormal(0, 0.3, count))[:, None]
    signal = usual + random.between(0.5, 0.8) * maths.log(rota * 8 / area[:, None])
    signal += forecasts.calendar_pattern(draw, calendar, kind) + random.between(0.33, 0.42) * sum(terms)
    demand = forecasts.outcomes(random, signal, past, random.between(0.06, 0.09) * draw.by_level(1, 0.9, 0.7))

    audited = past - random.whole(past // 5, past // 3)
    is_audited = step < audited
    busyness = maths.exp(0.8 * (maths.log(np.hstack([demand.past, demand.median])) - usual))
    worked = (rota * busyness * random.lognormal(0, 0.02, shape)).round(1)
    is_revised = draw.trap("leak")
    switch = random.whole(past // 2, past - 14)
    units = {100.0: "cents", round(random.between(6, 12), 1): "crowns"}
    spent, _ = traps.changed_unit(draw, plans["adverts"], step >= switch, units, "euros")
    columns = plans | {"adverts": spent.round(), "rota": np.where(is_audited & is_revised, worked, rota)}
    counted, settling = forecasts.late_reports(draw, demand.past, 14)
    counted, connection = forecasts.outages(draw, counted, 4)

    names, areas = stories.places(random, count), stories.ids(random, regions, "R")
    sites = {"unique_id": names, "kind": KINDS[kind], "region": areas[region], "area": area}
    sites |= {"east": place[:, 0], "north": place[:, 1], "rival_opened": days[rival[:, 0]]}
    climate = long_table(areas, days, temperature=temperature, rain=rain)
    before, after = ({name: each[..., part] for name, each in columns.items()} for part in np.s_[:past, past:])
    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": long_table(names, days[:past], **before, audited=is_audited[:past], y=counted.round()),
            "test.csv": long_table(names, days[past:], **after),
            "sites.csv": sites,
            "weather.csv": {"region": climate.pop("unique_id"), **climate},
        },
        {"train.csv": ["y"]},
        patterns=("random", "blocks"),
        by="unique_id",
    )
    audit = (
        "brings `rota` into line with the payroll" if is_revised else "checks the payroll, and leaves `rota` as it is"
    )
    collection = [
        f"Each site's manager plans `rota` months ahead. The audit, which has reached {days[audited]}, {audit}.",
        f"[[A new|Another]] agency has booked the adverts since {days[switch]}. Amounts are as each billed them.",
        "Head office fixes offers and adverts months ahead, and keeps to its plan.",
        settling,
        connection,
        entry,
    ]
    answers = long_table(names, days[past:], y=demand.median.round(3), spread=demand.spread)
    # The median of the same weekday in recent weeks.
    baseline = forecasts.same_weekdays(demand.past.round(), horizon, 25)[..., 12]
    return TableDraw(
        description=_description(random, horizon, collection),
        public=tables,
        answers=answers,
        sample={"y": round(float(maths.mean(counted)))},
        baseline={"y": baseline.ravel()},
    )


def _effects(
    draw: Draw, calendar: Calendar, known: dict[str, Array], kind: Array, place: Array, area: Array
) -> list[Array]:
    random = draw.random
    main = [Driver(known["discount"], 1), Driver(known["adverts"], 1), Driver(known["temperature"])]
    minor = [Driver(known["rain"]), Driver(known["event"], 1), Driver(known["holiday"])]
    conditions = [calendar.weekday >= 5, calendar.weekday < 5, (kind == 0)[:, None], (kind == 1)[:, None]]
    if draw.level != "easy":
        distance = maths.total(np.square(place[:, None] - place), 2)
        nearest = np.argsort(distance, axis=1, kind="stable")[:, 1]
        minor.append(Driver(known["discount"][nearest], -1))
        conditions += [known["rain"] > 0, known["discount"] > 0, (area / maths.mean(area))[:, None]]
    if draw.level == "hard":
        reach = maths.exp(-np.sqrt(distance) / random.between(5, 15)) * (distance > 0)
        minor += [Driver(maths.dot(reach, known[name])) for name in ("adverts", "event")]
        payday = random.whole(1, 28)
        minor.append(Driver(calendar.day_of_month == payday, 1))
        conditions += [known["temperature"] > random.between(8, 16), known["adverts"] > 0, known["discount"] == 0]
    drivers = random.sample(main, len(main)) + random.sample(minor, len(minor))
    return forecasts.effects(draw, drivers, conditions, draw.by_level(5, 11, 26))


def _description(random: Random, horizon: int, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Customers of {stories.company(random, *CHAINS)}",
        story=f"""
            [[This chain plans its supplies|The chain sets its budget]] for the next {horizon} days. For each row of
            `test.csv`, [[forecast|predict]] `y`: how many customers the site `unique_id` will serve on the day `ds`.
            Every site opens every day.
            """,
        files={
            "train.csv": """each site's past days: the `discount` in per cent, the money spent on `adverts`, whether
                there was a local `event` or a public `holiday`, the staff hours on the `rota`, whether the day has been
                `audited`, and the customers `y` that the tills counted.""",
            "test.csv": "the plans for the days to forecast.",
            "sites.csv": """each site's `kind`, `region` and floor `area`, its position in kilometres, and the day on
                which a rival opened nearby.""",
            "weather.csv": """each region's `temperature` (°C) and `rain` (mm). Take the weather on the days to forecast
                as certain.""",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The root mean squared error of the logarithm of `y`; lower is better. Each squared error is averaged over
            all the ways that the day could turn out, so luck plays no part. A forecast under 1 counts as 1.
            """,
    )
