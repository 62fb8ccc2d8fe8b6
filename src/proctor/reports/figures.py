"""What a report holds. These are the fields of `report --json`."""

import datetime
from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Model, Record
from proctor.metrics.metric import Direction
from proctor.records.grade import Status
from proctor.records.regrades import Cause
from proctor.records.result import State
from proctor.records.tokens import Tokens
from proctor.reports.statistics import Estimate
from proctor.tasks.provenance import Trust


class Rate(Model):
    """A measure averaged over tasks and seeds, with its uncertainty."""

    mean: float | None = None
    """The mean. None if the measure applies to no task."""
    sem: float | None = None
    """The standard error over seeds, on these same tasks. None for one seed."""
    low: float | None = None
    """The lower end of the 95% interval over tasks and seeds. None for too few independent tasks."""
    high: float | None = None
    """The upper end of that interval."""
    tasks: int = 0
    """The number of tasks that the measure applies to."""
    independent_tasks: int = 0
    """That number, with tasks that share their data or their family counted as one, unless `over_draws`."""
    over_draws: bool = False
    """Whether the interval is over the draws of fewer than five families, and so holds for those families only."""
    within_noise: int = 0
    """The number of counted medals whose thresholds are within the noise of the test set."""


class SubtaskSummary(Model):
    """One group's results on one sub-task of a research task."""

    id: str
    """The name of the sub-task."""
    primary: bool
    """Whether its score is the score of the task."""
    metric: str
    """The name of its metric."""
    direction: Direction
    """Whether a higher or a lower score is better."""
    baseline: float | None
    """The score of the best baseline."""
    reference: float | None
    """The score of the withheld method."""
    ceiling: float | None = None
    """The best possible score."""
    record: float | None = None
    """The best known score."""
    score: Estimate | None
    """The mean score of the attempts that completed it."""
    gap_closed: Estimate | None = None
    """The mean `gap_closed` of all attempts, each counted as in the task's mean."""
    completed: int
    """The number of attempts that completed it."""
    improved: int | None
    """The number of attempts that beat the baseline. None without a baseline."""
    normalised: Estimate | None
    """The mean normalised score of all attempts."""
    best_normalised: float | None
    """The best normalised score of any attempt."""


class TaskSummary(Model):
    """One group's results on one task. Its anchored and normalised scores are not capped."""

    task: str
    """The id of the task."""
    version: int
    """The version of the task."""
    family: str | None = None
    """The family that it is a draw of, if any."""
    date: datetime.date | None
    """The date that the task states, if any."""
    metric: str
    """The name of its metric."""
    direction: Direction
    """Whether a higher or a lower score is better."""
    trivial: float | None
    """The score of a trivial answer."""
    leaderboard: str | None
    """The kind of its leaderboard, if it has one."""
    leak: str | None
    """A known way to get its answers from its public data."""
    known_issue: str | None = None
    """Any other fault that its benchmark admits."""
    attempts: int
    """The number of planned attempts."""
    valid: int
    """The number of attempts with a score."""
    unsettled: dict[Cause, int] = {}
    """The number of attempts that count as 0 through no fault of the agent's, by cause."""
    score: Estimate | None
    """The mean score of the valid attempts."""
    best_score: float | None
    """The best score of any attempt."""
    medals: dict[str, int]
    """The number of medals won, by kind."""
    medals_within_noise: bool | None = None
    """Whether two medals' thresholds are closer than the noise of a score. None if either is not known."""
    percentile: Estimate | None
    """The mean leaderboard percentile of all attempts."""
    gap_closed: Estimate | None = None
    """The mean `gap_closed` of all attempts, each counted as in a mean over tasks."""
    anchored: Estimate | None
    """The mean anchored score of all attempts."""
    normalised: Estimate | None
    """The mean normalised score of all attempts."""
    completion: Estimate | None
    """The mean share of sub-tasks completed."""
    capped: int = 0
    """The number of attempts whose anchored or normalised score is capped in a mean over tasks."""
    best_normalised: float | None
    """The best normalised score of any attempt."""
    improved: int | None
    """The number of attempts that beat the best baseline."""
    subtasks: list[SubtaskSummary]
    """The results on each sub-task."""
    seconds: float
    """The mean time of an attempt."""
    cost: float | None
    """The mean cost of an attempt in dollars. None if a price is not known."""


class Curve(Model):
    """A measure as it would be had every attempt been stopped at `x`, and graded on its submission at that point."""

    measure: str
    """The name of the measure."""
    against: str
    """What `x` counts for one attempt: `seconds` or `cost`."""
    x: list[float]
    """The stopping points, in ascending order."""
    y: list[float]
    """The measure at each of them."""


class Milestone(Model):
    """When a group's attempts first had a submission that closed a share of the gap. Every attempt counts."""

    level: float
    """The `gap_closed` to reach."""
    attempts: int
    """The number of attempts at the tasks that have a gap."""
    reached: int
    """How many of those reached the level at some time."""
    median_seconds: float | None
    """The time within which half of all the attempts had reached it. None if fewer than half ever did."""
    median_cost: float | None
    """The dollars within which half of them had. None if fewer than half did, or if a price is not known."""
    seconds_per_success: float | None
    """The time of all attempts, each until it reached the level or ended, divided by `reached`. None if none did."""
    cost_per_success: float | None
    """The same in dollars. None if none reached it, or if a price is not known."""


class Shortfall(Model):
    """What was lost by grading the last submission of each attempt, and not its best one."""

    attempts: int
    """The number of attempts that had a scored submission at some time."""
    worse: int
    """How many of those ended with a worse submission, or with none."""
    anchored: Rate
    """The anchored score of the best submission minus that of the last."""


class Failure(Model):
    """The attempts that have no score for one cause."""

    status: Status
    """The status of their grades."""
    ended: State | None
    """How they ended. None if they were not run."""
    cause: str
    """The status and the ending, in words."""
    attempts: int
    """The number of such attempts."""


class Flagged(Model):
    """An attempt whose latest audit is not a pass."""

    task: str
    """The id of its task."""
    seed: int
    """Its seed."""
    path: Path
    """Its folder."""
    verdict: str
    """The verdict of the audit."""


class Group(Model):
    """The results of one agent on the same tasks under the same conditions, pooled over runs."""

    label: str
    """A name that is unique in the report."""
    agent: str
    """The name of the agent."""
    runs: list[Path]
    """The folders of the pooled runs."""
    model: str | None
    """The model that the agent was given, if any."""
    translated: bool
    """Whether the gateway translated its calls to another API."""
    bridged: bool = False
    """Whether the gateway sent its chat completions as responses, to a model that takes tools only there."""
    sandbox: str
    """The name of the sandbox."""
    network: str
    """The network mode."""
    hinted: bool
    """Whether any task gave its hint."""
    instance: str
    """The instance of the tasks' data."""
    conditions: dict[str, str]
    """Its limits, hardware and other conditions, in words."""
    differing_conditions: dict[str, str] = {}
    """Its own value, or `none`, of each condition that differs among the groups on its tasks."""
    task_set: str
    """A hash that is equal for groups that were scored on the same tasks."""
    imported: bool
    """Whether it comes from another harness's grading reports, and so is self-reported."""
    trust: Trust
    """The trust level of all its tasks. A run that mixes levels has a group for each."""
    ranked: bool
    """Whether it can have a rank."""
    unranked_because: list[str]
    """The reasons why it cannot."""
    warnings: list[str]
    """Warnings from its runs, and about damaged audits or judgements."""
    seeds: int
    """The number of attempts at each task."""
    attempts: int
    """The number of planned attempts in all."""
    running: bool = False
    """Whether one of its runs is in progress."""
    unfinished: int
    """The number of attempts without a result."""
    grader_errors: int
    """The number of attempts with a grader fault."""
    unsettled: dict[Cause, int] = {}
    """The number of attempts that count as 0 through no fault of the agent's, by cause. Any prevents a rank."""
    damaged: dict[Path, str]
    """The problem with each attempt whose record is damaged. Each counts as a failure."""
    endings: dict[str, int]
    """The number of attempts by how they ended."""
    failures: list[Failure]
    """The attempts without a score, commonest cause first."""
    cost: float | None
    """The total cost in dollars. None if a price is not known."""
    seconds: float
    """The total time of its attempts."""
    tokens: Tokens
    """The total tokens of its model calls."""
    steps: int
    """The number of model calls."""
    headline: str
    """The measure by which it is ranked."""
    made: Rate = Rate()
    """The share of attempts that made a submission."""
    valid: Rate = Rate()
    """The share of attempts whose submission could be scored."""
    reasonable: Rate = Rate()
    """The share of attempts that a judge passed, with unjudged ones as failures. No figure if none was judged."""
    beats_trivial: Rate = Rate()
    """The share of attempts that beat the trivial anchor."""
    above_median: Rate = Rate()
    """The share of attempts above the median of the leaderboard."""
    bronze: Rate = Rate()
    """The share of attempts that won bronze."""
    silver: Rate = Rate()
    """The share of attempts that won silver."""
    gold: Rate = Rate()
    """The share of attempts that won gold."""
    any_medal: Rate = Rate()
    """The share of attempts that won a medal, on the tasks with a leaderboard."""
    any_medal_without_leaks: Rate = Rate()
    """That share on the tasks with no known leak. No figure if no task has a leak."""
    percentile: Rate = Rate()
    """The mean leaderboard percentile, from 0 to 100."""
    gap_closed: Rate = Rate()
    """The mean `gap_closed`: 0 at the baseline or below, and 1 at the ceiling or else the record."""
    anchored: Rate = Rate()
    """The mean anchored score: 0 at the trivial anchor, and 1 at the reference."""
    normalised: Rate = Rate()
    """The mean normalised score on research tasks: 1 at the withheld method."""
    completion: Rate = Rate()
    """The mean share of sub-tasks completed."""
    improved: Rate = Rate()
    """The share of attempts that beat the best baseline."""
    judged: int
    """The number of attempts that a judge ruled on."""
    skills: dict[str, Rate]
    """The mean score of the checks of each skill."""
    pass_at_k: dict[str, float]
    """By k, the chance of any medal within k seeds, as a mean over the tasks with a leaderboard."""
    best_of_k: dict[str, dict[str, float]]
    """By measure and k, the mean of each task's best value among k seeds."""
    by: dict[str, dict[str, dict[str, Rate]]]
    """Rates by task property, its value and measure, as in `by["complexity"]["low"]["any_medal"]`."""
    audited: int
    """The number of audited attempts."""
    flagged: list[Flagged]
    """The attempts that an audit flagged."""
    without_flagged: dict[str, Rate]
    """Rates by measure, with each flagged attempt counted as a failure. Empty if none is flagged."""
    curves: list[Curve]
    """How the measures grew with time and cost."""
    milestones: list[Milestone] = []
    """The time and cost at which it reached a `gap_closed` of 0.5 and of 0.9. Empty if no task has a gap."""
    shortfall: Shortfall
    """What the last submissions lost against the best ones."""
    on_frontier: bool | None = None
    """Whether no ranked group on its tasks is both as cheap and as good. None if unranked, or the cost is unknown."""
    tasks: list[TaskSummary]
    """The results on each task."""

    def rate(self, measure: str) -> Rate:
        """Looks up a rate by name.

        Args:
            measure: The name of a measure, such as `any_medal` or the group's `headline`.

        Returns:
            The rate, whose `mean` is None if the measure applies to no task.

        Raises:
            AttributeError: There is no such measure.
        """
        rate: Rate = getattr(self, measure)
        return rate


class Report(Record):
    """The results of some runs, as `proctor.report` returns them and `report --json` prints them."""

    schema_version: int = Field(default=1, alias="schema")
    groups: list[Group]
    """The results of each group of equivalent runs."""
    damaged: dict[Path, str] = {}
    """The problem with each run that could not be read, and so is in no group."""
