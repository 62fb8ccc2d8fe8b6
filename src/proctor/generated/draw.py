"""What a family's `make` is given, and what it returns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl
from numpy.typing import ArrayLike

from proctor.generated.family import LEVELS
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array
from proctor.tables.errors import TableError

T = TypeVar("T")

Columns = dict[str, Array]
"""A table as a family's grade.py gets it. Ids and other text are arrays of `str`, and numbers are floats."""
Table = Mapping[str, ArrayLike] | pl.DataFrame
"""A table by its columns. NaN, NaT and empty text are written as empty cells, and booleans as 0 and 1."""
File = Table | Array | str | bytes
"""A file's content: a table for `.csv` and `.tsv`, an array for `.npy`, and otherwise text or bytes."""
Predictions = Mapping[str, ArrayLike]
"""For each target column one value, or one for each row of the answers."""

InvalidSubmission = TableError
"""A table family's grade.py raises this, with a sentence for the agent, to refuse a submission."""

_CLEAN_SHARE = 0.15


class Draw:
    """One draw of a family: its level, its only source of randomness, and its traps."""

    def __init__(self, key: bytes, level: str, known_traps: Collection[str]) -> None:
        self.level = level
        self.random = Random(key)
        self.traps: list[str] = []
        """The traps that `trap` has found present."""
        self._known_traps = known_traps
        self._is_clean = self.random.fork("clean").chance(_CLEAN_SHARE)

    def by_level(self, easy: T, medium: T, hard: T) -> T:
        """Returns the argument for this draw's level."""
        return (easy, medium, hard)[LEVELS.index(self.level)]

    def trap(self, name: str, chance: float = 0.5) -> bool:
        """Returns whether this draw has the trap `name` of family.toml. About 15% of draws have none at all."""
        if name not in self._known_traps:
            raise ValueError(f"the trap '{name}' is not listed under [traps] in family.toml")
        is_present = not self._is_clean and self.random.fork(f"trap/{name}").chance(chance)
        if is_present and name not in self.traps:
            self.traps.append(name)
        return is_present


@dataclass(frozen=True, kw_only=True)
class TableDraw:
    """A draw of a family whose agent hands in a table."""

    description: str
    public: Mapping[str, File]
    """The agent's files by name, apart from the sample."""
    answers: Table
    """The ids and the truth. The sample lists its rows in this order, so the order must not depend on the truth."""
    sample: Predictions
    baseline: Predictions | float | None = None
    """What a simple method predicts from the public files, or its score. The trivial score counts if it is better."""
    ceiling: Predictions | float | None = None
    """The best possible predictions, or their score. By default they are the answers' own target columns."""
    private: Mapping[str, File] = field(default_factory=dict)
    """Further files beside the answers, such as the intact `history.csv` of a forecast that `mase` scores."""
    starter: Mapping[str, File] = field(default_factory=dict)
    """Files that are laid over the family's `starter` folder, if it has one."""


@dataclass(frozen=True, kw_only=True)
class SubtaskScores:
    """The anchors of one sub-task."""

    baselines: Mapping[str, float | Sequence[float]]
    """The score of each of `starter/baselines/NAME.py` and `solutions/baseline/`: its mean, or one for each seed."""
    ceiling: float
    parts: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Each baseline's scores on the `parts` of the data that grade.py returns, as means over the seeds."""
    development: Mapping[str, float] = field(default_factory=dict)
    """The scores of the starter's baselines on `public/dev`, which the agent is shown."""


@dataclass(frozen=True, kw_only=True)
class ProgramDraw:
    """A draw of a family whose agent hands in a program."""

    description: str
    public: Mapping[str, File]
    """The agent's files by name. Those under `dev/` are what grade.sh runs on."""
    private: Mapping[str, File]
    """The files that grade.py finds in `trial.data`."""
    subtasks: Mapping[str, SubtaskScores]
    """By the sub-task's id, which is `main` if family.toml lists none."""
    starter: Mapping[str, File] = field(default_factory=dict)
    """Files that are laid over the family's `starter` folder."""
