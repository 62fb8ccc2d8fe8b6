"""Finding the header: which line it is, what separates its cells, and where each wanted column stands."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from proctor.base.text import counted, first_few, quoted
from proctor.tables.errors import TableError

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_LINES_SEARCHED = 100


@dataclass(frozen=True)
class Header:
    line: int
    """How many lines stand above it."""
    separator: str
    cells: list[str]
    positions: dict[str, int]
    """Of the wanted columns."""
    padded: bool
    """Whether a space follows its separators."""


def find_header(head: str, columns: Sequence[str], notes: list[str]) -> Header:
    """The first line that names every wanted column."""
    wanted = {_folded(name) for name in columns}
    nearest: list[str] = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", head, maxsplit=_LINES_SEARCHED)[:_LINES_SEARCHED]):
        if not line.strip():
            continue
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = _split(line, separator)
            found = wanted & set(map(_folded, cells))
            if found == wanted:
                header = Header(number, separator, cells, _positions(cells, columns), f"{separator} " in line)
                notes += _tolerated(header)
                return header
            if not nearest or len(found) > len(wanted & set(map(_folded, nearest))):
                nearest = cells
    if not nearest:
        raise TableError(f"The file is empty: it has no rows. It needs the columns {_listed(columns)}.")
    missing = [name for name in columns if _folded(name) not in map(_folded, nearest)]
    raise TableError(
        f"{counted(len(missing), 'column')} missing: {_listed(missing)}. The header has {_listed(nearest)}."
    )


def _folded(name: str) -> str:
    return name.strip().casefold()


def _listed(names: Sequence[str]) -> str:
    return first_few([quoted(name) for name in names])


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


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
        raise TableError(f"A column is missing: the header needs {_listed(columns)}, in just this letter case.")
    return positions


def _tolerated(header: Header) -> list[str]:
    notes = []
    if header.line:
        notes.append(f"Skipped {counted(header.line, 'line')} above the header.")
    if header.separator != ",":
        notes.append(f"Read cells separated by {SEPARATORS[header.separator]}.")
    if header.padded or any(header.cells[position] != name for name, position in header.positions.items()):
        notes.append("Ignored the letter case or padding of column names.")
    if (order := list(header.positions.values())) != sorted(order):
        notes.append("Put the columns in order.")
    used = set(order)
    if others := [cell for position, cell in enumerate(header.cells) if position not in used]:
        notes.append(f"Ignored {counted(len(others), 'extra column')}: {_listed(others)}.")
    return notes
