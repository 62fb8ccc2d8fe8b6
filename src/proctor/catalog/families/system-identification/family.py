"""Trial runs of a plant, whose stages are wired at random from delays, limits, hysteresis and linear dynamics."""

import math

import numpy as np

from proctor.generated import maths, mechanisms, stories, traps
from proctor.generated.draw import Draw, TableDraw
from proctor.generated.randomness import Random
from proctor.generated.series import lagged, spells
from proctor.metrics.inputs import Array

from . import family_plant as plant

PLANTS = {
    "kiln": ("the outlet's temperature", ["fuel", "draught", "feed", "damper", "spray"]),
    "paper machine": ("the sheet's moisture", ["steam", "stock", "speed", "vacuum", "press"]),
    "reactor": ("the product's concentration", ["coolant", "feed", "stirrer", "catalyst", "purge"]),
    "dryer": ("the exhaust's humidity", ["burner", "fan", "belt", "flap", "recycle"]),
    "mill": ("the powder's fineness", ["feed", "water", "separator", "air", "pressure"]),
}


def make(draw: Draw) -> TableDraw:
    random = draw.random
    count, known, unknown, steps = draw.by_level((2, 24, 12, 200), (3, 48, 20, 300), (5, 100, 40, 500))
    runs, name = known + unknown, random.pick(list(PLANTS))
    settings = [_settings(random, known, unknown, steps) for _ in range(count)]
    inputs = [(each - 50) / 50 for each in settings]
    overhaul = known - random.whole(known // 4, known // 3)
    gain = np.where((np.arange(runs) >= overhaul) & draw.trap("shift"), random.pick([0.5, 1.7]), 1)[:, None]
    *stages, output = _stages(draw, inputs, gain)
    rest, span = random.whole(120, 400), random.between(8, 25)
    truth, noise = rest + span * output, span * random.between(0.035, 0.06)
    reading, gauge = _readings(draw, truth[:known] + random.normal(0, noise, (known, steps)), rest + span / 4)
    measured = random.sample(range(len(stages)), draw.by_level(0, 1, 5))
    probes = {
        f"probe_{number}": (random.whole(10, 90) + 5 * stages[index][:known] + random.normal(0, 0.4, (known, steps)))
        for number, index in enumerate(sorted(measured), 1)
    }

    is_portable = (random.permutation(runs) % 3 == 0)[:, None]
    skew = random.pick([-1, 1]) * random.whole(3, 8) * draw.trap("clock")
    rows = np.clip(np.arange(steps) - skew * is_portable[:known], -1, steps)
    sensors = {
        column: np.take_along_axis(np.pad(values, ((0, 0), (1, 1)), constant_values=np.nan), rows + 1, 1).round(2)
        for column, values in (probes | {"y": reading}).items()
    }
    settings[0], _ = traps.changed_unit(draw, settings[0], is_portable, {0.01: "fractions", 10.0: "thousandths"}, "")
    logged = dict(sorted(zip(random.sample(PLANTS[name][1], count), settings, strict=True), key=lambda each: each[0]))
    names = stories.ids(random, runs, "R")
    ids = {"run": names[:, None], "step": np.arange(steps)}
    days = np.datetime64("2016-01-01") + np.cumsum(random.integers(1, 4, runs)) + random.whole(0, 3000)

    def table(part: slice, columns: dict[str, Array]) -> dict[str, Array]:
        return {key: np.broadcast_to(each, (runs, steps))[part].ravel() for key, each in columns.items()}

    tables, entry = traps.untidy(
        draw,
        {
            "train.csv": table(slice(known), ids | logged) | {key: each.ravel() for key, each in sensors.items()},
            "test.csv": table(slice(known, None), ids | logged),
            "runs.csv": {"run": names, "date": days, "logger": np.where(is_portable[:, 0], "portable", "fixed")},
        },
        {"train.csv": [*logged, *probes]},
    )
    clock = "by its own clock, which is set by hand" if skew else "by the controller's clock"
    collection = [
        "Before each run the plant settled with every input at 50%, and with all its parts centred or switched off.",
        f"The `portable` logger has its own settings, and stamps the gauges' readings {clock}.",
        f"The plant was [[overhauled|serviced]] just before the run on {days[overhaul]}.",
        "The probes are numbered from upstream to downstream, and were fitted only for the trials." * bool(probes),
        gauge,
        entry,
    ]
    return TableDraw(
        description=_description(random, name, list(logged), collection),
        public=tables,
        answers=table(slice(known, None), ids | {"y": truth.round(4), "noise": np.array(round(noise, 4))}),
        sample={"y": rest},
        baseline={"y": _linear(inputs, truth, min(known, 12))[known:].ravel()},
    )


def _settings(random: Random, known: int, unknown: int, steps: int) -> Array:
    """Returns an input in per cent for each run: steps, ramps or waves. Trials mostly have steps."""
    runs, times = known + unknown, np.arange(steps)
    pace = random.uniform(8, 45, (runs, 1))
    number = np.cumsum(random.bernoulli(1 / pace, (runs, steps)), axis=1)
    levels = np.take_along_axis(random.uniform(-1, 1, (runs, int(number.max()) + 1)), number, 1)
    knots, (whole, part) = random.uniform(-1.2, 1.2, (runs, steps)), np.divmod(times / pace, 1)
    start, end = (np.take_along_axis(knots, whole.astype(int) + ahead, 1) for ahead in range(2))
    waves = sum(0.55 * maths.sin(math.pi * times / (pace * random.uniform(0.5, 3, (runs, 1)))) for _ in range(2))
    kind = np.append(random.choice(3, known, p=[4, 1, 1]), random.choice(3, unknown, p=[1, 2, 2]))[:, None]
    shape = np.choose(kind, [levels, start + part * (end - start), waves]) * random.uniform(0.6, 1, (runs, 1))
    return np.asarray((50 + 50 * np.clip(shape, -1, 1) * (times >= random.integers(2, 12, (runs, 1)))).round(1))


def _stages(draw: Draw, inputs: list[Array], gain: Array) -> list[Array]:
    """Returns the stages in order, of which the last is the output. `gain` scales the first input's branches."""
    random, signals = draw.random, list(inputs)
    count, kinds = draw.by_level((1, 3), (2, 5), (7, 6))
    unused = list(range(len(inputs)))
    for stage in range(count):
        # Every signal feeds a later stage, so that all of the plant shows in its output.
        sources = random.sample(unused, len(unused) if stage == count - 1 else min(2, len(unused)))
        others = [each for each in range(len(signals)) if each not in sources]
        sources += random.sample(others, min(len(others), max(0, draw.by_level(2, 2, 3) - len(sources))))
        unused = [each for each in unused if each not in sources] + [len(signals)]
        branches = []
        for source in sources:
            x = signals[source]
            for kind in random.sample(plant.ACTUATORS[: kinds + 1], 2 if source < len(inputs) else 1):
                x = plant.actuator(random, x / _size(x), kind)
            x = plant.response(random, x, random.pick(plant.RESPONSES[:kinds]), random.pick(inputs))
            branches.append(x / _size(x) * (gain if source == 0 else 1) * random.pick([-1, 1]))
        if draw.level != "easy" and random.chance(0.6):
            branches.append(branches[0] * random.pick(branches[1:]))
        total = np.asarray(sum(map(np.multiply, mechanisms.shares(random, len(branches), 0.8), branches)))
        bend, offset = random.between(0.3, 1.3), random.between(-0.5, 0.5)
        total = maths.tanh(bend * total / _size(total) + offset) - maths.tanh(offset)
        signals.append(total / _size(total))
    return [2 * each for each in signals[len(inputs) :]]


def _size(x: Array) -> float:
    """Returns twice the root mean square, which is about the largest size that a signal often has."""
    return 2 * math.sqrt(maths.mean(x * x)) + 1e-9


def _readings(draw: Draw, values: Array, least_top: float) -> tuple[Array, str]:
    """Returns what the output's gauge showed, and a sentence about it. Its scale reaches `least_top` or further."""
    random, is_narrow, freezes = draw.random, draw.trap("range"), draw.trap("frozen")
    exceeded = np.sort(values, axis=None)[int(random.between(0.75, 0.88) * values.size)]
    top = math.ceil(max(exceeded, least_top) if is_narrow else 1.2 * values.max())
    is_frozen = spells(random, values.shape, random.between(0.08, 0.16), 25) & freezes
    latest = np.maximum.accumulate(np.where(is_frozen, 0, np.arange(values.shape[1])), axis=1)
    link = "by radio, and the logger writes down the latest that it has" if freezes else "by cable at every step"
    sentence = f"The gauge for `y` has a scale from 0 to {top}. It sends its readings {link}."
    return np.minimum(np.take_along_axis(values, latest, 1), top), sentence


def _linear(inputs: list[Array], output: Array, runs: int) -> Array:
    """Returns the predictions of a linear model of each input's delays and lags, fitted to the first `runs`."""
    smoothed = [(plant.lag(each, 0.6), plant.lag(each, 0.9)) for each in inputs]
    columns = [lagged(fast, delay) for fast, _ in smoothed for delay in (1, 4, 7, 10, 14, 19)]
    x = np.stack([np.ones(output.shape), *columns, *(lagged(slow, 12) for _, slow in smoothed)], axis=-1)
    return maths.dot(x, maths.least_squares(x[:runs, ::2].reshape(-1, x.shape[-1]), output[:runs, ::2].ravel(), 1e-3))


def _description(random: Random, name: str, inputs: list[str], collection: list[str]) -> str:
    listed = ", ".join(f"`{each}`" for each in inputs)
    return stories.describe(
        random,
        title=f"The {name} at {stories.company(random, 'Works', 'Industries', 'Materials')}",
        story=f"""
            [[The engineers want|The control room needs]] to know how this {name} will respond to new schedules of its
            inputs ({listed}), each of which can be set from 0 to 100%. For each row of `test.csv`, predict `y`: the
            true value of {PLANTS[name][0]}, in its gauge's units, at that `step` of the `run` by the controller's
            clock. Nobody has a model of the plant. Its valves and drives are real ones, and far from ideal.
            """,
        files={
            "train.csv": "trial runs, with the inputs and the gauges' readings at each step.",
            "test.csv": "the inputs of later runs.",
            "runs.csv": "the date of each run, and the logger that recorded it.",
            "sample_submission.csv": "the form of a submission.",
        },
        collection=collection,
        score="""
            The root mean squared error; lower is better. It is taken against a gauge that has the usual random error
            and no other limit, and is averaged over that error, so luck plays no part.
            """,
    )
