"""The keys of task.toml."""

import datetime
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from proctor.core.errors import did_you_mean
from proctor.core.schemas import Settings
from proctor.metrics.metric import Direction, Metric
from proctor.metrics.registry import METRICS
from proctor.sandbox.limits import Limits
from proctor.tasks.anchors import Anchors
from proctor.tasks.changes import Change, Obfuscate
from proctor.tasks.checks import CALLING, Check
from proctor.tasks.gaps import GapScale
from proctor.tasks.kinds import TASK_KINDS
from proctor.tasks.names import TaskId
from proctor.tasks.programs import ProgramConfig, SubtaskConfig, Withheld
from proctor.tasks.sources import TASK_SOURCES
from proctor.tasks.upstream import Upstream

SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN = "unique_id", "ds", "y"
"""The columns of a forecasting table."""
CHECKS_METRIC = "checks"
"""The metric of a program that has no grade.py: the weighted mean of its checks."""

SLASH_MISTAKE = "id: use letters, digits, dots, dashes and underscores; only upstream tasks have a slash"

Columns = Annotated[list[Annotated[str, StringConstraints(min_length=1)]], Field(min_length=1)]
LeaderboardKind = Literal["competition", "published"]


class Submission(Settings):
    kind: str
    """What the agent hands in: `table`, `program`, or a kind that an installed package adds."""
    id: Columns = []
    """The columns that identify a row of a table."""
    targets: Columns = []
    """The columns of a table that hold the predictions."""
    labels: list[str] | None = Field(default=None, min_length=2)
    """Every allowed label, in rising order if they have one."""

    @field_validator("kind")
    @classmethod
    def _is_registered(cls, kind: str) -> str:
        if not TASK_KINDS.find(kind):
            raise ValueError("write 'table' or 'program', or install the package that adds this kind")
        return kind

    @field_validator("labels", mode="before")
    @classmethod
    def _as_text(cls, labels: object) -> object:
        if not isinstance(labels, list):
            return labels
        return [str(label) if isinstance(label, int | float) else label for label in labels]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.kind == "program" and (self.columns or self.labels):
            raise ValueError("a program has no id, targets or labels; remove them")
        for what, names in (("id and targets", self.columns), ("labels", self.labels or [])):
            if len(set(names)) < len(names):
                raise ValueError(f"a name appears twice in {what}")
        if any(name == "*" or (name[0], name[-1]) == ("^", "$") for name in self.columns):
            raise ValueError("a column's name reads as a pattern (* or ^...$); rename the column")
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.id, *self.targets]


class Score(Settings):
    metric: str
    """The name of a registered metric, or of one that grade.py computes."""
    direction: Direction | None = None
    """Whether a `higher` or a `lower` score is better. Only a metric of your own needs it."""
    answers: Columns | None = None
    """The columns of answers.csv, where they are not the targets."""
    season: int = Field(default=1, ge=1)
    """The number of steps in a season, for the naive forecast by which `mase` scales errors."""
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] | None = None
    """For `pinball`, the quantile that each target column predicts."""
    unit: str | None = None
    """The column of answers.csv whose values group rows that are not independent, for the noise of a score."""
    exact: bool = False
    """Whether the answers follow exactly from the data, so that a perfect score is no sign of a leak."""
    scale: GapScale = "linear"
    """The scale of `gap_closed`: `linear`, or `log`, on which each halving of an error counts the same."""


class LeaderboardConfig(Settings):
    kind: LeaderboardKind = "published"
    """Whether its entries are from a `competition` or are `published` results."""
    credit: str = ""
    """Whose entries they are."""


class Split(Settings):
    """How the test rows were chosen. `task check` tests the data against it, and a fresh instance repeats it."""

    kind: Literal["random", "stratified", "grouped", "time"]
    """How the test rows were chosen: `random`, `stratified`, `grouped` or `time`."""
    column: str | None = None
    """The column of train.csv and test.csv that holds the groups or the times."""

    @model_validator(mode="after")
    def _names_its_column(self) -> Self:
        if (self.kind in ("grouped", "time")) != bool(self.column):
            raise ValueError("a grouped or a time split names its column, and no other does")
        return self


class Source(Settings):
    """A data set in a wheel, at a URL or at a path. A task that holds its own data gives only the credit."""

    name: str
    """The name of the data set."""
    wheel: str | None = Field(default=None, pattern=r"^\w[\w.]*-[\w.!+]+(-[\w.]+){3,4}\.whl$")
    """The file name of a wheel in the package index that holds it."""
    url: str | None = Field(default=None, pattern=r"^https?://")
    """The address to download it from, which the agent may never reach."""
    path: str | None = None
    """Its file on this machine, as an absolute path or one from the task's folder."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    """The hash of the wheel, the download or the file."""
    files: list[str] = []
    """Members to take from the wheel or zip archive."""
    credit: str = ""
    """Who made the data set."""
    licence: str = ""
    """The licence of the data set."""

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        places = [place for place in (self.wheel, self.url, self.path) if place]
        if len(places) > 1:
            raise ValueError("give only one of wheel, url and path")
        if places and not self.sha256:
            raise ValueError("add the sha256 of the file, which `sha256sum FILE` prints")
        if self.wheel and not self.files:
            raise ValueError("list the files to take from the wheel")
        if any(name in ("", "..") for name in self.raw_names):
            raise ValueError("the path, the URL and each of the files must end in a file's name")
        return self

    @property
    def place(self) -> str | None:
        return self.wheel or self.url or self.path

    @property
    def raw_names(self) -> list[str]:
        """The names of its files in the folder that prepare.py is given."""
        if not self.place:
            return []
        whole = self.url.partition("?")[0] if self.url else self.place
        return [PurePosixPath(file).name for file in self.files or [whole]]


class Preparation(Settings):
    network: bool = False
    """Whether prepare.py may use the network."""
    limits: Limits = Field(default_factory=Limits)
    """The limits under which prepare.py runs."""

    @model_validator(mode="after")
    def _has_every_core(self) -> Self:
        if self.limits.cores:
            raise ValueError("preparing has all the cores; remove limits.cores")
        return self


class TaskConfig(Settings):
    schema_version: Literal[1] = Field(alias="schema")
    """The version of this file's format, which is 1."""
    id: TaskId
    """The task's name. In a catalogue it is also the name of its folder."""
    version: int = Field(ge=1)
    """A number to raise whenever a change makes scores incomparable."""
    title: str
    """One line that names the task for the agent and in reports."""
    date: datetime.date | None = None
    """When its test answers became public, at the latest."""
    parent: str | None = None
    """The task that this one is a variant of, as an id or a path from this folder. It inherits that one's keys."""
    changes: list[Change] = []
    """What a variant does to its parent's data, in order."""
    family: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._/-]{0,99}$")
    """A name that related tasks share, such as the draws of one generator. Statistics count them as one."""
    problem_type: str | None = None
    """Free words for the kind of problem, such as `classification`."""
    modality: str | None = None
    """The form of the data, which guides `automl`: `table`, `text`, `image` or `series`."""
    domain: str | None = None
    """Free words for the field that the data is from."""
    skills: list[str] = []
    """Free words for the skills that the task needs."""
    complexity: Literal["low", "medium", "high"] | None = None
    """How hard the task is: `low`, `medium` or `high`."""
    environment: str = "standard"
    """The set of packages that the agent and the task's own code run with."""
    submission: Submission
    """What the agent hands in."""
    score: Score
    """How a submission is scored."""
    split: Split | None = None
    """How the test rows were chosen."""
    honest_columns: list[str] = []
    """Features that predict the target almost perfectly, and fairly. The check lets them pass."""
    honest_files: list[str] = []
    """Files that the check lets pass, as paths, folders or patterns in the public data or under `starter/`."""
    program: ProgramConfig = Field(default_factory=ProgramConfig)
    """How a submitted program is imported, and the limits that it runs under."""
    subtasks: list[SubtaskConfig] = Field(default=[], max_length=1000)
    """The parts on which a program is scored, of which one is primary."""
    withheld: Withheld | None = None
    """The method that the reference solution implements, which the agent is not told."""
    checks: list[Check] = []
    """The checks of the submitted code, which give a score for each skill."""
    leaderboard: LeaderboardConfig | None = None
    """What the entries of leaderboard.csv are."""
    anchors: Anchors | None = None
    """The ceiling and the record. Any other score here takes the place of anchors.json; give it with every digit."""
    limits: Limits | None = None
    """The limits of an attempt."""
    prepare: Preparation | None = None
    """How prepare.py is run."""
    sources: list[Source] = []
    """The data sets that the task is made from."""
    blocked_urls: list[str] = []
    """Addresses, or patterns, that no network mode or research tool may reach."""
    upstream: Upstream | None = None
    """Where another benchmark's task is from. `proctor upstream add` writes it."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "/" in self.id and not self.upstream and not TASK_SOURCES.find(self.id.partition("/")[0]):
            raise ValueError(SLASH_MISTAKE)
        if self.submission.kind == "table" and not (self.upstream or (self.submission.id and self.submission.targets)):
            raise ValueError('submission: a table needs its columns, as in id = ["id"] and targets = ["y"]')
        names = [name for source in self.sources for name in source.raw_names]
        if len(set(names)) < len(names):
            raise ValueError("sources: two files have the same name")
        if self.changes and not self.parent:
            raise ValueError("changes: only a variant has them; name its parent")
        if self.changes and self.submission.kind == "program":
            raise ValueError("changes: they apply to tables, and this task takes a program")
        if any(isinstance(change, Obfuscate) for change in self.changes[:-1]):
            raise ValueError("changes: obfuscate must be the last, since the others name columns")
        calls = [check.kind for check in self.checks if check.kind in CALLING]
        if self.submission.kind != "program" and (self.subtasks or "program" in self.model_fields_set or calls):
            raise ValueError(
                '[program], [[subtasks]] and interface or behaviour checks need submission.kind = "program"'
            )
        if len({subtask.id.lower() for subtask in self.subtasks}) < len(self.subtasks):
            raise ValueError("subtasks: two have the same id")
        primary = [subtask for subtask in self.subtasks if subtask.primary]
        if self.subtasks and len(primary) != 1:
            raise ValueError("subtasks: give exactly one of them primary = true")
        if primary and (primary[0].metric or primary[0].direction):
            raise ValueError("subtasks: the primary one has the metric and direction of [score]; remove its own")
        if any(each.metric and not each.direction and not METRICS.find(each.metric) for each in self.subtasks):
            raise ValueError('subtasks: a metric of your own needs direction = "higher" or "lower"')
        return self

    @model_validator(mode="after")
    def _targets_fit(self) -> Self:
        stated = self.anchors or Anchors()
        targets = [("anchors", self.score.scale, stated.ceiling, stated.record)]
        targets += [
            (f"subtasks: '{each.id}'", self.scale_of(each), each.ceiling, each.record) for each in self.subtasks
        ]
        for place, scale, *scores in targets:
            if scale == "log" and any(score is not None and score <= 0 for score in scores):
                raise ValueError(
                    f"{place}: on the log scale, a ceiling or a record must be above 0. "
                    "For an error whose floor is 0, give a record and no ceiling"
                )
        for primary in (each for each in self.subtasks if each.primary):
            if self.scale_of(primary) != self.score.scale:
                raise ValueError("subtasks: the primary one has the scale of [score]; move its own there")
            if any(None not in (getattr(stated, name), getattr(primary, name)) for name in ("ceiling", "record")):
                raise ValueError("anchors: the primary sub-task states its own ceiling or record; remove one of them")
        return self

    def scale_of(self, subtask: SubtaskConfig) -> GapScale:
        return subtask.scale or ("linear" if subtask.metric else self.score.scale)

    @property
    def registered_metric(self) -> Metric | None:
        """The built-in or installed metric that `score.metric` names, if there is one."""
        return METRICS.find(self.score.metric)

    @property
    def answer_columns(self) -> list[str]:
        return self.score.answers or self.submission.targets

    @property
    def is_forecasting(self) -> bool:
        """Whether each series of train.csv is to be continued."""
        is_series = set(self.submission.id) == {SERIES_COLUMN, TIME_COLUMN}
        return is_series and "forecast" in (self.problem_type or "forecast")


def built_in_metric_mistake(config: TaskConfig) -> str | None:
    """Returns why the registered metric that task.toml names cannot score this task, or None."""
    score, submission = config.score, config.submission
    metric = config.registered_metric
    if not metric:
        return (
            f"score.metric: '{score.metric}' is unknown.{did_you_mean(score.metric, METRICS.names())} "
            f"Choose from {', '.join(METRICS.names())}; or add a grade.py and a score.direction, "
            "or install the package that adds it"
        )
    targets, answers = len(submission.targets), len(config.answer_columns)
    if score.direction not in (None, metric.direction):
        return f"score.direction: for {score.metric}, {metric.direction} is better; remove the key"
    if metric.one_target and targets > 1:
        return f"submission.targets: {score.metric} takes one column"
    if metric.scaled_by_season and SERIES_COLUMN not in submission.id:
        return f"submission.id: {score.metric} needs the columns {SERIES_COLUMN} and {TIME_COLUMN}"
    if submission.labels and metric.truth not in ("label", "ordinal"):
        return f"submission.labels: {score.metric} scores numbers, not labels; remove the key"
    if score.quantiles and not metric.takes_quantiles:
        return "score.quantiles: only pinball takes them; remove the key"
    if metric.takes_quantiles and len(score.quantiles or [0.5]) != targets:
        return "score.quantiles: give one for each target column"
    if metric.is_survival:
        return None if answers == 2 else 'score.answers: name the time and event columns, as in ["time", "event"]'
    if answers != targets and not (answers == 1 and (metric.takes_quantiles or metric.has_column_per_class)):
        return "score.answers: name one column for each target"
    return None
