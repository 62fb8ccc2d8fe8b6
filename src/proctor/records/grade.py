"""The results of validating and of grading a submission."""

import statistics
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from proctor.core.schemas import Model
from proctor.metrics.metric import Direction
from proctor.tasks.anchors import Parts
from proctor.tasks.config import LeaderboardKind
from proctor.tasks.gaps import Gap, counted_share
from proctor.tasks.leaderboard import WITHIN_NOISE, Medal
from proctor.tasks.provenance import Trust

Status = Literal["scored", "invalid", "missing", "grader_error"]


class GraderError(Exception):
    """The task's side is at fault: its answers, its sample or its grade.py."""


class Validation(Model):
    """Whether a submission can be scored, judged from public data alone."""

    status: Literal["valid", "invalid", "missing", "grader_error"]
    """`valid`, `invalid`, `missing`, or `grader_error` if the task is at fault."""
    problems: list[str] = []
    """What is wrong with the submission, or with the grader."""
    notes: list[str] = []
    """What was irregular in the submission, but tolerated."""


class SubtaskGrade(Model):
    """A program's verified score on one sub-task. What needs an anchor is None if the task lacks it."""

    id: str
    primary: bool
    metric: str
    direction: Direction
    status: Status
    problem: str = ""
    output: str = ""
    """The end of what a failed program printed."""
    score: float | None = None
    """The mean over seeds."""
    sd: float | None = None
    seeds: list[float] = []
    parts: Parts = []
    """The scores on disjoint parts of the graded data, if grade.py gives them."""
    figures: dict[str, float] = {}
    """The means of whatever else grade.py measured."""
    seconds: float = 0.0
    claimed: float | None = None
    """What the agent wrote in its results table."""
    best_baseline: str | None = None
    baseline: float | None = None
    reference: float | None = None
    """The withheld method's score."""
    ceiling: float | None = None
    record: float | None = None
    normalised: float | None = None
    """1 is the withheld method, and 0 no score."""
    gap_closed: float | None = None
    """0 is the best baseline or no score, and 1 the ceiling, or else the record, or else the withheld method."""
    noise: float | None = None
    improved: bool | None = None
    """Whether it beats the best baseline by more than `noise`."""

    @property
    def counted_gap(self) -> float:
        """What its `gap_closed` counts as in a mean: never less than the 0 of a failure, and not without limit."""
        return counted_share(self.gap_closed, is_of_reference=self.ceiling is None and self.record is None)


class CheckGrade(Model):
    kind: str
    title: str = ""
    weight: float
    score: float | None
    """From 0 to 1. None if the task's side failed."""
    passed: int | None = None
    total: int | None = None
    gain: float | None = None
    """For tuning: the lead over the task's baseline, as a fraction of that."""
    failures: list[str] = []


class SkillGrade(Model):
    skill: str
    score: float | None
    checks: list[CheckGrade]


class Grade(Model):
    """A submission's score, and its place on the task's leaderboard."""

    status: Status
    """`scored`, `invalid`, `missing`, or `grader_error` if the task is at fault."""
    problems: list[str] = []
    """What is wrong with the submission, or with the grader."""
    notes: list[str] = []
    """What was irregular in the submission, but tolerated."""
    metric: str
    """The name of the task's metric."""
    direction: Direction
    """Whether a `higher` or a `lower` score is better."""
    score: float | None = None
    """The score. None unless the status is `scored`."""
    rounded_score: float | None = None
    """An upstream grader's score as its benchmark rounds it, which is what is placed on the leaderboard."""
    gap_closed: float | None = None
    """0 at the baseline or without a score, and 1 at the ceiling or else the record; the mean over any sub-tasks."""
    beats_trivial: bool | None = None
    """Whether it beats the best trivial prediction. None if the task has no trivial anchor."""
    leaderboard: LeaderboardKind | None = None
    """The kind of the task's leaderboard, if it has one."""
    medal: Medal | None = None
    """The medal that the score earns, if any."""
    medal_within_noise: bool = False
    """Whether it won its medal on a task whose thresholds are closer together than the noise of a score."""
    above_median: bool | None = None
    """Whether it beats the leaderboard's median. None if the task has no leaderboard."""
    percentile: float | None = None
    """The percentage of the leaderboard that the score beats."""
    subtasks: list[SubtaskGrade] = []
    """A program's grade on each sub-task."""
    completion: float | None = None
    """The share of the task's sub-tasks that were scored."""
    normalised: float | None = None
    """The normalised score of the primary sub-task."""
    improved: bool | None = None
    """Whether the primary sub-task beats its best baseline by more than the noise."""
    skills: list[SkillGrade] = []
    """The score of each skill that the task's checks grade."""
    trust: Trust = "verified"
    """How far the score can be trusted. Any but `verified` is never ranked, nor pooled with verified results."""
    graded_with: dict[str, str] = {}
    """For an upstream grader: its checkout's commit, and the versions of the packages that its score depends on."""

    @model_validator(mode="after")
    def _with_gap_closed(self) -> Self:
        """Fills in the `gap_closed` of a research grade from before format 4, which only scored sub-tasks had."""
        if self.subtasks and "gap_closed" not in self.model_fields_set:
            subtasks = list(map(_zero_if_failed, self.subtasks))
            vars(self).update(subtasks=subtasks, gap_closed=mean_gap_closed(subtasks))
        return self


def _zero_if_failed(grade: SubtaskGrade) -> SubtaskGrade:
    has_failed = grade.status in ("invalid", "missing")
    if has_failed and Gap.between(grade.baseline, {"reference": grade.reference}, grade.direction, "linear"):
        return grade.model_copy(update={"gap_closed": 0.0})
    return grade


def mean_gap_closed(subtasks: Sequence[SubtaskGrade]) -> float | None:
    """Returns a task's `gap_closed`: the mean over those sub-tasks that have a gap, or the only one's own."""
    with_gap = [each for each in subtasks if each.gap_closed is not None]
    if not any(each.primary for each in with_gap) or any(each.status == "grader_error" for each in subtasks):
        return None
    return subtasks[0].gap_closed if len(subtasks) == 1 else statistics.fmean(each.counted_gap for each in with_gap)


def medal_in_words(grade: Grade) -> str | None:
    """Returns a grade's medal, marked if it is within the noise. None if it has none."""
    return grade.medal and grade.medal + f" ({WITHIN_NOISE})" * grade.medal_within_noise


def has_grader_fault(grade: Grade) -> bool:
    """Whether the grader failed on the whole submission, on one sub-task or on one check."""
    return (
        grade.status == "grader_error"
        or any(subtask.status == "grader_error" for subtask in grade.subtasks)
        or any(skill.score is None for skill in grade.skills)
    )
