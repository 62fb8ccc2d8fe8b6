"""The table model: cells, columns and rows. `str(cell)` is the wording of a figure in every output."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from proctor.core.text import ARROWS, YES_NO, one_line
from proctor.core.units import format_duration
from proctor.reports.figures import Group, Rate, TaskSummary
from proctor.reports.statistics import Estimate

Unit = Literal["share", "percentile", "ratio", "score", "dollars", "seconds"]
Value = str | int | float | bool | None

NOTHING = "-"
NOISY = "‡"
"""Marks a figure that counts medals within the noise."""
RATIOS = ("gap_closed", "anchored", "normalised")
_UNITS: dict[str, Unit] = {"percentile": "percentile", **dict.fromkeys(RATIOS, "ratio")}
_DECIMALS = {"share": 1, "percentile": 1, "ratio": 3}
_LONGEST = 100


def unit_of(measure: str) -> Unit:
    return _UNITS.get(measure, "share")


def shortened(text: str, width: int = _LONGEST) -> str:
    """Returns one printable line, without its middle if it is too long, since labels differ at their ends."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: (width - 1) // 2].rstrip()}…{line[-(width // 2) :].lstrip()}"


def in_words(value: float | None, unit: Unit) -> str:
    if value is None:
        return NOTHING
    if unit == "dollars":
        return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"
    if unit == "seconds":
        return format_duration(value)
    return _digits(value, unit, 5) + "%" * (unit == "share")


def _digits(value: float, unit: Unit, significant: int) -> str:
    if unit not in _DECIMALS or abs(value) >= 1e6:
        return f"{value:z.{significant}g}"
    return f"{value * (100 if unit == 'share' else 1):z.{_DECIMALS[unit]}f}"


@dataclass(frozen=True)
class TableCell:
    """One value of a table. Its text is a single printable line, which each renderer must still escape."""

    is_numeric: ClassVar[bool] = True

    def fields(self) -> dict[str, Value]:
        """Returns the unrounded values for a data frame, by the suffix of their column names."""
        return {"": vars(self)["value"]}


@dataclass(frozen=True)
class Text(TableCell):
    """A name or label, shortened if it is long."""

    value: str | None
    is_numeric = False

    def __str__(self) -> str:
        return shortened(self.value or "") or NOTHING


class Note(Text):
    """A remark, which is never shortened and is blank if there is none."""

    def __str__(self) -> str:
        return one_line(self.value or "")


class Figure(Note):
    """A number that is already in words."""

    is_numeric = True


@dataclass(frozen=True)
class MetricCell(Text):
    direction: str

    def __str__(self) -> str:
        return f"{shortened(self.value or '', 60)} {ARROWS[self.direction]}"


@dataclass(frozen=True)
class Flag(TableCell):
    value: bool | None
    is_numeric = False

    def __str__(self) -> str:
        return YES_NO[self.value]


@dataclass(frozen=True)
class Count(TableCell):
    value: int | None
    of: int | None = None

    def __str__(self) -> str:
        if self.value is None:
            return NOTHING
        return f"{self.value:,}" if self.of is None else f"{self.value:,}/{self.of:,}"


@dataclass(frozen=True)
class Number(TableCell):
    value: float | None
    unit: Unit = "score"

    def __str__(self) -> str:
        return in_words(self.value, self.unit)


@dataclass(frozen=True)
class Cost(TableCell):
    """Dollars, or None if a price is unknown. A star marks a group on the cost frontier."""

    value: float | None
    on_frontier: bool = False

    def __str__(self) -> str:
        return "unknown" if self.value is None else "* " * self.on_frontier + in_words(self.value, "dollars")


@dataclass(frozen=True)
class Mean(TableCell):
    """A mean with its standard error, if there is one. A mean over `tasks` also carries its 95% interval."""

    mean: float | None
    sem: float | None = None
    unit: Unit = "score"
    low: float | None = None
    high: float | None = None
    tasks: int | None = None
    within_noise: int = 0

    @classmethod
    def of(cls, figure: Rate | Estimate | None, unit: Unit = "score") -> "Mean":
        if figure is None or figure.mean is None:
            return cls(None, unit=unit)
        if isinstance(figure, Rate):
            return cls(figure.mean, figure.sem, unit, figure.low, figure.high, figure.tasks, figure.within_noise)
        return cls(figure.mean, figure.sem, unit)

    @property
    def error(self) -> str:
        return "" if self.sem is None else f" ± {_digits(self.sem, self.unit, 2)}"

    def __str__(self) -> str:
        return in_words(self.mean, self.unit) + self.error + f" {NOISY}" * bool(self.within_noise)

    def fields(self) -> dict[str, Value]:
        return {name: getattr(self, name) for name in ("mean", "sem", "low", "high", "tasks", "within_noise")}

    @property
    def interval(self) -> "IntervalCell":
        return IntervalCell(self.low, self.high, self.unit)


@dataclass(frozen=True)
class ScoreCell(Mean):
    """A graded score with its standard deviation, if it has one. Without a score, the status stands in its place."""

    status: str = NOTHING

    def __str__(self) -> str:
        return self.status if self.mean is None else super().__str__()


@dataclass(frozen=True)
class IntervalCell(TableCell):
    low: float | None
    high: float | None
    unit: Unit

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return NOTHING
        return f"{in_words(self.low, self.unit)} to {in_words(self.high, self.unit)}"

    def fields(self) -> dict[str, Value]:
        return {}  # the mean beside it has the bounds


def mean_of(measure: str, rate: Rate | None) -> Mean:
    return Mean.of(rate, unit_of(measure))


@dataclass(frozen=True)
class Column:
    field: str
    """The name of the column in a data frame."""
    heading: str
    """The title that people see. Empty if only data frames have the column."""
    stands_for: tuple[tuple[str, Value], ...] = ()
    """If given, each cell becomes a row of the data frame with these values, such as `measure` = `gold`."""


GROUP, TASKS = Column("group", "Agent"), Column("tasks", "Tasks")
CONDITION = "condition_"
"""The prefix of the field of a condition's column."""
Cells = Mapping[Column, TableCell]


@dataclass(frozen=True)
class Row:
    group: Group
    cells: Cells
    task: TaskSummary | None = None
    """The task that the row is about, if it is about one."""


class PlainRow:
    """A row that only people see, and so has headings for its columns. A cell that is None leaves its column out."""

    task = None

    def __init__(self, cells: Mapping[str, TableCell | None]) -> None:
        self.cells = {Column(heading, heading): cell for heading, cell in cells.items() if cell is not None}
