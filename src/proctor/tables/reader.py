"""Reading the known columns of a table for grading. An ambiguous file is refused."""

import codecs
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from proctor.core.text import listed
from proctor.tables.delimited import read_cells
from proctor.tables.errors import TableError
from proctor.tables.header import find_header, sample_rows
from proctor.tables.numbers import COULD_BE_THOUSANDS
from proctor.tables.size_limit import MAX_SIZE
from proctor.tables.unpack import head_of, non_ascii_words, read_text


@dataclass
class DataTable:
    frame: pl.DataFrame
    """Text, with null for an empty cell. A numeric column is already floats if all its cells were plain."""
    separator: str
    notes: list[str]
    """The irregularities that were tolerated."""
    is_guessed: bool = False
    """Whether the file is not Unicode, so that its encoding had to be guessed."""


def read_table(
    path: Path,
    columns: Sequence[str],
    *,
    numeric: Collection[str] = (),
    max_size: int = MAX_SIZE,
    max_rows: int | None = None,
    keep_others: bool = False,
    exact: bool = False,
    known: Callable[[], Iterable[str]] | None = None,
) -> DataTable:
    """Read these columns. Raises TableError unless the file is a table that has them, and at least one row.

    `exact` keeps the spaces that a cell starts with, unless the header has them too.
    `known` gives the texts that cells may hold. If it is given, they must confirm a guessed encoding in every cell.
    """
    notes: list[str] = []
    text = read_text(path, max_size, notes, lambda: chain(columns, known() if known else ()))
    if len(text.tables) > 1:
        raise TableError(f"The workbook has several sheets with a table: {listed(text.tables)}. Keep one.")
    head = head_of(text.source)
    layout, positions, is_padded = find_header(head, columns, notes)
    if head.startswith(codecs.BOM_UTF8):
        notes.append("Skipped a byte-order mark.")
    if b"\r" in head:
        notes.append("Read Windows or old Mac line ends.")
    if keep_others:
        used = set(positions.values())
        positions |= {cell: at for at, cell in enumerate(layout.names) if at not in used and cell not in positions}
    floats = {positions[name] for name in numeric}
    if layout.separator == ";":
        rows = sample_rows(head, layout.separator, layout.above)
        floats = {at for at in floats if _has_decimals(rows, at)}
    trims = is_padded or not exact
    cells = read_cells(text, layout, notes, [*positions.values()], floats=floats, max_rows=max_rows, trims=trims)
    frame = pl.DataFrame(dict(zip(positions, cells, strict=True)))
    if is_padded:
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars_start(" ").replace("", None))
    if text.guesses and known:
        words = non_ascii_words(cell for name in columns if name not in numeric for cell in frame[name].drop_nulls())
        if unknown := sorted(words - non_ascii_words(known())):
            raise TableError(
                f"The file is not UTF-8, and the task's public data does not show whether {listed(unknown)} "
                "is what was meant. Save it as UTF-8."
            )
    return DataTable(frame, layout.separator, notes, bool(text.guesses))


def _has_decimals(rows: list[list[str]], at: int) -> bool:
    """Return whether a cell shows that points mark decimals. Among semicolons, they may mark thousands."""
    cells = (row[at] for row in rows if at < len(row) and not re.match(COULD_BE_THOUSANDS, row[at]))
    return any(re.fullmatch(r"-?\d*\.\d+", cell) for cell in cells)
