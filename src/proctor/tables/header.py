"""Finding the separator and the header of delimited text, under two policies.

`find_header` serves grading, which knows the columns and never guesses. `infer_header` serves `task new`, which knows
no names but those in its flags, and asks where the file is ambiguous.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from proctor.core.text import counted, first_few, listed, quoted
from proctor.tables.delimited import SEPARATORS, Layout, rows_of
from proctor.tables.errors import TableError
from proctor.tables.missing import is_missing_word
from proctor.tables.names import folded, loosely_folded
from proctor.tables.numbers import is_figure
from proctor.tables.options import AmbiguityError, Choice, ReadOptions
from proctor.tables.unpack import DelimitedText, Source, head_of

_ROWS_SAMPLED = 200
_LINES_SEARCHED = 100
_ROWS_SEARCHED = 40

Row = Sequence[str]


def likely_separators(line: bytes) -> list[str]:
    """Return the separators, the most frequent in this line first. The space always comes last."""
    return sorted(SEPARATORS, key=lambda each: (each == " ", -line.count(each.encode())))


def sample_rows(source: Source, separator: str, above: int = 0) -> list[list[str]]:
    return [cells for _, cells in islice(rows_of(source, separator, above), _ROWS_SAMPLED)]


def find_header(head: bytes, columns: Sequence[str], notes: list[str]) -> tuple[Layout, dict[str, int], bool]:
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
                names = _fitted(cells, sample_rows(head, separator, above))
                return Layout(separator, names, above), positions, is_padded
            is_nearer = len(found) > len(wanted & set(map(folded, nearest)))
            if separator != " " and "".join(cells).strip() and (is_nearer or not nearest):
                nearest = cells
    if not nearest:
        raise TableError(f"The file is empty: it has no rows. It needs the columns {listed(columns)}.")
    missing = [name for name in columns if folded(name) not in map(folded, nearest)]
    raise TableError(f"{counted(len(missing), 'column')} missing: {listed(missing)}. The header has {listed(nearest)}.")


def infer_header(text: DelimitedText, options: ReadOptions, notes: list[str]) -> Layout:
    """Find the header among titles, notes and units. Raises AmbiguityError if several rows could be it."""
    separator = "," if text.sheets else _separator(head_of(text.source), options.separator)
    head = list(islice(rows_of(text.source, separator), _ROWS_SAMPLED + (options.header_row or 0)))
    header, start = _header_row([cells for _, cells in head], options, notes)
    body = [cells for _, cells in head[start:] if any(cells)]
    if not body:
        raise TableError("The file has a header but no rows.")
    names = _fitted(header, body)
    if all(len(cells) == len(names) + 1 for cells in body) and any(cells[-1] for cells in body):
        if len({cells[0] for cells in body}) < len(body) or not all(cells[0].isdigit() for cells in body):
            raise TableError("Every row has one cell more than the header. Name every column, and quote any comma.")
        names = ["", *names]  # as R writes its row numbers
    return Layout(separator, names, head[start][0] - 1)


def _fitted(names: list[str], rows: Sequence[Row]) -> list[str]:
    """Drop the header's trailing empty cells that most rows lack. No header becomes one of empty names."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    usual = widths.most_common(1)[0][0] if widths else len(names)
    while len(names) > usual and not names[-1].strip():
        names = names[:-1]
    return names or [""] * usual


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


def _separator(head: bytes, given: str | None) -> str:
    if given:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise TableError("--separator: give one character, or the word tab or space.")
        return separator
    if stated := re.match(rb'(?:\xef\xbb\xbf)?"?sep=([,;|\t])', head):
        return stated[1].decode()
    # The comma loses a tie, since it also appears in numbers and sentences.
    best, best_count = ",", 0
    for separator in "\t;|,":
        widths = Counter(len(cells) for cells in sample_rows(head, separator) if len(cells) > 1)
        count = max(widths.values(), default=0)
        if count > best_count:
            best, best_count = separator, count
    return best


def _header_row(rows: Sequence[Row], options: ReadOptions, notes: list[str]) -> tuple[list[str], int]:
    """Return the header's cells, if any, and the row where the data starts. `rows` include blank ones."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise TableError("The file is empty. Save the table again.")
    if options.header_row == 0:
        return [], 0
    figures = _columns_of_figures([row for row, count in zip(rows, filled, strict=True) if count])
    if options.header_row:
        at = options.header_row - 1
        if at >= len(rows) or not filled[at]:
            raise TableError(f"--header-row: row {at + 1} is empty, or too far down. Rows count from 1.")
    else:
        at = _guess_row(rows, filled, figures, {loosely_folded(name) for name in options.named_columns})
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


def _guess_row(rows: Sequence[Row], filled: list[int], figures: list[int], named: set[str]) -> int:
    counts = sorted(filter(None, filled))
    usual = counts[len(counts) // 2]
    searched = range(min(len(rows), _ROWS_SEARCHED))
    wide = [at for at in searched if filled[at] > usual / 2]
    if not wide:
        raise TableError(f"None of the first {_ROWS_SEARCHED} rows looks like a header. Pass --header-row N.")
    naming = [at for at in wide if named and named <= set(map(loosely_folded, rows[at]))]
    wordy = [at for at in wide if _words(rows[at], figures) > len(figures) / 2]
    if naming:
        return next((at for at in naming if at in wordy), naming[0])
    first = wide[0]
    # Notes such as "Exported,2024-05-01" can be as wide as a narrow table, but a blank row follows them.
    first = next((at for at in wordy if at > first and not filled[at - 1]), first)
    if first in wordy and first + 1 in wordy and not _is_bracketed(rows[first + 1]):
        alternatives = [first, first + 1]
    elif not figures or _words(rows[first], figures):
        return first
    else:
        alternatives = [first, *wordy[:1]]
    choices = [Choice(_shown(rows[at]), "header_row", at + 1) for at in alternatives]
    if first not in wordy:
        choices.append(Choice("there is no header", "header_row", 0))
    raise AmbiguityError("It is not clear which row names the columns.", *choices)


def _words(row: Row, figures: list[int]) -> int:
    """Count the cells of a row that hold words where the data has figures."""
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
