"""The exported tables of a report, each with the notes that explain it."""

from collections.abc import Sequence
from dataclasses import dataclass

from proctor.core.grouping import grouped
from proctor.reports.figures import Group, Report
from proctor.reports.measures import MEASURES
from proctor.reports.tables import remarks
from proctor.reports.tables.model import (
    CONDITION,
    GROUP,
    NOTHING,
    TASKS,
    Cost,
    Count,
    IntervalCell,
    Mean,
    Row,
    Text,
    shortened,
)
from proctor.reports.tables.peers import name_of, peers_of
from proctor.reports.tables.recipes import RECIPES, Recipe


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


def tables_of(report: Report) -> dict[str, Table]:
    """Returns the tables that have rows, by name."""
    tables = {name: table_of(name, report) for name in RECIPES}
    return {name: table for name, table in tables.items() if table.sections}


def table_of(name: str, report: Report) -> Table:
    recipe = RECIPES[name]
    sections = (_section(recipe, peers) for peers in peers_of(report).values())
    return Table(recipe.title, [section for section in sections if section])


def _section(recipe: Recipe, peers: Sequence[Group]) -> Section | None:
    rows = [_with_agent(row) for group in peers for row in recipe.rows(group, peers)]
    if not rows:
        return None
    shown = list({row.group.label: row.group for row in rows}.values())
    rows = _sorted_by(rows, recipe.group_by)
    notes = [" ".join(filter(None, [recipe.note, *_legend(recipe, rows)])), *remarks.caveats(shown)]
    if not any(column.field.startswith(CONDITION) for column in rows[0].cells):
        notes += remarks.condition_notes(shown)
    return Section(remarks.describe_tasks(peers[0]), rows, [note for note in notes if note])


def _with_agent(row: Row) -> Row:
    return row if GROUP in row.cells else Row(row.group, {GROUP: Text(row.group.label), **row.cells})


def _sorted_by(rows: list[Row], fields: Sequence[str]) -> list[Row]:
    """Brings rows with equal values in `fields` together, in the order in which the values first appear."""
    if not fields:
        return rows
    column = next(each for each in rows[0].cells if each.field == fields[0])
    members = grouped((row.cells[column], row) for row in rows)
    return [row for each in members.values() for row in _sorted_by(each, fields[1:])]


def _legend(recipe: Recipe, rows: Sequence[Row]) -> list[str]:
    """Returns the sentences that explain a table's figures, since it may be pasted into a paper by itself."""
    shown = [(column, cell) for row in rows for column, cell in row.cells.items() if column.heading]
    means = [(column.heading, cell) for column, cell in shown if isinstance(cell, Mean) and cell.mean is not None]
    measures = {name for name, measure in MEASURES.items() if measure.label in dict(means)}
    first, groups = rows[0].group, [row.group for row in rows]
    counts_medals = recipe.has_medals or "any_medal" in measures
    has_medals = counts_medals and any(task.leaderboard for task in first.tasks)
    intervals = [cell for _, cell in shown if isinstance(cell, IntervalCell)]
    rates = [mean for _, mean in means if mean.tasks]
    is_partly_judged = any(0 < group.judged < group.attempts for group in groups)
    sentences = {
        "A rate is over the tasks that it applies to, and an attempt without a score counts as 0.": rates,
        "± is the standard error over seeds.": any(mean.sem is not None for _, mean in means),
        remarks.ONE_SEED: means and any(group.seeds == 1 for group in groups),
        "The interval is over tasks and seeds.": any(each.low is not None for each in intervals),
        remarks.independence_note(first): intervals,
        remarks.MEANINGS["anchored"]: "anchored" in measures,
        remarks.MEANINGS["gap_closed"]: "gap_closed" in measures,
        f"{remarks.CAPPED}.": any(
            mean.tasks and mean.unit == "ratio" and heading != MEASURES["gap_closed"].label for heading, mean in means
        )
        and any(group.anchored.tasks or group.normalised.tasks for group in groups),
        remarks.noise_note(groups): any(mean.within_noise for _, mean in means),
        "An attempt that was not judged is not reasonable.": "reasonable" in measures and is_partly_judged,
        remarks.leaderboards_note(first): has_medals,
        remarks.leaks_note(first): has_medals,
        remarks.issues_note([first]): has_medals,
    }
    return [sentence for sentence, applies in sentences.items() if applies and sentence]
