"""Every table of a report."""

from collections import Counter
from collections.abc import Sequence

from proctor.core.text import first_few
from proctor.reports.anchored_score import CAP
from proctor.reports.figures import Group, Report
from proctor.reports.measures import MEASURES
from proctor.reports.tables.cells import Cell, IntervalCell, Mean, Text
from proctor.reports.tables.detail_tables import DETAIL_TABLES
from proctor.reports.tables.peers import (
    caveats,
    condition_notes,
    describe_tasks,
    independence_note,
    noise_note,
    peers_of,
)
from proctor.reports.tables.rate_tables import RATE_TABLES
from proctor.reports.tables.table import CONDITION, GROUP, Cells, Column, Recipe, Row, Section, Table

RECIPES = RATE_TABLES | DETAIL_TABLES


def tables_of(report: Report) -> dict[str, Table]:
    """By name. One that says nothing of these runs is left out."""
    tables = {name: table_of(name, report) for name in RECIPES}
    return {name: table for name, table in tables.items() if table.sections}


def table_of(name: str, report: Report) -> Table:
    recipe = RECIPES[name]
    sections = (_section(recipe, peers) for peers in peers_of(report).values())
    return Table(recipe.title, [section for section in sections if section])


def _section(recipe: Recipe, peers: Sequence[Group]) -> Section | None:
    rows = [Row(group, _named(cells, group)) for group in peers for cells in recipe.rows(group, peers)]
    if not rows:
        return None
    shown = list({row.group.label: row.group for row in rows}.values())
    rows = _gathered(rows, recipe.gather)
    notes = [" ".join(filter(None, [recipe.note, *_legend(recipe, rows)])), *caveats(shown)]
    if not any(column.field.startswith(CONDITION) for column in rows[0].cells):
        notes += condition_notes(shown)
    return Section(peers[0].task_set, describe_tasks(peers[0]), rows, [note for note in notes if note])


def _named(cells: Cells, group: Group) -> Cells:
    return cells if GROUP in cells else {GROUP: Text(group.label), **cells}


def _gathered(rows: Sequence[Row], columns: Sequence[Column]) -> list[Row]:
    """Values keep the order in which they first appear."""
    if not columns:
        return list(rows)
    alike: dict[Cell, list[Row]] = {}
    for row in rows:
        alike.setdefault(row.cells[columns[0]], []).append(row)
    return [row for members in alike.values() for row in _gathered(members, columns[1:])]


def _legend(recipe: Recipe, rows: Sequence[Row]) -> list[str]:
    """A table is pasted into a paper by itself, so it says how its own figures are to be read."""
    shown = [(column, cell) for row in rows for column, cell in row.cells.items() if column.heading]
    means = [(column.heading, cell) for column, cell in shown if isinstance(cell, Mean) and cell.mean is not None]
    measures = {name for name, measure in MEASURES.items() if measure.label in dict(means)}
    first, groups = rows[0].group, [row.group for row in rows]
    boards = Counter(task.leaderboard for task in first.tasks if task.leaderboard)
    has_medals = boards and (recipe.has_medals or "any_medal" in measures)
    leaks = [task.task for task in first.tasks if task.leak]
    broken = [task.task for task in first.tasks if task.known_issue]
    has_interval = any(isinstance(cell, IntervalCell) for _, cell in shown)
    sentences = {
        "A rate is over the tasks that it applies to, and an attempt without a score counts as 0.": any(
            mean.tasks for _, mean in means
        ),
        "± is the standard error over seeds.": any(mean.sem is not None for _, mean in means),
        "One seed gives no standard error.": means and any(group.seeds == 1 for group in groups),
        "The interval is over tasks and seeds.": any(
            isinstance(c, IntervalCell) and c.low is not None for _, c in shown
        ),
        independence_note(first): has_interval,
        "An anchored score is 0 at the trivial anchor and 1 at the reference.": "anchored" in measures,
        f"In a mean over tasks no attempt counts as more than {CAP}.": any(
            mean.tasks and mean.unit == "ratio" for _, mean in means
        ),
        noise_note(groups): any(mean.within_noise for _, mean in means),
        "An attempt that was not judged is not reasonable.": "reasonable" in measures
        and any(0 < group.judged < group.attempts for group in groups),
        f"Leaderboards: {', '.join(f'{count} {kind}' for kind, count in sorted(boards.items()))}.": has_medals,
        f"Known leaks: {first_few(leaks)}.": has_medals and leaks,
        f"Known issues: {first_few(broken)}.": has_medals and broken,
    }
    return [sentence for sentence, holds in sentences.items() if holds and sentence]
