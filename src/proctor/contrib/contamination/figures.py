"""What `contamination --json` holds about scores."""

from pathlib import Path
from typing import Literal

from proctor.core.schemas import Model
from proctor.reports.intervals import Interval
from proctor.tasks.provenance import Trust

Measure = Literal["normalised", "valid", "any_medal"]


class _OfSetting(Model):
    """The runs that a finding is about."""

    agent: str
    """The name of the agent."""
    model: str | None
    """The model that the agent was given, if any."""
    trust: Trust
    """The trust level of the tasks."""
    runs: list[Path]
    """The folders of the runs."""
    instance: str
    """The instance of the tasks' data."""
    notes: list[str]
    """What was left out, and other caveats."""


class Point(Model):
    """One task in a correlation."""

    task: str
    """The id of the task."""
    familiarity: float
    """The model's familiarity with the task's documents."""
    normalised: float
    """The mean normalised score of its attempts."""


class Correlation(_OfSetting):
    """The correlation of familiarity with the normalised score, over tasks."""

    pearson: Interval | None
    """Pearson's correlation. None if the tasks are too few or do not vary."""
    spearman: Interval | None
    """Spearman's rank correlation, likewise."""
    tasks: list[Point]
    """The correlated values."""


class FormDifference(Interval):
    """The mean on the original tasks minus that on the changed ones. Contamination would make it positive."""

    original: float
    """The mean on the original tasks."""
    changed: float
    """The mean on the changed tasks."""


class PairedTask(Model):
    """One task in both forms."""

    task: str
    """The id of the original task."""
    original: float | None
    """The mean normalised score on the original. None if the task has no scale."""
    changed: float | None
    """The mean normalised score on the changed form."""


class FormComparison(_OfSetting):
    """A comparison of the same tasks in two forms."""

    kind: Literal["obfuscated", "fresh"]
    """Whether the changed form is obfuscated, or a fresh instance."""
    differences: dict[Measure, FormDifference]
    """The difference in each measure."""
    tasks: list[PairedTask]
    """The scores on each pair of tasks."""
