"""The keys of task.toml that only a program task has."""

from typing import Annotated

from pydantic import Field, JsonValue

from proctor.core.schemas import Bytes, Seconds, Settings
from proctor.metrics.metric import Direction
from proctor.sandbox.limits import WALL_FACTOR, Limits
from proctor.tasks.anchors import StatedScore
from proctor.tasks.gaps import GapScale
from proctor.tasks.names import MemberName, ModuleName, Name

LEAST_WALL_TIME = 5.0
"""However small a program's limit, the grader waits this many seconds for it. The kit's stopwatch.py enforces that."""


class ProgramConfig(Settings):
    module: ModuleName = "method"
    """The module that is imported from the submitted folder."""
    defines: list[MemberName] = []
    """The names that the module must define for the program to be valid."""
    seeds: int = Field(default=1, ge=1, le=100)
    """The number of seeds over which each sub-task's score is averaged."""
    call_time: Seconds = 60.0
    """The processor time that one call may take."""
    time: Seconds = 300.0
    """The processor time that one sub-task may take, over all its seeds."""
    memory: Bytes = Field(default=4 * 2**30, ge=2**27)
    """The memory that the program may use."""
    log: Bytes = Field(default=8 * 2**20, ge=2**10)
    """How much the program may print."""
    reply_size: Bytes = Field(default=256 * 2**20, ge=2**10)
    """How much one call may return."""
    development: bool = False
    """Whether the agent gets grade.py, and a grade.sh that runs it on public/dev."""
    snapshots: int | None = Field(default=None, ge=0, le=12, exclude_if=lambda count: count is None)
    """How often it is copied during an attempt, for curves; by default 8 with a ceiling or a record, else at most 3."""

    @property
    def grader_limits(self) -> Limits:
        """The grader's limits, far above the program's so that a slow program is never taken for a grader fault."""
        return Limits(time=WALL_FACTOR * self.time + 1800, memory=8 * 2**30 + 2 * self.reply_size)

    @property
    def limits(self) -> Limits:
        """The limits of each of the program's sandboxes. The grader enforces time, so that limit is a backstop."""
        return Limits(time=self.grader_limits.time, memory=self.memory, log=self.log, disk=2**30, processes=256)


class SubtaskConfig(Settings):
    id: Name
    """The sub-task's name."""
    title: str = ""
    """One line that describes it to the agent."""
    primary: bool = False
    """Whether it gives the task's score."""
    metric: str | None = None
    """Its metric; by default that of [score]."""
    direction: Direction | None = None
    """Whether a `higher` or a `lower` score is better; by default as for its metric."""
    scale: GapScale | None = None
    """The scale of its `gap_closed`; by default that of [score], or `linear` if it has a metric of its own."""
    ceiling: StatedScore = None
    """The best possible score on it, proved or by construction."""
    record: StatedScore = None
    """The best known score on it."""
    settings: dict[str, JsonValue] = {}
    """Values that grade.py gets for this sub-task."""


class Subtask(SubtaskConfig):
    """A sub-task with its metric, direction and scale filled in. A dump, which may enter a sandbox, has no anchors."""

    metric: str
    direction: Direction
    scale: GapScale = Field(default="linear", exclude=True)
    ceiling: float | None = Field(default=None, exclude=True)
    record: float | None = Field(default=None, exclude=True)


class Withheld(Settings):
    """The method that the reference implements. None of this enters a sandbox."""

    name: str
    """The name of the method."""
    paper: str = ""
    """The paper that describes it."""
    terms: list[Annotated[str, Field(min_length=2)]] = []
    """Words that would give the method away."""
