"""A plant whose sensors follow one another. Faults break one relation slightly, while harmless surges keep them all."""

import math

import numpy as np

from proctor.generated import maths, mechanisms, sensors, series, stories
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.generated.tables import as_frame
from proctor.metrics.inputs import Array

QUANTITIES = ("flow", "pressure", "temperature", "level", "current", "speed", "torque")
KINDS = ("offset", "creep", "hunting", "chatter", "sluggish")
SHAPES = ("line", "saturation", "hinge", "valley")
NOISE = 0.06
"""What no relation explains, as a share of a sensor's standard deviation."""


def make(draw: Draw) -> TableDraw:
    random = draw.random
    steps, inputs, count = draw.by_level((5000, 3, 7), (16_000, 4, 12), (60_000, 8, 36))
    calendar = series.Calendar.draw(random, steps, random.pick([15, 20, 30]), "m")
    recipes = draw.by_level(1, 2, 3)
    recipe = random.integers(recipes, size=steps)[np.cumsum(random.bernoulli(1 / 150, steps))]

    events = sensors.spans(random, steps, steps // 60, 12, 32)
    faults, visits = events[: steps // 110], events[steps // 110 :]
    disturbs = draw.trap("inspections")
    visits = visits if disturbs else sensors.spans(random, steps, len(visits), 12, 32)
    disturbed = faults + visits * disturbs
    values = _plant(draw, _inputs(random, calendar, inputs), count, recipe, disturbed)
    is_fault = np.zeros(steps, dtype=bool)
    for span in faults:
        is_fault[span] = True

    order = random.permutation(count)
    names = np.array([f"{random.pick(QUANTITIES)}_{number + 1:02}" for number in range(count)])
    values, link = sensors.spiked(draw, values[order], 3)
    values = (random.uniform(2, 9, (count, 1)) * (values + random.uniform(10, 20, (count, 1)))).round(2)
    upkeep = sensors.upkeep(draw, names, calendar.times, draw.by_level(2, 3, 4))
    keys = {"time": calendar.times} | ({"recipe": np.array(list("ABC"))[recipe]} if recipes > 1 else {})
    table, export = sensors.wide_table(draw, keys, names.tolist(), upkeep.stamped(values) * upkeep.factors)
    cut = int(0.4 * steps)
    cut += int(np.argmin(is_fault[cut:]))  # so that no training label reaches into the test period
    first, last = np.array(sorted((span.start, span.stop - 1) for span in visits)).T
    inspections = "adjust valves and drives while they work" if disturbs else "look and listen, and touch nothing"
    collection = [
        f"[[Inspections follow a rota|Inspections are planned months ahead]]. The inspectors {inspections}.",
        f"Deposits in the pipes are {'left until the next overhaul' if draw.trap('wear') else 'flushed out daily'}.",
        "The inputs are set by the operators or come from outside. They are sometimes extreme, but have no faults.",
        "The labels come from a full review of the repair records, and follow the plant's master clock.",
        "The plant runs one `recipe` at a time." * (recipes > 1),
        upkeep.sentence,
        link,
        export,
    ]
    if draw.level == "hard":
        collection.append("Even a sound valve may have some play, a top speed, or a tendency to overshoot.")
    roles = np.where(order < inputs, "input", "response")
    return TableDraw(
        description=_description(random, collection),
        public={
            "train.csv": table[:cut].hstack(as_frame({"fault": is_fault[:cut]})),
            "test.csv": table[cut:],
            "sensors.csv": {"sensor": names, "role": roles, "logger": upkeep.loggers},
            "work_log.csv": upkeep.work,
            "inspections.csv": {"first": calendar.times[first], "last": calendar.times[last]},
        },
        answers={"time": calendar.times[cut:], "fault": is_fault[cut:], "day": calendar.days[cut:]},
        sample={"fault": 0},
        baseline={"fault": _novelty(values, cut)},
    )


def _inputs(random: Random, calendar: series.Calendar, count: int) -> Array:
    steps = len(calendar.times)
    values = sensors.smooth(random, (count, steps), random.between(0.7, 0.85))
    values += random.uniform(0, 0.7, (count, 1)) * series.seasonal(random, calendar.hour / 24, count=count)
    for span in sensors.spans(random, steps, steps // 130, 8, 30):
        values[random.whole(0, count - 1), span] += random.pick([-1, 1]) * random.between(2, 3.5)
    return maths.standardised(values, 1)


def _plant(draw: Draw, inputs: Array, count: int, recipe: Array, disturbed: list[slice]) -> Array:
    """Returns the inputs and then the responses, each of which follows a few of the sensors before it."""
    random, values, steps = draw.random, list(inputs), len(recipe)
    kinds = random.sample(KINDS[: draw.by_level(4, 5, 5)], draw.by_level(2, 3, 5))
    culprits = random.integers(len(inputs), count, len(disturbed))
    for sensor in range(len(inputs), count):
        value = _response(draw, values, recipe) + random.normal(0, NOISE, steps)
        if draw.trap("wear"):
            value += 20 * NOISE * series.trend(random, steps, bends=4)
        for index in np.flatnonzero(culprits == sensor):
            span = disturbed[index]
            value[span] += NOISE * random.between(2.3, 4.2) * _deviation(random, random.pick(kinds), value, span)
        values.append(value)
    return np.array(values)


def _response(draw: Draw, earlier: list[Array], recipe: Array) -> Array:
    random, terms = draw.random, []
    for parent in random.sample(earlier, draw.by_level(2, random.whole(2, 3), random.whole(3, 4))):
        felt = sensors.delayed(parent, random.whole(0, draw.by_level(6, 8, 12)))
        if random.chance(draw.by_level(0, 0.3, 0.5)):
            felt = maths.standardised(series.carryover(felt, random.between(0.5, 0.9)))
        if draw.level == "hard" and random.chance(0.35):
            felt = maths.standardised(_through_a_valve(random, felt))
        terms.append(maths.standardised(mechanisms.curve(random, SHAPES)(felt)))
    if random.chance(draw.by_level(0, 0.3, 0.7)):
        terms.append(maths.tanh(terms[0]) * terms[1])
    if random.chance(draw.by_level(0, 0.3, 0.6)):
        terms[1] = terms[1] * random.uniform(0.3, 1.5, 3)[recipe]
    weights = mechanisms.shares(random, len(terms), 0.75) * random.choice([-1, 1], len(terms))
    return maths.standardised(maths.dot(np.column_stack(terms), weights))


def _through_a_valve(random: Random, values: Array) -> Array:
    """Returns the position of a valve that is told to follow `values`, and has play, a top speed or a swing."""
    kind, size, kept = random.pick(["play", "slow", "swinging"]), random.between(0.15, 0.4), random.between(0.6, 0.8)
    position, speed, positions = 0.0, 0.0, []
    for wanted in values.tolist():
        if kind == "play":
            position = min(max(position, wanted - 2 * size), wanted + 2 * size)
        elif kind == "slow":
            position += min(max(wanted - position, -size / 2), size / 2)
        else:
            speed = kept * speed + size * (wanted - position)
            position += speed
        positions.append(position)
    return np.array(positions)


def _deviation(random: Random, kind: str, value: Array, span: slice) -> Array:
    """Returns how a fault moves a sensor, with a root mean square of 1."""
    steps, sign = np.arange(span.stop - span.start), random.pick([-1, 1])
    if kind == "hunting":
        shape = maths.cos(2 * math.pi * steps / random.between(3, 7))
    elif kind == "chatter":
        shape = random.choice([-1.0, 1.0], len(steps))
    elif kind == "sluggish":
        shape = maths.tanh(5 * (value[span.start - 1 : span.stop - 1] - value[span]))
    else:
        shape = sign * (1 + (kind == "creep") * steps / len(steps))
    return np.asarray(shape / np.sqrt(maths.mean(shape * shape)))


def _novelty(values: Array, cut: int) -> Array:
    """Returns the usual first try: how far each test row's most unusual sensor is from its mean."""
    return np.asarray(np.abs(maths.standardised(values, 1))[:, cut:].max(axis=0))


def _description(random: Random, collection: list[str]) -> str:
    return stories.describe(
        random,
        title=f"Faults at {stories.company(random, 'Paper Mill', 'Dairy', 'Waterworks', 'Refinery', 'Brewery')}",
        story="""
            [[The plant's engineers want|The maintenance team needs]] to know when their equipment was at fault. A fault
            lasts for hours, during which some part of the plant does not respond as a sound one would. For each `time`
            of `test.csv`, give a number from 0 to 1 in the column `fault`: the higher, the likelier a fault. This is a
            review of the past, so you may use readings from before and after that time.
            """,
        files={
            "train.csv": "the sensors' readings, and whether there was a `fault`.",
            "test.csv": "the readings that followed.",
            "sensors.csv": "whether each sensor measures an input of the plant or a response, and its logger.",
            "work_log.csv": "work on the sensors and loggers.",
            "inspections.csv": "the `first` and `last` time of each routine inspection.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="The average precision over all the times of `test.csv`; higher is better.",
    )
