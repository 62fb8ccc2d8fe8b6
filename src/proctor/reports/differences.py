"""What a comparison holds. These are the fields of `compare --json`."""

from pathlib import Path
from typing import Literal

from proctor.core.schemas import Model, Record
from proctor.tasks.provenance import Trust


class Side(Model):
    label: str
    """Unique in its comparison."""
    runs: list[Path]
    seeds: int


class TaskDifference(Model):
    task: str
    first: float
    second: float
    """Both are means over seeds."""
    difference: float


class Difference(Model):
    """The first group minus the second, in one measure, on the tasks that they share."""

    first: str
    second: str
    """Both are labels."""
    measure: str
    trust: Trust
    first_mean: float
    second_mean: float
    estimate: float
    low: float | None = None
    high: float | None = None
    """The 95% interval, which is not corrected. None for fewer than five independent tasks."""
    independent_tasks: int = 0
    """How many tasks it is over, with those that share their data counted as one."""
    within_noise: int = 0
    """How many medals of either side were won where the thresholds lie within the test set's noise."""
    over: Literal["tasks", "seeds"] | None = None
    """A test over tasks speaks of others like them, and one over seeds of these alone. None if there can be none."""
    p_value: float | None = None
    p_corrected: float | None = None
    """By Holm's method, for all the tests of its comparison."""
    distinguishable: bool = False
    seeds_needed: int | None = None
    """For each group, on these tasks. None if no number would do, or if it cannot be told."""
    tasks_needed: int | None = None
    """With the same seeds. Both are for an 80% chance to show a difference of this size, if it is not shown yet."""
    verdict: str = ""
    """All that, in words."""
    wins: int
    ties: int
    losses: int
    """Of the first, by task."""
    tasks: list[TaskDifference]
    left_out: dict[str, str]
    """Why, by task."""
    warnings: list[str]


class Comparison(Record):
    """Each pair of some groups of runs."""

    groups: list[Side]
    differences: list[Difference]
    notes: list[str]
    """What could not be compared."""
    damaged: dict[Path, str]
    """What is wrong, by run or attempt."""
