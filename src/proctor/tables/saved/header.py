"""Finding the header among titles, notes and units, with no names to look for but those in the flags."""

import re
from collections.abc import Sequence

from proctor.core.text import counted, first_few, quoted
from proctor.tables.errors import TableError
from proctor.tables.missing import is_missing_word
from proctor.tables.saved.names import folded
from proctor.tables.saved.settings import AmbiguityError, Choice, ReadOptions

_ROWS_SEARCHED = 40
_FIGURE = re.compile(r"[-+−($€£¥\s]*[.,]?\d[-+\d\s.,:/'’%)$€£¥eETZ]*")  # noqa: RUF001

Row = Sequence[str]


def is_figure(cell: str) -> bool:
    """Whether it looks like a number or a date."""
    return bool(_FIGURE.fullmatch(cell.strip()))


def locate_header(rows: Sequence[Row], reading: ReadOptions, notes: list[str]) -> tuple[list[str], int]:
    """The header's cells, if any, and where the data starts. `rows` are the file's first, blank ones included."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise TableError("The file is empty. Save the table again.")
    if reading.header_row == 0:
        return [], 0
    figures = _columns_of_figures([row for row, count in zip(rows, filled, strict=True) if count])
    if reading.header_row:
        at = reading.header_row - 1
        if at >= len(rows) or not filled[at]:
            raise TableError(f"--header-row: row {at + 1} is empty, or too far down. Rows count from 1.")
    else:
        at = _guess(rows, filled, figures, {folded(name) for name in reading.named_columns})
    if above := sum(map(bool, filled[:at])):
        notes.append(f"Skipped {counted(above, 'row')} above the header, which is row {at + 1}.")
    has_units = at + 1 < len(rows) and _holds_units(rows[at + 1], figures)
    if has_units:
        notes.append(f"Skipped the row below the header, which holds units or names: {_shown(rows[at + 1])}.")
    return list(rows[at]), at + 1 + has_units


def _columns_of_figures(rows: Sequence[Row]) -> list[int]:
    body = rows[min(len(rows) // 2, _ROWS_SEARCHED) :]
    found = []
    for at in range(max(map(len, body))):
        cells = [row[at] for row in body if at < len(row) and not is_missing_word(row[at])]
        if cells and sum(map(is_figure, cells)) >= 0.9 * len(cells):
            found.append(at)
    return found


def _guess(rows: Sequence[Row], filled: list[int], figures: list[int], named: set[str]) -> int:
    counts = sorted(filter(None, filled))
    usual = counts[len(counts) // 2]
    searched = range(min(len(rows), _ROWS_SEARCHED))
    wide = [at for at in searched if filled[at] > usual / 2]
    if not wide:
        raise TableError(f"None of the first {_ROWS_SEARCHED} rows looks like a header. Pass --header-row N.")
    naming = [at for at in wide if named and named <= set(map(folded, rows[at]))]
    wordy = [at for at in wide if _words(rows[at], figures) > len(figures) / 2]
    if naming:
        return next((at for at in naming if at in wordy), naming[0])
    first = wide[0]
    # Notes such as "Exported,2024-05-01" can be as wide as a narrow table, but a blank row follows them.
    first = next((at for at in wordy if at > first and not filled[at - 1]), first)
    if first in wordy and first + 1 in wordy and not _is_bracketed(rows[first + 1]):
        rivals = [first, first + 1]
    elif not figures or _words(rows[first], figures):
        return first
    else:
        rivals = [first, *wordy[:1]]
    choices = [Choice(_shown(rows[at]), "header_row", at + 1) for at in rivals]
    if first not in wordy:
        choices.append(Choice("there is no header", "header_row", 0))
    raise AmbiguityError("It is not clear which row names the columns.", *choices)


def _words(row: Row, figures: list[int]) -> int:
    """How many of its cells hold words where the data has figures."""
    return sum(at < len(row) and not is_missing_word(row[at]) and not is_figure(row[at]) for at in figures)


def _is_bracketed(row: Row) -> bool:
    cells = [cell.strip() for cell in row if not is_missing_word(cell)]
    return bool(cells) and all(re.fullmatch(r"[\[(]\D.*[\])]", cell) for cell in cells)


def _holds_units(row: Row, figures: list[int]) -> bool:
    words = _words(row, figures)
    is_sparse = all(is_missing_word(cell) for at, cell in enumerate(row) if at not in figures)
    return not any(map(is_figure, row)) and bool(words) and (words > 1 or is_sparse or _is_bracketed(row))


def _shown(row: Row) -> str:
    return first_few([quoted(cell.strip(), 20) for cell in row if cell.strip()])
