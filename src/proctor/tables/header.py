"""Finding the header: which line it is, what separates its cells, and where each wanted column stands."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice

from proctor.core.text import counted, listed, quoted
from proctor.tables.delimited import SEPARATORS, Layout, rows_of
from proctor.tables.errors import TableError

_LINES_SEARCHED = 100


def find_header(head: bytes, columns: Sequence[str], notes: list[str]) -> tuple[Layout, dict[str, int], bool]:
    """By the first line that names every wanted column: the layout, their places, and whether cells are padded."""
    wanted = {_folded(name) for name in columns}
    nearest: list[str] = []
    head += b"\n\n"
    for number, line in enumerate(islice(re.finditer(rb"[^\r\n]*+(?:\r\n?|\n)", head), _LINES_SEARCHED)):
        for separator in sorted(SEPARATORS, key=lambda each: (each == " ", -line[0].count(each.encode()))):
            (_, cells), *below = islice(rows_of(head, separator, number), 2)
            if separator == " " and cells[:1] == ["#"]:  # NumPy writes the header as a comment
                del cells[0]
            elif cells and _folded(cells[0]) not in wanted and _folded(cells[0].removeprefix("#")) in wanted:
                cells[0] = cells[0][1:]
            found = wanted & set(map(_folded, cells))
            # Spaces also part the words of a title.
            if found == wanted and (separator != " " or len(cells) == len(wanted)):
                layout = Layout(separator, cells, below[0][0] - 1 if below else head.count(b"\n"))
                positions, is_padded = _positions(cells, columns), f"{separator} ".encode() in line[0]
                notes += _tolerated(number, cells, positions, is_padded)
                return layout, positions, is_padded
            is_nearer = len(found) > len(wanted & set(map(_folded, nearest)))
            if separator != " " and "".join(cells).strip() and (is_nearer or not nearest):
                nearest = cells
    if not nearest:
        raise TableError(f"The file is empty: it has no rows. It needs the columns {listed(columns)}.")
    missing = [name for name in columns if _folded(name) not in map(_folded, nearest)]
    raise TableError(f"{counted(len(missing), 'column')} missing: {listed(missing)}. The header has {listed(nearest)}.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _positions(cells: list[str], columns: Sequence[str]) -> dict[str, int]:
    alike: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        alike.setdefault(_folded(cell), []).append(position)
    positions = {}
    for name in columns:
        found = alike[_folded(name)]
        found = [position for position in found if cells[position].strip() == name] or found
        if len(found) > 1:
            raise TableError(f"The column {quoted(name)} is repeated: it stands {len(found)} times. Keep one.")
        positions[name] = found[0]
    if len(set(positions.values())) < len(positions):
        raise TableError(f"A column is missing: the header needs {listed(columns)}, in just this letter case.")
    return positions


def _tolerated(above: int, cells: list[str], positions: dict[str, int], is_padded: bool) -> list[str]:
    notes = []
    if above:
        notes.append(f"Skipped {counted(above, 'line')} above the header.")
    if is_padded or any(cells[position] != name for name, position in positions.items()):
        notes.append("Ignored the letter case or padding of column names.")
    if (order := list(positions.values())) != sorted(order):
        notes.append("Put the columns in order.")
    used = set(order)
    if others := [cell for position, cell in enumerate(cells) if position not in used]:
        notes.append(f"Ignored {counted(len(others), 'extra column')}: {listed(others)}.")
    return notes
