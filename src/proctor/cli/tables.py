"""Tables for the terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from proctor.core.text import printable

if TYPE_CHECKING:
    from proctor.reports.tables.model import PlainRow, Row

_STYLES = {
    **dict.fromkeys(("yes", "ok"), "green"),
    **dict.fromkeys(("no", "invalid", "missing", "grader_error", "failed"), "red"),
    **dict.fromkeys(("gold", "silver", "bronze"), "bold"),
    "warning": "yellow",
}


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints cells as plain text, never as markup. A heading that starts with `>` right-aligns its column."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify = "right" if heading.startswith(">") else "left"
        table.add_column(Text(heading.removeprefix(">")), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in row))
    # In a pipe there is no edge to wrap at, and a row must stay on one line for grep.
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_rows(rows: Sequence["Row | PlainRow"]) -> None:
    """Prints rows of a report's table model, which must all have the same columns."""
    headings = [">" * cell.is_numeric + column.heading for column, cell in rows[0].cells.items()]
    print_table(headings, ([str(cell) for cell in row.cells.values()] for row in rows))
