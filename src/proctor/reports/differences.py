"""What a comparison holds. These are the fields of `compare --json`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from proctor.core.schemas import Model, Record
from proctor.tasks.provenance import Trust


class Side(Model):
    """One of the compared groups."""

    label: str
    """A name that is unique in the comparison."""
    runs: list[Path]
    """The folders of its runs."""
    seeds: int
    """The number of its attempts at each task."""


class TaskDifference(Model):
    """The difference between two groups on one task."""

    task: str
    """The id of the task."""
    first: float
    """The first group's mean over seeds."""
    second: float
    """The second group's mean over seeds."""
    difference: float
    """The first minus the second."""
    family: str | None = Field(default=None, exclude_if=lambda family: family is None)
    """The family that the task is a draw of. Present only if it has one."""


class Difference(Model):
    """The first group minus the second, in one measure, on the tasks that they share."""

    first: str
    """The label of the first group."""
    second: str
    """The label of the second group."""
    measure: str
    """The name of the measure."""
    trust: Trust
    """The trust level of the shared tasks."""
    first_mean: float
    """The first group's mean on these tasks."""
    second_mean: float
    """The second group's mean on these tasks."""
    estimate: float
    """The first mean minus the second."""
    low: float | None = None
    """The lower end of the 95% interval, which is not corrected. None for fewer than five independent tasks."""
    high: float | None = None
    """The upper end of that interval."""
    independent_tasks: int = 0
    """The number of tasks, with those that share their data or family counted as one, unless `over` is `draws`."""
    within_noise: int = 0
    """The number of medals of either group whose thresholds are within the noise of the test set."""
    over: Literal["tasks", "draws", "seeds"] | None = None
    """`tasks` generalises to similar tasks, `draws` to draws of these families, `seeds` to none. None if untested."""
    p_value: float | None = None
    """The two-sided p-value of that test."""
    p_corrected: float | None = None
    """The p-value after Holm's correction for all the tests of the comparison."""
    distinguishable: bool = False
    """Whether the corrected p-value is below 0.05."""
    seeds_needed: int | None = None
    """The seeds per group for an 80% chance to detect this difference. None if detected, unknown or unattainable."""
    tasks_needed: int | None = None
    """The number of tasks that would give that chance with the same seeds."""
    verdict: str = ""
    """The result in words."""
    wins: int
    """The number of tasks on which the first group is better."""
    ties: int
    """The number of tasks on which the groups are equal."""
    losses: int
    """The number of tasks on which the first group is worse."""
    tasks: list[TaskDifference]
    """The difference on each task."""
    left_out: dict[str, str]
    """The reason why each other task was not compared."""
    warnings: list[str]
    """What else differs between the groups, or makes the result less reliable."""


class Comparison(Record):
    """Pairwise tests of groups of runs, as `proctor.compare` returns them and `compare --json` prints them."""

    schema_version: int = Field(default=1, alias="schema")
    groups: list[Side]
    """The compared groups."""
    differences: list[Difference]
    """A difference for each pair of groups and each measure."""
    notes: list[str]
    """What could not be compared, and why."""
    damaged: dict[Path, str]
    """The problem with each damaged run or attempt."""
