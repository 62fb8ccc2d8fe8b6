"""A chain's weekly sales, whose seasons show only in the totals, and whose offers move sales between siblings."""

from dataclasses import dataclass

import numpy as np

from proctor.generated import forecasts, maths, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.forecasts import Driver
from proctor.generated.randomness import Random
from proctor.generated.series import Calendar, carryover, lagged, long_table, seasonal
from proctor.metrics.inputs import Array

HORIZON, LEDGER_LEVELS = 13, 4
LEVELS = {
    "chain": (),
    "region": ("region",),
    "category": ("category",),
    "department": ("region", "category"),
    "shop": ("shop",),
    "shelf": ("shop", "product"),
}
Keys = dict[str, Array]
"""For each shelf, which is one product in one shop, the number of its shop, region, town and so on."""


@dataclass(frozen=True)
class Plans:
    """What is fixed in advance, with a column for each week."""

    discount: Array
    """For each shelf."""
    is_open: Array
    """For each shop."""
    adverts: Array
    """For each category."""
    temperature: Array
    """For each region."""


def make(draw: Draw) -> TableDraw:
    random = draw.random
    regions, shops, categories, products = draw.by_level((3, 9, 3, 9), (4, 16, 3, 12), (5, 30, 4, 24))
    past, kept = draw.by_level((156, 30), (208, 39), (260, 52))
    calendar = Calendar.draw(random, past + HORIZON, 7)
    weeks = calendar.times - calendar.weekday.astype("timedelta64[D]")
    shop, product = np.divmod(np.arange(shops * products), products)
    keys = {"shop": shop, "region": shop % regions, "town": shop % regions + regions * (shop // (2 * regions))}
    keys |= {"product": product, "category": product % categories, "format": random.permutation(shops)[shop] % 2}
    keys["brand"] = random.permutation(products)[product] % 3
    plans = _plans(draw, calendar, keys)
    expected = _expected(draw, keys, plans)
    department = keys["region"] * categories + keys["category"]
    shared, own = random.between(0.025, 0.04) ** 2, random.between(0.04, 0.08) ** 2
    sales = drawn_sales(random, expected[:, :past], department, shared, own)

    names = {"region": stories.ids(random, regions, "R"), "shop": stories.places(random, shops)}
    names |= {"category": stories.words(random, categories, 3), "product": stories.ids(random, products, "P")}
    names |= {"town": stories.ids(random, shops, "T"), "brand": stories.ids(random, 3, "B")}
    names["format"] = np.array(["small", "large"])
    labels = {key: names[key][each] for key, each in keys.items()}
    series, members = _series(labels)
    in_ledger, is_shelf = np.isin(series["level"], list(LEVELS)[:LEDGER_LEVELS]), series["level"] == "shelf"
    totals = _sums(members, sales)
    moved = past - random.whole(kept + 5, past // 2)
    is_moved = np.isin(shop, regions + random.choice(shops - regions, shops // 4, replace=False))
    earlier = names["region"][(keys["region"] + is_moved * random.whole(1, regions - 1)) % regions]
    is_reorganised, is_packed = draw.trap("reorganised"), draw.trap("unit")
    recorded = totals.copy()
    if is_reorganised:
        recorded[:, :moved] = _sums(_series(labels | {"region": earlier}, series)[1], sales[:, :moved])
    recorded, settling = forecasts.late_reports(draw, recorded, 6)
    if is_packed:
        recorded[np.isin(series["product"], names["product"][::categories])] /= random.pick([2, 4, 6])
    recorded[is_shelf], connection = forecasts.outages(draw, recorded[is_shelf], 2)
    train = long_table(series["unique_id"], weeks[:past], y=recorded.round())
    is_kept = (in_ledger[:, None] | (np.arange(past) >= past - kept)).ravel()

    first = product == 0
    shop_table = {key: labels[key][first] for key in ("shop", "town", "format", "region")}
    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": {name: column[is_kept] for name, column in train.items()},
            "series.csv": series,
            "shops.csv": shop_table | {"earlier_region": earlier[first]},
            "products.csv": {key: labels[key][:products] for key in ("product", "category", "brand")},
            **_plan_tables(plans, weeks, names, labels),
        },
        {"train.csv": ["y"]},
        patterns=("random", "blocks"),
        by="unique_id",
    )
    restated = "The ledger is never rewritten" if is_reorganised else "The ledger was then rewritten to match"
    counting = "what they scan, be it one item or a sealed set" if is_packed else "single items"
    collection = [
        f"Shelves come from the tills, and shops from their own books; both keep {kept} weeks. The rest is the ledger.",
        f"On {weeks[moved]} some shops were moved from their `earlier_region` to their `region`. {restated}.",
        f"The ledger, the shops' books and all forecasts count single items. For a shelf, the tills count {counting}.",
        "Head office fixes offers, adverts and closures months ahead, and keeps to its plan.",
        settling,
        connection,
        entry,
    ]
    future = expected[:, past:]
    variance = variances(members, future, department, shared, own)
    truth = {"y": _sums(members, future).round(3), "variance": variance.round(3), "level": series["level"][:, None]}
    # Bottom-up: each shelf's recent mean while its shop was open, with half its category's change of a year ago.
    is_open = plans.is_open[shop]
    rate = sales[:, -kept:].sum(axis=1) / is_open[:, past - kept : past].sum(axis=1)
    category = totals[series["level"] == "category"][keys["category"]]
    change = category[:, -52 : HORIZON - 52] / maths.mean(category[:, -52 - kept : -52], 1)[:, None]
    return TableDraw(
        description=_description(random, collection),
        public=tables,
        answers=long_table(series["unique_id"], weeks[past:], **truth),
        sample={"y": round(float(maths.mean(sales)))},
        baseline={"y": _sums(members, rate[:, None] * np.sqrt(change) * is_open[:, past:]).ravel()},
    )


def drawn_sales(random: Random, expected: Array, department: Array, shared: float, own: float) -> Array:
    """Returns counts around two random factors: a department's, of variance `shared`, and each shelf's `own`."""
    luck = random.gamma(1 / shared, shared, (int(department.max()) + 1, expected.shape[1]))
    return random.overdispersed(expected * luck[department], own)


def variances(members: Array, expected: Array, department: Array, shared: float, own: float) -> Array:
    """Returns the variance of each series' sum of `drawn_sales`."""
    variance = _sums(members, expected + own * (1 + shared) * expected * expected)
    for each in np.unique(department):
        variance += shared * np.square(_sums(members[:, department == each], expected[department == each]))
    return variance


def _plans(draw: Draw, calendar: Calendar, keys: Keys) -> Plans:
    random, steps = draw.random, len(calendar.times)
    regions, shops, categories, products = (
        int(keys[key].max()) + 1 for key in ("region", "shop", "category", "product")
    )
    offers = forecasts.bursts(random, [10, 15, 20, 25, 30, 40], (regions * products, steps), 0.15, 2.5)
    is_closed = forecasts.bursts(random, [1], (shops, steps), 0.06, 3) > 0
    # The two shops of a town take turns, and a town's only shop never shuts.
    shop = np.arange(shops)[:, None]
    is_closed &= ((shop // regions + np.arange(steps) // 9) % 2 == 0) & (shop < shops - shops % (2 * regions))
    return Plans(
        offers[keys["region"] * products + keys["product"]],
        ~is_closed,
        forecasts.bursts(random, range(20, 100, 5), (categories, steps), 0.35, 2),
        forecasts.weather(random, calendar, regions)[0],
    )


def _expected(draw: Draw, keys: Keys, plans: Plans) -> Array:
    """Returns each shelf's expected sales in each week."""
    random, region, category = draw.random, keys["region"], keys["category"]
    steps = plans.discount.shape[1]

    def by(key: str, low: float, high: float) -> Array:
        return np.asarray(random.uniform(low, high, int(keys[key].max()) + 1)[keys[key], None])

    size = 150 * maths.exp(by("shop", -0.5, 0.5) + by("product", -0.6, 0.6) + random.normal(0, 0.25, (len(region), 1)))
    cut = plans.discount / 100
    strength = by(random.pick(["category", "brand", "format"]), 1.5, 3.5)
    appeal = strength * cut - by("category", 0, 1) * lagged(carryover(cut, random.between(0, 0.6)), 1) * random.chance(
        0.6
    )
    if draw.level != "easy":
        appeal += by("product", -0.8, 0.8) * cut + by("format", 0, 0.3) * (cut >= random.pick([0.2, 0.25, 0.3]))
    if draw.level == "hard":
        appeal -= by("brand", 0, 1.5) * cut * lagged(carryover(cut > 0, 0.85), 1) * 0.3  # offers wear out
        appeal += by("format", 0, 0.25) * lagged(carryover(~plans.is_open[keys["shop"]], 0.7), 1) * 0.5  # reopening
        appeal += by("category", 0, 1) * cut * (plans.adverts[category] > 0)
    pull = size * maths.exp(appeal) * plans.is_open[keys["shop"]]
    # Within a nest, part of what one shelf gains or loses comes from the others, or goes to them.
    nests = [("town", "product"), *random.sample([("shop", "category"), ("shop", "brand")], draw.by_level(1, 1, 2))]
    moved = np.zeros(pull.shape)
    for one, other in nests:
        nest = np.unique(keys[one] * len(region) + keys[other], return_inverse=True)[1]
        members = np.arange(nest.max() + 1)[:, None] == nest
        share = by(other, 0.1, 0.45) if draw.level == "hard" else random.between(0.2, 0.6)
        moved -= share * maths.log(_sums(members, pull) / _sums(members, size) + 1e-9)[nest]

    phase = np.arange(steps) * 7 / 365.25
    for key, swing in (("category", 0.22), ("region", 0.1)):
        moved += swing * seasonal(random, phase, draw.by_level(2, 3, 4), int(keys[key].max()) + 1)[keys[key]]
        moved += by(key, -0.1, 0.1) * (phase - phase[-1])
    if draw.level == "hard":
        moved += (by("town", -0.15, 0.15) + by("brand", -0.15, 0.15)) * (phase - phase[-1])
    # These act alike on all the shelves of a department.
    _, first, department = np.unique(region * len(region) + category, return_index=True, return_inverse=True)
    drivers = [Driver(plans.adverts[category[first]], 1), Driver(plans.temperature[region[first]])]
    conditions = [(category[first] % 2 == each)[:, None] for each in range(2)] + [(region[first] < 2)[:, None]]
    driven = np.asarray(sum(forecasts.effects(draw, drivers, conditions, draw.by_level(2, 4, 9))))
    return np.asarray(pull * maths.exp(moved + random.between(0.12, 0.18) * driven[department]))


def _series(labels: Keys, known: Keys | None = None) -> tuple[Keys, Array]:
    """Returns series.csv, unless it is `known`; and a matrix that says which shelves each of its series adds up."""
    columns = ("region", "category", "shop", "product")
    if known is None:
        rows = []
        for level, used in LEVELS.items():
            for found in dict.fromkeys(zip(*(labels[key].tolist() for key in used), strict=True)) or [()]:
                own = dict(zip(used, found, strict=True))
                rows.append(["/".join(found) or "chain", level, *(own.get(key, "") for key in columns)])
        known = dict(zip(("unique_id", "level", *columns), np.array(rows).T, strict=True))
    matches = [(known[key][:, None] == labels[key]) | (known[key][:, None] == "") for key in columns]
    return known, np.all(matches, axis=0)


def _sums(members: Array, values: Array) -> Array:
    """Returns for each row of `members` the sum of the rows of `values` that it marks."""
    sums, (rows, columns) = np.zeros((len(members), values.shape[1])), np.nonzero(members)
    np.add.at(sums, rows, values[columns])
    return sums


def _plan_tables(plans: Plans, weeks: Array, names: Keys, labels: Keys) -> dict[str, Keys]:
    shelf, week = np.nonzero(plans.discount[: len(names["region"]) * len(names["product"])])
    offers = {"region": labels["region"][shelf], "product": labels["product"][shelf], "ds": weeks[week]}
    shop, closed = np.nonzero(~plans.is_open)
    adverts = long_table(names["category"], weeks, spend=plans.adverts)
    weather = long_table(names["region"], weeks, temperature=plans.temperature)
    return {
        "offers.csv": offers | {"discount": plans.discount[shelf, week]},
        "closures.csv": {"shop": names["shop"][shop], "ds": weeks[closed]},
        "adverts.csv": {"category": adverts.pop("unique_id"), **adverts},
        "weather.csv": {"region": weather.pop("unique_id"), **weather},
    }


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Sales of {stories.company(random, 'Stores', 'Markets', 'Pharmacies', 'Pet Supplies')}",
        story=f"""
            [[Everyone in this chain needs|The chain's planners need]] a forecast for the next {HORIZON} weeks, each at
            their own level: the `chain`, a `region`, a `category`, a `department` (a category in a region), a `shop`
            or a `shelf` (a product in a shop). For each row of `sample_submission.csv`, give `y`: the items that the
            series `unique_id` will sell in the week from `ds`. The forecasts need not add up.
            """,
        files={
            "train.csv": "each series' past weeks.",
            "series.csv": "each series' level, and what it covers. An empty cell means all.",
            "shops.csv": "each shop's town, format and region.",
            "products.csv": "each product's category and brand.",
            "offers.csv": "past and planned discounts in per cent. Offers and weather go by a shop's present `region`.",
            "closures.csv": "the past and planned weeks in which a shop is shut for works.",
            "adverts.csv": "the past and planned spending on each category's adverts, in thousands.",
            "weather.csv": "each region's temperature (°C). Take it as certain for the weeks to come.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            For each level, the root mean squared error divided by its mean sales; and then the mean over the six
            levels. Lower is better. Errors and sales are averaged over all the ways that a week could turn out, so luck
            plays no part.
            """,
    )
