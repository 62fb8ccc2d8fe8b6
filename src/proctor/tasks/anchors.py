"""Anchors: the measured scores that a result is compared with."""

import statistics

from pydantic import Field

from proctor.core.schemas import Model, Record, Settings
from proctor.metrics.metric import Direction

ANCHORS = "anchors.json"


class Anchors(Settings):
    trivial: float | None = None
    """The best score that takes no learning."""
    baseline: float | None = None
    """The score of a simple solution."""
    reference: float | None = None
    """The score of a good solution."""
    noise: float | None = Field(default=None, ge=0)
    """The standard error of a good score, from the finite size of the test set."""


class Measured(Model):
    """One method's scores on one sub-task, by seed."""

    seeds: list[float] = Field(min_length=1)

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

    def best_baseline(self, direction: Direction) -> str | None:
        choose = max if direction == "higher" else min
        return choose(self.baselines, key=lambda name: self.baselines[name].mean, default=None)


class MeasuredAnchors(Record):
    """anchors.json, which `proctor task measure` writes."""

    schema_version: int = Field(default=1, alias="schema")
    is_edited = True

    anchors: Anchors | None = None
    """The anchors of a task without sub-tasks."""
    subtasks: dict[str, SubtaskAnchors] = {}
