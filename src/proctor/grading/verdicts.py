"""What validating and grading give back."""

from typing import Literal

from proctor.base.records import Model
from proctor.metrics.registry import Direction
from proctor.tasks.config import LeaderboardKind
from proctor.tasks.leaderboard import Medal

Status = Literal["scored", "invalid", "missing", "grader_error"]


class GraderError(Exception):
    """The task's side is at fault: its answers, its sample or its grade.py."""


class Validation(Model):
    """Whether a file can be scored, judged from public data alone."""

    status: Literal["valid", "invalid", "missing", "grader_error"]
    problems: list[str] = []
    notes: list[str] = []
    """What was tolerated."""


class Grade(Model):
    """A submission's score and standing."""

    status: Status
    problems: list[str] = []
    notes: list[str] = []
    """What was tolerated."""
    metric: str
    direction: Direction
    score: float | None = None
    beats_trivial: bool | None = None
    """None if the task has no trivial anchor."""
    leaderboard: LeaderboardKind | None = None
    medal: Medal | None = None
    above_median: bool | None = None
    """None if the task has no leaderboard."""
    percentile: float | None = None
    """The percentage of the leaderboard that the score beats."""
