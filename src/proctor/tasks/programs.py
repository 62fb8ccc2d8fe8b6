"""The keys of task.toml that only a program's task has."""

from typing import Annotated

from pydantic import Field, JsonValue

from proctor.core.schemas import Bytes, Model, Seconds, Settings
from proctor.metrics.registry import Direction
from proctor.sandbox.limits import WALL_FACTOR, Limits
from proctor.tasks.names import MemberName, ModuleName, Name

LEAST_WALL_TIME = 5.0
"""However small a program's limit, the grader waits this many seconds for it. The kit's stopwatch.py enforces that."""


class ProgramConfig(Settings):
    module: ModuleName = "method"
    defines: list[MemberName] = []
    """Without these the program is invalid."""
    seeds: int = Field(default=1, ge=1, le=100)
    call_time: Seconds = 60.0
    time: Seconds = 300.0
    """Both count processor time: of one call, and of one sub-task over all its seeds."""
    memory: Bytes = Field(default=4 * 2**30, ge=2**27)
    log: Bytes = Field(default=8 * 2**20, ge=2**10)
    reply_size: Bytes = Field(default=256 * 2**20, ge=2**10)
    development: bool = False
    """Whether the agent gets grade.py, and a grade.sh that runs it on public/dev."""

    @property
    def grader_limits(self) -> Limits:
        """Far past the program's own, so that a slow program is never taken for a broken grader."""
        return Limits(time=WALL_FACTOR * self.time + 1800, memory=8 * 2**30 + 2 * self.reply_size)

    @property
    def limits(self) -> Limits:
        """Of each of the program's sandboxes. The grader keeps its time; this one is only a backstop."""
        return Limits(time=self.grader_limits.time, memory=self.memory, log=self.log, disk=2**30, processes=256)


class SubtaskConfig(Settings):
    id: Name
    title: str = ""
    primary: bool = False
    metric: str | None = None
    direction: Direction | None = None
    """Both are those of [score] by default."""
    settings: dict[str, JsonValue] = {}


class Subtask(Model):
    """With its defaults filled in."""

    id: str
    title: str
    primary: bool
    metric: str
    direction: Direction
    settings: dict[str, JsonValue]


class Withheld(Settings):
    """The method that the reference implements. None of this enters a sandbox."""

    name: str
    paper: str = ""
    terms: list[Annotated[str, Field(min_length=2)]] = []
    """Words that would give it away."""
