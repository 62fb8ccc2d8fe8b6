"""The input for one log: a group of comparable runs, with the figures that a report gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Attempt


@dataclass(frozen=True)
class EvaluatedAttempt:
    plan: Plan
    task: PlannedTask
    attempt: Attempt
    epoch: int
    """Inspect's epoch, from 1. It is not the seed, since pooled runs may share seeds."""
    measures: Mapping[str, float]
    """The measures that apply to its task, as a report counts them."""


@dataclass(frozen=True)
class Evaluation:
    label: str
    plan: Plan
    """The first run's plan, with only the tasks of this group."""
    epochs: int
    entries: Sequence[EvaluatedAttempt]
    metrics: Mapping[str, Mapping[str, float]]
    """By measure, the headline first, and then by Inspect's name for the statistic."""
    facts: Mapping[str, object]
    tags: Sequence[str]
