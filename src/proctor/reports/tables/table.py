"""The table model: columns, rows, and the sections and titles of exported tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from proctor.reports.figures import Group, TaskSummary
from proctor.reports.tables.cells import NOTHING, Cell, Cost, Count, Mean, Text, Value, shortened
from proctor.reports.tables.peers import name_of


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
Cells = Mapping[Column, Cell]


@dataclass(frozen=True)
class Row:
    group: Group
    cells: Cells
    task: TaskSummary | None = None
    """The task that the row is about, if it is about one."""


@dataclass(frozen=True)
class TextTable:
    """A section as text for a file. Each string is one printable line, which the format must still escape."""

    headings: list[str]
    numeric: list[bool]
    """Whether a column is right-aligned."""
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    """The rows of groups that were scored on the same tasks, with the same trust. No others can be compared."""

    caption: str
    rows: Sequence[Row]
    notes: Sequence[str]

    def worded(self) -> TextTable:
        """Drops empty columns, and adds `(n=...)` to a rate that covers fewer tasks than its row."""
        headings, numeric, columns = [], [], []
        for column in dict.fromkeys(column for row in self.rows for column in row.cells if column.heading):
            cells = [row.cells.get(column, Text(None)) for row in self.rows]
            words = [name_of(row.group) for row in self.rows] if column == GROUP else list(map(str, cells))
            if column != GROUP and all(str(cell) == NOTHING or cell == Cost(None) for cell in cells):
                continue
            heading = shortened(column.heading)
            counts = {at: cell.tasks for at, cell in enumerate(cells) if isinstance(cell, Mean) and cell.tasks}
            unstated = [at for at, count in counts.items() if self.rows[at].cells.get(TASKS) != Count(count)]
            if unstated and len(set(counts.values())) == 1:
                heading += f" (n={counts[unstated[0]]})"
            else:
                for at in unstated:
                    words[at] += f" (n={counts[at]})"
            headings.append(heading)
            numeric.append(any(cell.is_numeric for cell in cells))
            columns.append(words)
        return TextTable(headings, numeric, [list(row) for row in zip(*columns, strict=True)])


@dataclass(frozen=True)
class Table:
    title: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Recipe:
    """The definition of an exported table."""

    title: str
    rows: Callable[[Group, Sequence[Group]], Iterable[Row]]
    """Builds the rows of one group, given all groups on its tasks."""
    fields: str
    """The columns of its data frame, after those that name the group."""
    note: str = ""
    group_by: Sequence[str] = ()
    """Rows with equal values in these fields are kept together."""
    has_medals: bool = False
    """Whether it counts medals in columns that are not named after a measure, and so needs the notes on medals."""
