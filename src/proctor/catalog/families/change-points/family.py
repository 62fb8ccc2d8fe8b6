"""Buildings whose controls are changed now and then, which alters how their use of power moves more than its level."""

import math

import numpy as np

from proctor.generated import maths, mechanisms, sensors, series, stories
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

from .family_controls import Controls

HOURS = [f"h{hour:02}" for hour in range(24)]
WEATHER = ("temperature", "humidity", "wind")


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, days, measures, designs = draw.by_level((56, 40, 1, 1), (140, 70, 2, 1), (640, 100, 3, 4))
    calendar = series.Calendar.draw(random, 24 * days, 1, "h")
    weather = sensors.smooth(random, (measures, 24 * days), 0.6) + sensors.smooth(random, (measures, 24 * days), 0.97)
    weather = maths.standardised(weather, 1).round(2)
    by_design = [_buildings(draw, calendar, weather, count // designs) for _ in range(designs)]
    values, is_change, chances = (
        np.stack(each, 1).reshape(-1, *each[0].shape[1:]) for each in zip(*by_design, strict=True)
    )
    training = count // 2
    is_logged, logging = _logged(draw, is_change)

    areas, names, dates = 10 * random.integers(40, 400, count), stories.ids(random, count, "B"), calendar.days[::24]
    use, link = sensors.spiked(draw, (_usual(random, calendar, weather) + values).reshape(count, -1), 12)
    use = (use.reshape(values.shape) * areas[:, None, None] / 10).round()
    swap = np.where(random.bernoulli(0.3, count), random.integers(5, days - 5, count), days)
    if draw.trap("unit", 0.4):
        use *= np.where(np.arange(days) >= swap[:, None], random.pick([0.1, 10]), 1)[..., None]
    keys = {"building": np.repeat(names, days), "date": np.tile(dates, count)}
    table, export = sensors.wide_table(draw, keys, HOURS, use.reshape(-1, 24).T)
    nights = {name: column.reshape(count, days)[:, 1:] for name, column in keys.items()}
    train, test = ({name: each[part].ravel() for name, each in nights.items()} for part in np.s_[:training, training:])
    collection = [
        "All the buildings are of one design, have the same controller, and use power in proportion to their area."
        if designs == 1
        else "Each `design` in `buildings.csv` has its own controller. Power is used in proportion to area.",
        "Tenants move in and out, which is no change of the controls."
        if draw.trap("tenants")
        else "Each building had the same tenants throughout.",
        "Readings are as each meter sent them. [[The new meters are of another make|A second firm fits new meters]].",
        logging,
        link,
        export,
    ]
    swapped = np.append(dates, np.datetime64("NaT", "D"))[swap]
    return TableDraw(
        description=_description(random, collection),
        public={
            "readings.csv": table,
            "train.csv": train | {"change": is_logged.ravel()},
            "test.csv": test,
            "buildings.csv": {"building": names, "area": areas, "new_meter": swapped}
            | ({"design": np.arange(count) % designs + 1} if designs > 1 else {}),
            "weather.csv": {"time": calendar.times}
            | dict(zip(WEATHER, weather * [[5], [9], [2]][:measures] + [[12], [60], [9]][:measures], strict=False)),
        },
        answers=test | {"change": chances.ravel()},
        sample={"change": round(float(maths.mean(is_logged)), 4)},
    )


def _buildings(draw: Draw, calendar: series.Calendar, weather: Array, count: int) -> tuple[Array, Array, Array]:
    """Returns one design's readings, the changes in its first half of buildings, and their chances in the second."""
    controls, switches = _controls(draw, calendar, weather)
    states = controls.states(draw.random, count, len(calendar.times) // 24)
    values, half = controls.simulate(draw.random, states), count // 2
    chances = controls.flip_chances(controls.log_likelihoods(values, slice(half, None)))
    is_change = (states[:half, 1:] ^ states[:half, :-1]) & ((1 << switches) - 1) > 0
    return values, is_change, maths.total(chances[..., :switches], -1)


def _controls(draw: Draw, calendar: series.Calendar, weather: Array) -> tuple[Controls, int]:
    """Returns the controls, and how many of the switches are settings. A further one stands for the tenants."""
    random, hour = draw.random, calendar.hour
    quick = maths.standardised(weather - sensors.delayed(weather, 3), 1)
    opens = random.whole(4, 15)
    # Each has a mean of 0, so that no setting shows in a day's total.
    options: dict[str, Array | int] = {
        "inertia": 1,
        "hunting": random.whole(2, draw.by_level(4, 6, 9)),
        "jitter": 0,
        "weather": sensors.delayed(quick[0], random.whole(0, 3)),
        "timer": (hour >= opens) & (hour < opens + random.whole(3, 7)),
        "cycle": maths.sin(2 * math.pi * (hour / random.pick([3, 4, 6, 8]) + random.between(0, 1))),
    }
    for index, name in enumerate(WEATHER[1 : len(weather)], 1):
        options[name] = mechanisms.curve(random)(sensors.delayed(weather[index], random.whole(0, 6)))
    if draw.level == "hard":
        options["weekend"] = series.seasonal(random, hour / 24) * np.where(calendar.weekday >= 5, 1, -0.5)
        options["setback"] = quick[0] * np.where((hour < 6) | (hour >= 18), 1, -1)
    chosen = random.sample(list(options.values()), draw.by_level(2, 4, 7))
    # How many standard errors apart a switch's two positions are, on one day's readings.
    sizes = (
        draw.by_level(3.6, 3.4, 3.4) * np.cumprod(np.full(len(chosen), 0.93)) * random.uniform(0.95, 1.1, len(chosen))
    )
    has_tenants = draw.trap("tenants")
    bits = len(chosen) + has_tenants
    positions = 2 * (np.arange(1 << bits) >> np.arange(bits)[:, None] & 1) - 1

    lags, memory, spreads = [1], [np.full(1 << bits, random.between(0, 0.2))], np.ones(1 << bits)
    drivers, gains = [np.ones((1, 1))], [0.5 * positions[-1] * has_tenants]
    for index, (option, size) in enumerate(zip(chosen, sizes, strict=True)):
        effect = positions[index] * size / (2 * math.sqrt(24))
        if not isinstance(option, int):
            if index and random.chance(draw.by_level(0, 0.3, 0.6)):  # it matters more under another setting
                effect = effect * (1 + 0.4 * positions[random.whole(0, index - 1)])
            drivers.append(maths.standardised(option).reshape(-1, 24))
            gains.append(effect)
        elif option:
            lags.append(option)
            memory.append(0.9 * effect)
        else:
            spreads = maths.exp(effect / math.sqrt(2))
    hazards = np.append(np.full(len(chosen), draw.by_level(0.055, 0.03, 0.02)), [0.06] * has_tenants)
    return Controls(lags, np.transpose(memory), drivers, np.transpose(gains), spreads, hazards), len(chosen)


def _usual(random: Random, calendar: series.Calendar, weather: Array) -> Array:
    """Returns the use that all the buildings share, whose swings are far larger than any setting's."""
    weekday, weekend = series.seasonal(random, calendar.hour / 24, count=2)
    use = np.where(calendar.weekday < 5, 3 * weekday + 2, 1.5 * weekend - 2)
    use += 3 * maths.standardised(mechanisms.curve(random, ("line", "hinge", "valley"))(weather[0]))
    return np.asarray(use + random.between(45, 60)).reshape(-1, 24)


def _logged(draw: Draw, is_change: Array) -> tuple[Array, str]:
    if not draw.trap("late_labels"):
        return is_change, "The log of changes [[is written by the controller itself|comes from the controllers]]."
    building, day = np.nonzero(is_change)
    is_logged = np.zeros((len(is_change), is_change.shape[1] + 3), dtype=bool)
    is_logged[building, day + draw.random.integers(4, size=len(day))] = True
    return is_logged[:, :-3], "The log of changes has the dates on which the engineers [[filed|sent in]] their reports."


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Changed controls at {stories.company(random, 'Estates', 'Properties', 'Retail', 'Schools')}",
        story="""
            Engineers sometimes change a setting of a building's heating and ventilation, always at midnight, and it
            then stays until it is changed again. [[The owner has|The energy manager has]] a log of these changes for
            only half of the buildings. For each row of `test.csv`, give in the column `change` the probability that a
            setting was changed at the midnight with which that `date` began. You may use earlier and later readings.
            """,
        files={
            "readings.csv": "every building's use of power, with a row for each day and a column for each hour.",
            "train.csv": "for the buildings with a log, whether it has a `change` on each date.",
            "test.csv": "the other buildings and their dates.",
            "buildings.csv": "each building's `area`, and the first day of its `new_meter` if it got one.",
            "weather.csv": "the town's weather by the hour.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The Brier score, which is the mean squared error of the probabilities; lower is better. To take out luck,
            it is averaged over all the histories that could have given these readings.
            """,
    )
