"""Tables for the terminal."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from proctor.core.text import printable

_STYLES = {
    **dict.fromkeys(("yes", "ok"), "green"),
    **dict.fromkeys(("no", "invalid", "missing", "grader_error", "failed"), "red"),
    **dict.fromkeys(("gold", "silver", "bronze"), "bold"),
    "warning": "yellow",
}


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with > is set to the right. Cells are text, never markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify = "right" if heading.startswith(">") else "left"
        table.add_column(heading.removeprefix(">"), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in row))
    # In a pipe there is no edge to wrap at, and a row must stay on one line for grep.
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
