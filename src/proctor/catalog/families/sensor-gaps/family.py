"""Stations that the same air passes at different times, and whose gaps may depend on what they would have read."""

import numpy as np

from proctor.generated import maths, sensors, series, stories
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

STATUSES = np.array(["", "link", "power", "filter", "alarm"])
LINK, POWER, FILTER, ALARM = 1, 2, 3, 4
NOISE = 0.04
"""An instrument's error, as a share of the standard deviation of what it measures."""


def make(draw: Draw) -> TableDraw:
    random = draw.random
    steps, count, loggers = draw.by_level((3000, 8, 4), (8000, 12, 4), (16_000, 18, 6))
    calendar, names = series.Calendar.draw(random, steps, 1, "h"), stories.places(random, count)
    upkeep = sensors.upkeep(draw, names, calendar.times, loggers)
    winds = draw.by_level(1, 2, 3)
    wind = random.integers(winds, size=steps)[np.cumsum(random.bernoulli(1 / 120, steps))]
    air = _air(draw, calendar, count, wind)
    status = _statuses(draw, air, upkeep.loggers)
    if draw.trap("dust"):
        air += (status == FILTER) * _dust(draw, status == FILTER)

    # From 0 for concentrations that are symmetric to 2 for those that are lognormal.
    skews = random.integers(3, size=(draw.by_level(1, 1, count), 1))
    levels = random.uniform(0.85, 1.15, (count, 1)) * random.between(20, 60)
    truth = upkeep.stamped(levels * _concentration(air, skews)).round(2)
    read = (levels * _concentration(air + random.normal(0, NOISE, air.shape), skews)).round(1)
    is_held = np.zeros(status.shape, dtype=bool)
    for ahead in range(1, random.whole(4, 8)) if draw.trap("held") else ():
        is_held |= series.lagged(status == LINK, -ahead) > 0
    shown = np.take_along_axis(read, _latest(~is_held), -1)
    status, read = upkeep.stamped(status), upkeep.stamped(read)
    shown = np.where(status > 0, np.nan, upkeep.stamped(shown))
    keys = {"time": calendar.times} | ({"wind": np.array(["west", "east", "north"])[wind]} if winds > 1 else {})
    table, export = sensors.wide_table(draw, keys, names.tolist(), shown * upkeep.factors, may_lose=False)

    station, step = np.nonzero(status)
    gap = np.cumsum((np.diff(step, prepend=-2) != 1) | (np.diff(station, prepend=-1) != 0))
    order = random.permutation(len(gap))
    station, step, gap = station[order], step[order], gap[order]
    is_test = random.bernoulli(0.75, int(gap.max()) + 1)[gap]
    rows = {
        "id": stories.ids(random, len(step)),
        "station": names[station],
        "time": calendar.times[step],
        "status": STATUSES[status[station, step]],
    }
    recovered = read[station, step][~is_test]
    guesses = _guesses(shown, status)[station, step]
    weights = maths.least_squares(guesses[~is_test], recovered, ridge=1e-3)
    collection = [
        "A `link` or `power` gap is an outage. With `filter` or `alarm`, the instrument kept its reading to itself.",
        f"Filters are changed {'when they clog' if draw.trap('dust') else 'on a rota'}.",
        f"An alarm is raised by the instrument's {'own reading' if draw.trap('range') else 'door switch'}.",
        f"A logger reports a lost link {'only after hours of retries' if draw.trap('held') else 'at once'}.",
        "The gaps of `train.csv` were drawn by lot, and read from the instruments' memory cards.",
        "`wind` is the prevailing direction over the whole area." * (winds > 1),
        upkeep.sentence,
        export,
    ]
    return TableDraw(
        description=_description(random, collection),
        public={
            "readings.csv": table,
            "train.csv": {name: column[~is_test] for name, column in rows.items()} | {"value": recovered},
            "test.csv": {name: column[is_test] for name, column in rows.items()},
            "stations.csv": {"station": names, "logger": upkeep.loggers},
            "work_log.csv": upkeep.work,
        },
        answers={"id": rows["id"][is_test], "value": truth[station, step][is_test], "gap": gap[is_test]},
        sample={"value": round(float(maths.mean(recovered)), 1)},
        baseline={"value": maths.dot(guesses[is_test], weights)},
    )


def _air(draw: Draw, calendar: series.Calendar, count: int, wind: Array) -> Array:
    """Returns each station's standardised pollution: delayed plumes, its own day, and a slow background."""
    random, steps = draw.random, len(wind)
    plumes = sensors.smooth(random, (draw.by_level(2, 3, 4), steps), random.between(0.5, 0.7))
    day = series.seasonal(random, calendar.hour / 24, count=count)
    air = np.zeros((count, steps))
    for station, plume in np.ndindex(count, len(plumes)):
        passing = plumes[plume]
        if random.chance(draw.by_level(0, 0.3, 0.4)):
            passing = maths.standardised(series.carryover(passing, random.between(0.4, 0.8)))
        if random.chance(draw.by_level(0, 0, 0.3)):
            passing = passing * (1 + 0.5 * maths.tanh(day[station]))
        for direction in range(int(wind.max()) + 1):
            arrived = sensors.delayed(passing, random.whole(0, 10))
            air[station] += (wind == direction) * random.between(0.2, 1) * arrived
    background = series.trend(random, (count, steps), bends=5)
    return maths.standardised(maths.standardised(air, 1) + 0.3 * day + 0.4 * background, 1)


def _statuses(draw: Draw, air: Array, loggers: Array) -> Array:
    """Returns why each reading is missing, or 0. A power cut stops all the stations of a logger."""
    random, (count, steps) = draw.random, air.shape
    status = np.zeros(air.shape, dtype=np.int64)
    if draw.trap("range"):
        status[(air > random.uniform(1.2, 1.7, (count, 1))) & (random.permutation(count) < count // 2)[:, None]] = ALARM
    else:
        status[series.spells(random, air.shape, 0.025, 4)] = ALARM
    for station in range(count):
        for cause, longest in ((FILTER, 14), (LINK, 30)):
            for span in sensors.spans(random, steps, steps // 350, 4, longest):
                status[station, span] = cause
    for span in sensors.spans(random, steps, steps // 250, 4, 24):
        status[loggers == random.pick(loggers.tolist()), span] = POWER
    status[:, :24] = status[:, -24:] = 0
    return status


def _dust(draw: Draw, is_dusty: Array) -> Array:
    """Returns what local dust adds. Above `easy`, that varies with the station and builds up during a gap."""
    random = draw.random
    sizes = random.between(1.2, 2) * random.uniform(*draw.by_level((1, 1), (0.6, 1.4), (0.4, 1.6)), (len(is_dusty), 1))
    hours = np.arange(is_dusty.shape[1]) - _latest(~is_dusty)
    return np.asarray(sizes * hours / np.maximum(hours + draw.by_level(0, 1, 2), 1))


def _concentration(air: Array, skews: Array) -> Array:
    forms = [np.maximum(1 + 0.22 * air, 0.01), np.square(1 + 0.17 * air), maths.exp(0.4 * air)]
    return np.asarray(np.choose(skews, forms))


def _latest(is_kept: Array) -> Array:
    """Returns the latest step, up to each one, that is kept."""
    return np.asarray(np.maximum.accumulate(np.where(is_kept, np.arange(is_kept.shape[1]), 0), axis=1))


def _guesses(shown: Array, status: Array) -> Array:
    """Returns the baseline's inputs: the status, the station's mean, and the edges of the gap, which fade inwards."""
    steps, is_seen = np.arange(shown.shape[1]), status == 0
    usual = (maths.total(np.nan_to_num(shown), 1) / is_seen.sum(axis=1))[:, None]
    edges = _latest(is_seen), steps[-1] - _latest(is_seen[:, ::-1])[:, ::-1]
    near = sum((np.take_along_axis(shown, edge, 1) - usual) / (1 + np.abs(steps - edge)) for edge in edges)
    return np.stack([*(status == each for each in (LINK, POWER, FILTER, ALARM)), usual + 0 * steps, near], axis=-1)


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Air quality around {stories.places(random, 1)[0]}",
        story="""
            [[The city must|The regional agency has to]] report an unbroken hourly record of
            [[fine particles|coarse particles|soot]] from each of its stations, and the record has gaps. For each row of
            `test.csv`, estimate the concentration in the column `value`. Give it in the unit that the station used at
            the start of the record, for the hour that its logger called `time`.
            """,
        files={
            "readings.csv": "what arrived from the stations, with a column for each.",
            "train.csv": "missing readings whose `value` was recovered, in the unit that is asked for.",
            "test.csv": "the other missing readings: their `station`, `time` and the `status` that was logged.",
            "stations.csv": "the logger that each station reports through.",
            "work_log.csv": "work on the stations' sensors and on the loggers.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The root mean squared error; lower is better. It is taken against the true concentration, without the
            instrument's small error.
            """,
    )
