"""What `contamination --json` holds about scores."""

from pathlib import Path
from typing import Literal

from proctor.core.schemas import Model
from proctor.reports.intervals import Interval
from proctor.tasks.provenance import Trust

Measure = Literal["normalised", "valid", "any_medal"]


class _OfSetting(Model):
    agent: str
    model: str | None
    trust: Trust
    runs: list[Path]
    instance: str
    notes: list[str]


class Point(Model):
    task: str
    familiarity: float
    normalised: float
    """The mean over all its attempts."""


class Correlation(_OfSetting):
    """Of familiarity with the normalised score, over tasks."""

    pearson: Interval | None
    spearman: Interval | None
    tasks: list[Point]


class FormDifference(Interval):
    """The original's mean minus the changed form's, so contamination would make it positive."""

    original: float
    changed: float


class PairedTask(Model):
    task: str
    original: float | None
    changed: float | None
    """Both are mean normalised scores."""


class FormComparison(_OfSetting):
    """Of the same tasks in two forms."""

    kind: Literal["obfuscated", "fresh"]
    differences: dict[Measure, FormDifference]
    tasks: list[PairedTask]
