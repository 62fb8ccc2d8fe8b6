"""Reading the known columns of a table for grading. An ambiguous file is refused."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from proctor.core.text import counted, listed, quoted
from proctor.tables.delimited import Layout, fitted_header, likely_separators, read_cells, rows_of, sample_rows
from proctor.tables.errors import TableError
from proctor.tables.numbers import COULD_BE_THOUSANDS
from proctor.tables.unpack import MAX_SIZE, head_of, non_ascii_words, read_text

_LINES_SEARCHED = 100


@dataclass
class DataTable:
    frame: pl.DataFrame
    """Text, with null for an empty cell. A numeric column is already floats if all its cells were plain."""
    separator: str
    notes: list[str]
    """The irregularities that were tolerated."""
    is_guessed: bool = False
    """Whether the file is not Unicode, so that its encoding had to be guessed."""


def folded(name: str) -> str:
    """Return a name without letter case or padding, which is all that grading overlooks."""
    return unicodedata.normalize("NFC", name).strip().casefold()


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
    layout, positions, is_padded = _find_header(head, columns, notes)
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


def _find_header(head: bytes, columns: Sequence[str], notes: list[str]) -> tuple[Layout, dict[str, int], bool]:
    """Find the first line that names every column. Returns the layout, their positions, and if cells are padded."""
    wanted = set(map(folded, columns))
    nearest: list[str] = []
    text = head + b"\n\n"
    for number, line in enumerate(islice(re.finditer(rb"[^\r\n]*+(?:\r\n?|\n)", text), _LINES_SEARCHED)):
        for separator in likely_separators(line[0]):
            (_, cells), *below = islice(rows_of(text, separator, number), 2)
            if separator == " " and cells[:1] == ["#"]:  # NumPy writes the header as a comment
                del cells[0]
            elif cells and folded(cells[0]) not in wanted and folded(cells[0].removeprefix("#")) in wanted:
                cells[0] = cells[0][1:]
            found = wanted & set(map(folded, cells))
            # Spaces also separate the words of a title.
            if found == wanted and (separator != " " or len(cells) == len(wanted)):
                above = below[0][0] - 1 if below else text.count(b"\n")
                positions, is_padded = _positions(cells, columns), f"{separator} ".encode() in line[0]
                notes += _tolerated(number, cells, positions, is_padded)
                names = fitted_header(cells, sample_rows(head, separator, above))
                return Layout(separator, names, above), positions, is_padded
            is_nearer = len(found) > len(wanted & set(map(folded, nearest)))
            if separator != " " and "".join(cells).strip() and (is_nearer or not nearest):
                nearest = cells
    if not nearest:
        raise TableError(f"The file is empty: it has no rows. It needs the columns {listed(columns)}.")
    missing = [name for name in columns if folded(name) not in map(folded, nearest)]
    raise TableError(f"{counted(len(missing), 'column')} missing: {listed(missing)}. The header has {listed(nearest)}.")


def _positions(cells: list[str], columns: Sequence[str]) -> dict[str, int]:
    alike: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        alike.setdefault(folded(cell), []).append(position)
    positions = {}
    for name in columns:
        found = alike[folded(name)]
        found = [position for position in found if cells[position].strip() == name] or found
        if len(found) > 1:
            raise TableError(f"The column {quoted(name)} is repeated: it appears {len(found)} times. Keep one.")
        positions[name] = found[0]
    if len(set(positions.values())) < len(positions):
        raise TableError(f"A column is missing: the header needs {listed(columns)}, in just this letter case.")
    return positions


def _tolerated(above: int, cells: list[str], positions: dict[str, int], is_padded: bool) -> list[str]:
    """Return a note for each way in which the header differs from the expected one."""
    notes = []
    if above:
        notes.append(f"Skipped {counted(above, 'line')} above the header.")
    if is_padded or any(cells[position] != name for name, position in positions.items()):
        notes.append("Ignored the letter case or padding of column names.")
    order = list(positions.values())
    if order != sorted(order):
        notes.append("Put the columns in order.")
    used = set(order)
    if others := [cell for position, cell in enumerate(cells) if position not in used]:
        notes.append(f"Ignored {counted(len(others), 'extra column')}: {listed(others)}.")
    return notes


def _has_decimals(rows: list[list[str]], at: int) -> bool:
    """Return whether a cell shows that points mark decimals. Among semicolons, they may mark thousands."""
    cells = (row[at] for row in rows if at < len(row) and not re.match(COULD_BE_THOUSANDS, row[at]))
    return any(re.fullmatch(r"-?\d*\.\d+", cell) for cell in cells)
