"""A small repository that predicts buildings' energy use, with bugs that raise no error.

The correct code is the reference's. A draw makes the buildings and their physics, and edits a copy of that code.
"""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from proctor.generated import forecasts, maths, series, stories
from proctor.generated.draw import Draw, ProgramDraw, SubtaskScores
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

from .family_edits import BUGS, BUGS_BY_TRAP, DECOYS

MODULES = ("cleaning", "features", "model", "pipeline")
CORRECT = {name: (Path(__file__).parent / f"solutions/reference/{name}.py").read_text() for name in MODULES}

_UNMODELLED = """The model was written for a simpler design, and leaves out much of what these buildings respond to.
    Their controllers also get exact forecasts of the next few hours."""

Table = dict[str, Array]


def make(draw: Draw) -> ProgramDraw:
    random = draw.random
    settings, spread = _settings(random), random.between(0.05, 0.08)
    weights = random.uniform(0.1, 0.2, 11) * np.append(np.ones(4), random.choice([-1, 1], 7))
    (shown, shown_truth), (hidden, truth) = (_buildings(draw, settings, weights, spread) for _ in range(2))
    is_stale = draw.level != "easy" and draw.trap("stale_settings", draw.by_level(0, 0.4, 0.9))
    given = _settings(random) if is_stale else settings
    outcomes = (shown_truth + random.normal(0, spread, len(shown_truth))).round(4)
    score = math.inf
    while not 1.5 * spread < score < 25 * spread:  # the bugs must cost something, and leave plausible predictions
        code = _edited(draw)
        score, *parts = _scores(code, given, hidden, truth, spread)
    return ProgramDraw(
        description=_description(draw, is_stale),
        public={"dev/readings.csv": shown, "dev/answers.csv": {"log_energy": outcomes, "spread": 0 * outcomes}},
        private={"readings.csv": hidden, "answers.csv": {"log_energy": truth, "spread": np.full(len(truth), spread)}},
        starter={**{f"{name}.py": text for name, text in code.items()}, "settings.json": json.dumps(given) + "\n"},
        subtasks={
            "main": SubtaskScores(
                baselines={"baseline": score},
                parts={"baseline": parts},
                ceiling=round(spread, 6),
                development={"The code as given": round(_scores(code, given, shown, outcomes, 0)[0], 4)},
            )
        },
    )


def _settings(random: Random) -> dict[str, Any]:
    return {
        "half_life": random.whole(8, 24) / 2,
        "heating_below": random.whole(22, 31) / 2,
        "cooling_above": random.whole(34, 42) / 2,
        "sun_hours": random.whole(4, 12),
        "visitor_delay": random.whole(2, 6),
    }


def _buildings(draw: Draw, settings: dict[str, Any], weights: Array, spread: float) -> tuple[Table, Array]:
    """Returns readings in random order, and the expected logarithm of each `energy` that is left out."""
    random, shape = draw.random, draw.by_level((6, 336), (10, 672), (32, 2016))
    each = (shape[0], 1)
    hour, offset = random.whole(400_000, 480_000) + np.arange(shape[1]), random.integers(-8, 10, each)
    angle = 2 * math.pi * ((hour + offset) % 24) / 24
    air = random.uniform(9, 21, each) + 6 * series.autoregressive(random, shape, 0.98) - 4 * maths.cos(angle - 0.8)
    air, facing = air.round(1), random.integers(360, size=each)
    direction = (facing + 150 * series.autoregressive(random, shape, 0.9)).astype(int) % 360
    speed = np.abs(4 + 3 * series.autoregressive(random, shape, 0.8)).round(1)
    sunshine, visitors = random.uniform(size=shape).round(2), random.integers(60, size=shape)

    kept = float(maths.power(0.5, 1 / settings["half_life"]))
    walls = series.carryover((1 - kept) * (air - air[:, :1]), kept) + air[:, :1]
    heating = np.maximum(settings["heating_below"] - walls, 0) / 3
    draught = speed * np.maximum(maths.cos((direction - facing) * math.pi / 180), 0) / 3
    sun = np.cumsum(sunshine, 1)
    terms = [
        heating,
        np.maximum(walls - settings["cooling_above"], 0) / 3,
        draught * (1 + heating / 2),
        series.lagged(visitors, settings["visitor_delay"]) / 17,
        (sun - series.lagged(sun, settings["sun_hours"])) * 3.5 / math.sqrt(settings["sun_hours"]),
        2.5 * (((hour + offset) // 24 + 3) % 7 >= 5),
        *(1.2 * wave(harmonic * angle) for harmonic in (1, 2) for wave in (maths.sin, maths.cos)),
        1.5 * random.normal(size=each) + np.zeros(shape),
    ]
    area = random.integers(800, 3000, each)
    expected = maths.dot(np.stack(terms, -1), weights) + maths.log(area) - 1
    if draw.level == "hard":  # effects that the repository does not know of, so that repairing it is only a start
        drivers = [forecasts.Driver(each) for each in (air, speed, sunshine, visitors, draught)]
        conditions = [terms[5] > 0, maths.cos(angle) > 0, maths.sin(angle) > 0, area > 1900, air > 15, speed > 4]
        for turn in range(4):  # so that the effects' sizes fall slowly
            expected += 0.15 * sum(forecasts.effects(draw, drivers, conditions, 20, random.fork(f"unmodelled {turn}")))

    observed = expected + random.normal(0, spread, shape)
    if draw.trap("outliers"):
        observed += random.bernoulli(0.06, shape) * random.choice([-3, 3], shape)
    is_fahrenheit = (random.permutation(shape[0]) < shape[0] // 2)[:, None] & draw.trap("unit")
    recorded = np.where(is_fahrenheit, air * 1.8 + 32, air).round(1)
    if draw.trap("placeholders"):
        recorded[:, 1:][random.bernoulli(0.02, (shape[0], shape[1] - 1))] = -999
    is_wanted = random.bernoulli(0.25, (shape[0], shape[1] // 12)).repeat(12, axis=1)
    columns = {
        "building": np.arange(shape[0])[:, None],
        "hour": hour,
        "utc_offset": offset,
        "area": area,
        "facing": facing,
        "fahrenheit": is_fahrenheit,
        "temperature": recorded,
        "wind_speed": speed,
        "wind_direction": direction,
        "sunshine": sunshine,
        "visitors": visitors,
        "energy": np.where(is_wanted, np.nan, maths.exp(observed).round(2) + 0.01),
    }
    order = random.permutation(expected.size)
    table = {name: np.broadcast_to(column, shape).ravel()[order].astype(float) for name, column in columns.items()}
    return table, expected.ravel()[order][is_wanted.ravel()[order]].round(6)


def _edited(draw: Draw) -> dict[str, str]:
    """Returns the repository's modules with some bugs. On `hard` only the README says what the code should do."""
    random, bugs = draw.random, dict(BUGS)
    for trap, more in BUGS_BY_TRAP.items():
        bugs |= more if draw.trap(trap) else {}
    count = random.whole(*draw.by_level((1, 3), (4, 6), (8, 11)))
    edits = {old: DECOYS[old] for old in random.sample(list(DECOYS), 5)} if draw.trap("decoys") else {}
    edits |= {old: bugs[old] for old in random.sample(list(bugs), count)}
    code = dict(CORRECT)
    for old, alternatives in edits.items():
        new = random.pick(alternatives)
        code = {name: text.replace(old, new) for name, text in code.items()}
    if draw.level == "hard":
        code = {name: re.sub(r'(?m)^ +""".*"""\n', "", text) for name, text in code.items()}
    return code


def _scores(
    code: dict[str, str], settings: dict[str, Any], readings: Table, truth: Array, spread: float
) -> list[float]:
    """Runs the modules, joined into one, and returns grade.py's score and then its parts."""
    names: dict[str, Any] = {}
    exec(re.sub(rf"(?m)^from ({'|'.join(MODULES)}) import .*", "", "\n".join(code.values())), names)
    with np.errstate(all="ignore"):
        predicted = names["run"]({name: column.copy() for name, column in readings.items()}, settings)
    if not (np.abs(predicted) < 1e12).all():
        return [math.inf]
    errors = maths.log(np.maximum(predicted[np.isnan(readings["energy"])], 1e-3)) - truth
    squares = errors * errors + spread * spread
    means = [maths.mean(each) for each in (squares, *(squares[at::20] for at in range(20)))]
    return [float(f"{math.sqrt(each):.7g}") for each in means]  # their last digits depend on BLAS


def _description(draw: Draw, is_stale: bool) -> str:
    random = draw.random
    fitted = "the buildings that the firm managed at the time" if is_stale else "buildings of the same design as these"
    return stories.describe(
        random,
        title=f"The energy model of {stories.company(random, 'Estates', 'Facilities', 'Properties')}",
        story="""
            `/home/code` holds a model that [[fills in|estimates]] buildings' hourly energy use where a meter was
            offline. It runs without an error, but [[since a large refactoring|after many hands have edited it]] its
            estimates are [[poor|worse than they should be]]. Its README says how it is meant to work. Make it as
            accurate as you can.

            `predict(readings)` gets a dictionary of the columns of `readings.csv` as arrays of floats, in which
            `energy` is NaN where it is wanted. It returns an array with the energy of every row, in the order given.
            """,
        files={
            "dev/readings.csv": """a row for each `building` and `hour` (since 1970, in UTC), in no order. It has the
                building's `utc_offset` in hours, its `area`, and the bearing that it is `facing` in degrees; the air's
                `temperature`, and whether that is in `fahrenheit`; `wind_speed`, `wind_direction`, `sunshine` and
                `visitors`; and the `energy` in kWh.""",
            "dev/answers.csv": "the logarithm of each `energy` that is left out, in the same order.",
        },
        collection=[
            f"The constants in `settings.json` were measured on {fitted}.",
            "The meters' readings are as they were sent, and were not reviewed.",
            "The graded data is from other buildings of the same design, with the same kinds of sensors.",
            *[_UNMODELLED] * (draw.level == "hard"),
        ],
        score="""
            The root mean squared error of the logarithm of the energy, over the rows where it is left out; lower is
            better. On the graded data, it is the error to be expected over the meters' own scatter.
            """,
    )
