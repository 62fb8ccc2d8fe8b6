"""What a table is, and how it reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from proctor.reports.figures import Group
from proctor.reports.tables.cells import NOTHING, Cell, Count, Flag, Mean, Text, Value, shortened
from proctor.reports.tables.peers import name_of


@dataclass(frozen=True)
class Column:
    field: str
    """Its name in a data frame."""
    heading: str
    """Empty for one that only a data frame has."""
    stands_for: tuple[tuple[str, Value], ...] = ()
    """If given, each cell is a row of the data frame, with these values: as in `measure` being `gold`."""


GROUP, TASKS = Column("group", "Agent"), Column("tasks", "Tasks")
CONDITION = "condition_"
"""What the field of a condition's column starts with."""
Cells = Mapping[Column, Cell]


@dataclass(frozen=True)
class Row:
    group: Group
    cells: Cells


@dataclass(frozen=True)
class Worded:
    """A section as people read it. Each string is one printable line, and has yet to be escaped for its format."""

    headings: list[str]
    numeric: list[bool]
    """Whether a column is set flush right."""
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    """The rows of groups that were scored on the same tasks, with the same trust. No others can be compared."""

    task_set: str
    caption: str
    rows: Sequence[Row]
    notes: Sequence[str]

    def worded(self) -> Worded:
        """Leaves out empty columns. A rate over other tasks than its row's says how many, or its heading does."""
        headings, numeric, columns = [], [], []
        for column in dict.fromkeys(column for row in self.rows for column in row.cells if column.heading):
            cells = [row.cells.get(column, Text(None)) for row in self.rows]
            words = [name_of(row.group) for row in self.rows] if column == GROUP else list(map(str, cells))
            if column != GROUP and set(words) == {NOTHING}:
                continue
            heading = shortened(column.heading)
            counts = {at: cell.tasks for at, cell in enumerate(cells) if isinstance(cell, Mean) and cell.tasks}
            unsaid = [at for at, count in counts.items() if self.rows[at].cells.get(TASKS) != Count(count)]
            if unsaid and len(set(counts.values())) == 1:
                heading += f" (n={counts[unsaid[0]]})"
            else:
                for at in unsaid:
                    words[at] += f" (n={counts[at]})"
            headings.append(heading)
            numeric.append(not all(isinstance(cell, Text | Flag) for cell in cells))
            columns.append(words)
        return Worded(headings, numeric, [list(row) for row in zip(*columns, strict=True)])


@dataclass(frozen=True)
class Table:
    title: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Recipe:
    """How a table is made."""

    title: str
    rows: Callable[[Group, Sequence[Group]], Iterable[Cells]]
    """Of one group, given all those on its tasks. Each row starts with its `GROUP`, unless it names a place for it."""
    fields: str
    """The columns of its data frame, after those that name the group."""
    note: str = ""
    gather: Sequence[Column] = ()
    """Rows that agree in these columns stand together."""
    has_medals: bool = False
    """Whether it counts medals under other headings than their measure's, and so must say of what kind."""
