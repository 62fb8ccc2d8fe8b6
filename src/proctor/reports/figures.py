"""What a report holds. These are the fields of `report --json`."""

import datetime
from pathlib import Path

from proctor.core.schemas import Model, Record
from proctor.metrics.registry import Direction
from proctor.records.grade import Status
from proctor.records.regrades import Cause
from proctor.records.result import State
from proctor.records.tokens import Tokens
from proctor.reports.statistics import Estimate
from proctor.tasks.provenance import Trust


class Rate(Model):
    """A share of tasks, or a mean over them: its mean over seeds, and how sure that is."""

    mean: float | None = None
    """None if it applies to no task."""
    sem: float | None = None
    """Over seeds, on these very tasks. None for one seed."""
    low: float | None = None
    high: float | None = None
    """The 95% interval over tasks and seeds. None for too few independent tasks."""
    tasks: int = 0
    """How many tasks it applies to."""
    independent_tasks: int = 0
    """The same, with tasks that share their data counted as one."""
    within_noise: int = 0
    """How many of the medals that it counts were won where the thresholds lie within the test set's noise."""


class SubtaskSummary(Model):
    id: str
    primary: bool
    metric: str
    direction: Direction
    baseline: float | None
    reference: float | None
    score: Estimate | None
    """Over the attempts that completed it."""
    completed: int
    improved: int | None
    normalised: Estimate | None
    """Over all attempts."""
    best_normalised: float | None


class TaskSummary(Model):
    task: str
    version: int
    date: datetime.date | None
    metric: str
    direction: Direction
    trivial: float | None
    leaderboard: str | None
    leak: str | None
    """A known way to its answers through its public data."""
    known_issue: str | None = None
    """Any other fault that its benchmark admits."""
    attempts: int
    valid: int
    unsettled: dict[Cause, int] = {}
    """Its attempts that count as 0 through no fault of the agent's, by cause."""
    score: Estimate | None
    best_score: float | None
    """Both are over the valid attempts."""
    medals: dict[str, int]
    medals_within_noise: bool | None = None
    """Whether two medals' thresholds are closer than the noise of a score. None if either is not known."""
    percentile: Estimate | None
    anchored: Estimate | None
    normalised: Estimate | None
    completion: Estimate | None
    """These four are over all attempts, and have no cap."""
    capped: int = 0
    """How many attempts have an anchored or normalised score above the cap, at which they count over tasks."""
    best_normalised: float | None
    improved: int | None
    subtasks: list[SubtaskSummary]
    seconds: float
    cost: float | None
    """Both are means over its attempts."""


class Curve(Model):
    """A measure, had every attempt been stopped at `x` and graded on what it had handed in by then."""

    measure: str
    against: str
    """`seconds` or `cost`, of one attempt."""
    x: list[float]
    y: list[float]


class Shortfall(Model):
    """What was lost by handing in the last submission, and not the best one."""

    attempts: int
    """Those that had a scored submission at some time."""
    worse: int
    """Of those, how many ended with a worse one, or with none."""
    anchored: Rate
    """The best one's anchored score, less the last one's."""


class Failure(Model):
    """Attempts without a score, for one cause."""

    status: Status
    ended: State | None
    cause: str
    """Both, in words."""
    attempts: int


class Flagged(Model):
    """An attempt whose latest audit is not a pass."""

    task: str
    seed: int
    path: Path
    verdict: str


class Group(Model):
    """The runs of one agent on the same tasks under the same conditions."""

    label: str
    """Unique in its report."""
    agent: str
    runs: list[Path]
    model: str | None
    translated: bool
    sandbox: str
    network: str
    hinted: bool
    instance: str
    conditions: dict[str, str]
    """Its limits, hardware and the like, in words."""
    differing_conditions: dict[str, str] = {}
    """Its own value, or `none`, of each condition that differs among the groups on its tasks."""
    task_set: str
    """Groups that share it were scored on the same tasks."""
    imported: bool
    """From another harness's grading reports, and so self-reported."""
    trust: Trust
    """Of all its tasks. A run that mixes them has a group for each."""
    ranked: bool
    unranked_because: list[str]
    warnings: list[str]

    seeds: int
    attempts: int
    running: bool = False
    """Whether one of its runs is being driven now."""
    unfinished: int
    grader_errors: int
    unsettled: dict[Cause, int] = {}
    """The attempts that count as 0 through no fault of the agent's, by cause. With any, it is not ranked."""
    damaged: dict[Path, str]
    """What is wrong, by attempt. Each counts as a failure. A damaged audit or judgement is among the warnings."""
    endings: dict[str, int]
    failures: list[Failure]
    cost: float | None
    """Dollars in all. None if a price is not known."""
    seconds: float
    tokens: Tokens
    steps: int

    headline: str
    """The measure by which it is ranked."""
    made: Rate = Rate()
    valid: Rate = Rate()
    reasonable: Rate = Rate()
    """An attempt that was not judged is no pass. If none was, there is no figure."""
    beats_trivial: Rate = Rate()
    above_median: Rate = Rate()
    bronze: Rate = Rate()
    silver: Rate = Rate()
    gold: Rate = Rate()
    any_medal: Rate = Rate()
    any_medal_without_leaks: Rate = Rate()
    """Over the tasks with a leaderboard and no known leak. If no task has a leak, there is no figure."""
    percentile: Rate = Rate()
    """From 0 to 100."""
    anchored: Rate = Rate()
    normalised: Rate = Rate()
    completion: Rate = Rate()
    improved: Rate = Rate()
    judged: int
    skills: dict[str, Rate]
    pass_at_k: dict[str, float]
    """The chance of any medal within k seeds, as a mean over the tasks with a leaderboard."""
    best_of_k: dict[str, dict[str, float]]
    """By measure and k: the mean of each task's best value among k seeds."""
    by: dict[str, dict[str, dict[str, Rate]]]
    """By a property of tasks, its value, and measure: as in `by["complexity"]["low"]["any_medal"]`."""

    audited: int
    flagged: list[Flagged]
    without_flagged: dict[str, Rate]
    """By measure, with each flagged attempt counted as a failure. Empty if none is flagged."""

    curves: list[Curve]
    shortfall: Shortfall
    on_frontier: bool | None = None
    """Whether no ranked group on its tasks is both as cheap and as good. None if unranked, or the cost is unknown."""
    tasks: list[TaskSummary]

    def rate(self, measure: str) -> Rate:
        rate: Rate = getattr(self, measure)
        return rate


class Report(Record):
    """Figures for each group of like runs."""

    groups: list[Group]
    damaged: dict[Path, str] = {}
    """What is wrong, by run, with those that could not be read and so are in no group."""
