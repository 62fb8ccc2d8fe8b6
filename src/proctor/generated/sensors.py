"""Sensors' signals, and what befalls their readings. Arrays have a row for each sensor, and time as the last axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from proctor.generated import maths, series
from proctor.generated.draw import Draw
from proctor.generated.randomness import Random
from proctor.generated.tables import as_frame, as_text
from proctor.metrics.inputs import Array
from proctor.tasks.variants.apply import dirty_table


@dataclass(frozen=True)
class Upkeep:
    """Two sensors were replaced, and one logger was restarted."""

    loggers: Array
    """The name of each sensor's logger."""
    work: dict[str, Array]
    """The columns `time`, `item` and `work`."""
    factors: Array
    """What turns each value into the unit that it was recorded in."""
    steps: Array
    """The step at which each reading was really taken."""
    sentence: str

    def stamped(self, values: Array) -> Array:
        """Returns the values at the times that their loggers gave them."""
        return np.take_along_axis(values, self.steps, -1)


def upkeep(draw: Draw, names: Array, times: Array, loggers: int) -> Upkeep:
    """The traps `unit`, for a replaced sensor, and `clock`, for a restarted logger."""
    random, steps = draw.random.fork("upkeep"), np.arange(len(times))
    logger = random.permutation(len(names)) % loggers
    replaced, restarted = random.choice(len(names), 2, replace=False), random.whole(0, loggers - 1)
    at = random.integers(int(0.45 * len(times)), int(0.7 * len(times)), 3)
    factors = np.ones((len(names), len(times)))
    if draw.trap("unit", 0.4):
        factors[replaced[0], at[0] :] = random.pick([0.1, 10, 100])
    error = random.pick([-4, -3, -2, 2, 3, 4]) * draw.trap("clock", 0.4)
    taken = (steps + error * np.outer(logger == restarted, steps >= at[2])).clip(0, len(times) - 1)
    logger_names = np.array([f"logger_{number + 1}" for number in range(loggers)])
    work = {
        "time": times[at],
        "item": np.append(names[replaced], logger_names[restarted]),
        "work": np.array(["replaced", "replaced", "restarted"]),
    }
    sentence = """Each logger stamps readings by its own clock, which is set [[by hand|from a technician's watch]] when
        it starts. Spare sensors come from [[several|various]] makers, and are used as they are delivered."""
    order = np.argsort(at, kind="stable")
    return Upkeep(logger_names[logger], {name: each[order] for name, each in work.items()}, factors, taken, sentence)


def smooth(random: Random, shape: int | tuple[int, ...], kept: float) -> Array:
    """Returns standardised noise without corners. The nearer `kept` is to 1, the more slowly it moves."""
    return maths.standardised(series.carryover(series.autoregressive(random, shape, kept), kept), -1)


def delayed(values: Array, steps: int) -> Array:
    """Returns each value `steps` later. The first value stands in for those before it."""
    return values[..., np.maximum(np.arange(values.shape[-1]) - steps, 0)]


def spans(random: Random, steps: int, count: int, shortest: int, longest: int) -> list[slice]:
    """Returns stretches of time, in random order, that neither overlap nor touch."""
    lengths = random.integers(shortest, longest + 1, count)
    taken = np.cumsum(lengths + 1)
    if taken[-1] >= steps:
        raise ValueError(f"{count} spans of up to {longest} steps do not fit into {steps}")
    ends = np.sort(random.integers(steps - taken[-1], size=count)) + taken
    return [slice(int(ends[each] - lengths[each]), int(ends[each])) for each in random.permutation(count)]


def spiked(draw: Draw, values: Array, size: float) -> tuple[Array, str]:
    """The trap `spikes`: about one reading in 150 is off by `size` to twice that."""
    if not draw.trap("spikes", 0.4):
        return values, "Readings [[travel|are sent]] over a link that checks each message."
    random, spoiled = draw.random.fork("spikes"), values.copy()
    count = values.size // 150
    errors = random.choice([-size, size], count) * random.uniform(1, 2, count)
    spoiled.flat[random.integers(values.size, size=count)] += errors
    return spoiled, "Readings [[travel|are sent]] over a link that does not check its messages."


def wide_table(
    draw: Draw, keys: Mapping[str, ArrayLike], names: Sequence[str], values: Array, *, may_lose: bool = True
) -> tuple[pl.DataFrame, str]:
    """The traps `dirty` and `missing`, for a table with a column for each row of `values`.

    Unlike `traps.untidy`, it treats all the columns in one pass, so it stays fast with a hundred of them.

    Args:
        draw: The draw.
        keys: The first columns, which are not spoiled.
        names: The names of the other columns.
        values: The readings, already rounded.
        may_lose: Whether `missing` is one of the family's traps.

    Returns:
        The table, and a sentence for the description.
    """
    random, cells = draw.random.fork("wide"), as_text({"cell": values.ravel()})
    share, rows = random.between(0.002, 0.008), values.shape[1]
    sentence = "The readings [[came straight from the database|were exported by software]]."
    if draw.trap("dirty", 0.4):
        cells = dirty_table(random, cells, ["cell"], share, repeats=False)
        sentence = "The readings [[passed through|were merged in]] spreadsheets on several computers."
    column = cells["cell"]
    if may_lose and draw.trap("missing", 0.4):
        column = column.scatter(np.unique(random.integers(len(column), size=int(2 * share * len(column)))), None)
        sentence += " [[Not every one arrived|Some never arrived]]."
    columns = [column.slice(index * rows, rows).alias(name) for index, name in enumerate(names)]
    return as_frame(keys).hstack(columns), sentence
