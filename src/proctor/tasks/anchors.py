"""Anchors: the measured scores that a result is compared with."""

import statistics
from typing import Annotated

from pydantic import Field, FiniteFloat

from proctor.core.schemas import Model, Record, Settings
from proctor.metrics.metric import Direction
from proctor.tasks.gaps import Gap, GapScale

ANCHORS = "anchors.json"

StatedScore = Annotated[float | None, Field(exclude_if=lambda score: score is None)]
"""A score that is written only if it is known, so that the files and digests of other tasks stay the same."""

Parts = Annotated[list[FiniteFloat], Field(exclude_if=lambda parts: not parts)]
"""A method's scores on disjoint parts of the graded data, each a mean over seeds. Empty if grade.py gives none."""


class Anchors(Settings):
    trivial: float | None = None
    """The best score that takes no learning."""
    baseline: float | None = None
    """The score of a simple solution."""
    reference: float | None = None
    """The score of a good solution."""
    noise: float | None = Field(default=None, ge=0)
    """The standard error of a good score, from the finite size of the test set."""
    ceiling: StatedScore = None
    """The best possible score, proved or by construction."""
    record: StatedScore = None
    """The best known score, whose code is the solution `record`."""

    @property
    def has_only_targets(self) -> bool:
        """Whether it gives at most a ceiling and a record, and so leaves the other anchors to be measured."""
        return self == Anchors(ceiling=self.ceiling, record=self.record)

    def gap(self, direction: Direction, scale: GapScale, *, is_subtask: bool) -> Gap | None:
        """Returns the gap from the baseline to the ceiling, or else the record, or else a sub-task's reference."""
        reference = self.reference if is_subtask else None
        return Gap.between(
            self.baseline, {"ceiling": self.ceiling, "record": self.record, "reference": reference}, direction, scale
        )


class Measured(Model):
    """One method's scores on one sub-task, by seed."""

    seeds: list[float] = Field(min_length=1)
    parts: Parts = []

    @property
    def mean(self) -> float:
        return statistics.fmean(self.seeds)

    @property
    def sd(self) -> float:
        return statistics.stdev(self.seeds) if len(self.seeds) > 1 else 0.0


class SubtaskAnchors(Model):
    baselines: dict[str, Measured] = {}
    reference: Measured | None = None
    development: dict[str, float] = {}
    """The baselines' means on the development data, which the agent is shown."""
    ceiling: StatedScore = None
    record: StatedScore = None

    def best_baseline(self, direction: Direction) -> str | None:
        choose = max if direction == "higher" else min
        return choose(self.baselines, key=lambda name: self.baselines[name].mean, default=None)

    def means(self, direction: Direction) -> Anchors:
        """Returns them as single scores, with the best baseline as the baseline."""
        best = self.best_baseline(direction)
        return Anchors(
            baseline=self.baselines[best].mean if best else None,
            reference=self.reference.mean if self.reference else None,
            ceiling=self.ceiling,
            record=self.record,
        )

    def gap(self, direction: Direction, scale: GapScale) -> Gap | None:
        return self.means(direction).gap(direction, scale, is_subtask=True)


class MeasuredAnchors(Record):
    """anchors.json, which `proctor task measure` writes."""

    schema_version: int = Field(default=1, alias="schema")
    is_edited = True

    anchors: Anchors | None = None
    """The anchors of a task without sub-tasks."""
    subtasks: dict[str, SubtaskAnchors] = {}
