"""One part of a run, for one job of a scheduler's array."""

import re
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from proctor.core.errors import ProctorError
from proctor.core.schemas import Model
from proctor.core.text import counted, quoted
from proctor.tasks.names import TaskId


class Shard(Model):
    """Which part of a run this is. The run's attempts are dealt to the shards in turn, seed by seed."""

    number: int = Field(ge=1)
    count: int = Field(ge=1)
    tasks: list[TaskId] = Field(min_length=1)
    """The tasks of the whole run. A shard's plan has only those at which it makes an attempt."""

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if self.number > self.count:
            raise ValueError(f"there is no shard {self}")
        return self

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def places(self, seeds: int) -> list[tuple[str, int]]:
        """Returns the task id and the seed's index for each of this shard's attempts."""
        turns = range(self.number - 1, seeds * len(self.tasks), self.count)
        return [(self.tasks[turn % len(self.tasks)], turn // len(self.tasks)) for turn in turns]


def choose_shard(asked: str | None, tasks: Sequence[str], seeds: int) -> Shard | None:
    """Parses `--shard I/N`. Shard 0 means the last, so that a job array may count from 0 or from 1."""
    if asked is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", str(asked))
    number, count = map(int, match.groups()) if match else (0, 0)
    if not count or number > count:
        raise ProctorError(f"--shard {quoted(asked)} is not a shard. Write I/N, such as 3/8 for the third of eight.")
    if count > seeds * len(tasks):
        raise ProctorError(
            f"This run has {counted(seeds * len(tasks), 'attempt')}, too few for {count:,} shards. Use fewer shards."
        )
    return Shard(number=number or count, count=count, tasks=list(tasks))
