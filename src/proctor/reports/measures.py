"""What can be measured of an attempt. One without a score fails each measure, and counts as 0."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from proctor.grading.programs.ranking import advantage
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt
from proctor.reports.figures import Rate
from proctor.reports.groups import RunGroup
from proctor.reports.intervals import FEWEST_TASKS, Floats, mean_interval
from proctor.reports.statistics import estimate
from proctor.tasks.gaps import CAP, MOST_GAPS, counted_share
from proctor.tasks.leaderboard import medals_within_noise

LARGEST = 1e100
"""The upper limit of a task's own figure, so that sums and squares stay finite."""


def anchored(scores: Iterable[float | None], task: PlannedTask) -> list[float]:
    """Scales scores to 0 at the trivial anchor (or else the baseline) and 1 at the reference.

    A missing score counts as 0. Nothing counts as less, or failing would beat submitting a poor answer.
    """
    if not (scale := scale_of(task)):
        return [0.0 for _ in scores]
    bottom, span = scale
    values = [0.0 if score is None else (score - bottom) / span for score in scores]
    return [(value if value < LARGEST else LARGEST) if value > 0 else 0.0 for value in values]


def scale_of(task: PlannedTask) -> tuple[float, float] | None:
    """Returns the score at which the anchored score is 0 and the distance to 1, if the task has such anchors."""
    anchors = task.anchors
    bottom, top = anchors.baseline if anchors.trivial is None else anchors.trivial, anchors.reference
    if bottom is None or top is None or advantage(top, bottom, task.direction) <= 0:
        return None
    return bottom, top - bottom


def counted_gaps(values: Iterable[float | None], task: PlannedTask) -> list[float]:
    """Returns what grades' `gap_closed` count as. With several sub-tasks, each has been capped in the grade."""
    anchors = task.anchors
    is_of_reference = len(task.subtasks) == 1 and anchors.ceiling is None and anchors.record is None
    return [counted_share(value, is_of_reference=is_of_reference) for value in values]


@dataclass(frozen=True)
class MeasuredGroup:
    """The values of one measure at every attempt of a group."""

    group: RunGroup
    measure: "Measure"
    tasks: list[PlannedTask]
    """The tasks that the measure applies to."""
    uncapped: Floats
    """The values, with a row for each task and a column for each seed."""

    @cached_property
    def values(self) -> Floats:
        """The capped values, which are used in any figure over tasks."""
        return self.uncapped.clip(0, self.measure.cap)

    @property
    def within_noise(self) -> int:
        """The number of counted medals whose thresholds are within the noise of the test set."""
        if not self.measure.counts_medals:
            return 0
        noisy = [bool(medals_within_noise(task.standings, task.anchors)) for task in self.tasks]
        return int(self.values[noisy].sum())

    def rate(self) -> Rate:
        """Returns the mean over tasks and seeds, with its errors."""
        if not self.tasks:
            return Rate()
        labels, is_over_draws = self.units()
        over_seeds = estimate(self.values.mean(0).tolist())
        low, high = mean_interval(self.values, self.measure.most, labels) or (None, None)
        return Rate(
            mean=over_seeds.mean,
            sem=over_seeds.sem,
            low=low,
            high=high and min(high, self.measure.cap),
            tasks=len(self.tasks),
            independent_tasks=len(set(labels)),
            over_draws=is_over_draws,
            within_noise=self.within_noise,
        )

    def units(self) -> tuple[list[str], bool]:
        """Returns the independent unit of each task, and whether those are the draws of too few families.

        An interval over draws holds for further draws of the same families, and says nothing of other families.
        """
        labels = [self.group.units[task.id] for task in self.tasks]
        if len(set(labels)) < FEWEST_TASKS and all(task.family for task in self.tasks):
            draws = [self.group.draws[task.id] for task in self.tasks]
            if len(set(draws)) >= FEWEST_TASKS:
                return draws, True
        return labels, False

    def of(self, ids: Iterable[str]) -> "MeasuredGroup":
        """Returns the values of these tasks only, in the order given."""
        rows = [self._rows[task] for task in ids if task in self._rows]
        return replace(self, tasks=[self.tasks[row] for row in rows], uncapped=self.uncapped[rows])

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {task.id: row for row, task in enumerate(self.tasks)}


@dataclass(frozen=True)
class Measure:
    label: str
    values: Callable[[Sequence[Attempt], PlannedTask], Sequence[float]]
    """Measures all attempts at a task at once, since a call for each would take most of a large report's time."""
    applies: Callable[[PlannedTask], object] = lambda task: True
    most: float | None = 1.0
    """The greatest value that it can have, if there is one. The least is always 0."""
    counts_medals: bool = False
    limit: float = CAP
    """What an attempt counts as at most in a figure over tasks, if the measure has no greatest value."""

    @property
    def cap(self) -> float:
        return self.most or self.limit

    def outcomes(self, group: RunGroup) -> MeasuredGroup:
        tasks = [task for task in group.plan.tasks if self.applies(task)]
        values = np.array([self.values(group.attempts[task.id], task) for task in tasks], np.float64)
        return MeasuredGroup(group, self, tasks, values.clip(0, self.most or LARGEST).reshape(len(tasks), group.seeds))


def _field(name: str) -> Callable[[Sequence[Attempt], PlannedTask], list[float]]:
    get = attrgetter(name)
    return lambda attempts, _: [value or 0 for value in map(get, attempts)]


def _among(name: str, *wanted: str) -> Callable[[Sequence[Attempt], PlannedTask], list[bool]]:
    get = attrgetter(name)
    return lambda attempts, _: [value in wanted for value in map(get, attempts)]


_has_leaderboard = attrgetter("leaderboard")
_ANY_MEDAL = _among("medal", "gold", "silver", "bronze")

MEASURES = {
    "made": Measure("Made a submission", _among("status", "scored", "invalid", "grader_error")),
    "valid": Measure("Valid", _among("status", "scored")),
    "reasonable": Measure("Reasonable", _field("reasonable")),
    "beats_trivial": Measure("Beats trivial", _field("beats_trivial"), lambda task: task.anchors.trivial is not None),
    "above_median": Measure("Above median", _field("above_median"), _has_leaderboard),
    "bronze": Measure("Bronze", _among("medal", "bronze"), _has_leaderboard, counts_medals=True),
    "silver": Measure("Silver", _among("medal", "silver"), _has_leaderboard, counts_medals=True),
    "gold": Measure("Gold", _among("medal", "gold"), _has_leaderboard, counts_medals=True),
    "any_medal": Measure("Any medal", _ANY_MEDAL, _has_leaderboard, counts_medals=True),
    "any_medal_without_leaks": Measure(
        "Any medal, without leaks", _ANY_MEDAL, lambda task: task.leaderboard and not task.leak, counts_medals=True
    ),
    # An imported report has thresholds, but not the leaderboard that a percentile needs.
    "percentile": Measure("Percentile", _field("percentile"), lambda task: task.standings, 100),
    "gap_closed": Measure(
        "Gap closed",
        lambda attempts, task: counted_gaps([each.gap_closed for each in attempts], task),
        attrgetter("gap"),
        None,
        limit=MOST_GAPS,
    ),
    "anchored": Measure(
        "Anchored score", lambda attempts, task: anchored([each.score for each in attempts], task), scale_of, None
    ),
    "normalised": Measure(
        "Normalised score", _field("normalised"), lambda task: task.subtasks and task.anchors.reference, None
    ),
    "completion": Measure("Sub-tasks completed", _field("completion"), lambda task: task.subtasks),
    "improved": Measure(
        "Improved", _field("improved"), lambda task: task.subtasks and task.anchors.baseline is not None
    ),
}

_HEADLINES = ("gap_closed", "any_medal", "normalised", "anchored")


def measures_of(group: RunGroup) -> dict[str, Measure]:
    """Returns the measures that apply to a group, by name."""
    is_empty = {
        "reasonable": all(attempt.reasonable is None for attempt in group.all_attempts),
        "any_medal_without_leaks": not any(task.leak for task in group.plan.tasks),
    }
    return {
        name: measure
        for name, measure in MEASURES.items()
        if not is_empty.get(name) and any(map(measure.applies, group.plan.tasks))
    }


def skill_measure(skill: str) -> Measure:
    def values(attempts: Sequence[Attempt], _: PlannedTask) -> list[float]:
        return [next((each.score or 0 for each in attempt.skills if each.skill == skill), 0) for attempt in attempts]

    return Measure(f"Skill: {skill}", values, lambda task: skill in task.checked_skills)


def headline(tasks: Sequence[PlannedTask]) -> str:
    """Returns the quality measure that applies to most tasks. A tie goes to the first of `_HEADLINES`."""
    counts = {name: sum(bool(MEASURES[name].applies(task)) for task in tasks) for name in _HEADLINES}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "valid"
