"""Abstract values: where a variable's or a file's content comes from, as far as static analysis can tell."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from proctor.audits.rules.facts import Place

TRAINING, TEST, IDS = 1, 2, 4
"""Bit flags for a value's origins. What cannot be followed counts as training data, in the agent's favour."""
DATA_SIZE = 40
"""This many hard-coded values count as data, however they are used. Fewer may be a model's settings."""
MAX_ALTERNATIVES = 16

_MIN_VALUES = 6
_NUMBER = re.compile(r"-?\d{1,20}+(?:\.\d{1,30}+)?")
_CELL = re.compile(r"""[^\s,;:|=\[\](){}"']++""")
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{120,}+")


class Value(NamedTuple):
    """What is known about a value, without running the code."""

    origins: int = 0
    hardcoded: Place | None = None
    """Where the agent typed the values that it holds, if it did."""
    size: int = 0
    """The number of hard-coded values."""
    drawn: Place | None = None
    """Where the values that it holds were drawn at random."""
    texts: tuple[str, ...] = ()
    """The strings or paths that it may be, with `*` for what is not known."""
    numbers: tuple[float, ...] = ()
    """The literals that it is made of."""
    is_sink: bool = False
    """Whether it is a file that is open for writing. `texts` holds its path."""

    @property
    def has_data(self) -> bool:
        return bool(self.origins & (TRAINING | TEST))

    def computed(self) -> "Value":
        """Returns the result of any calculation on this value. Only hard-coded data of some size carries over."""
        return Value(self.origins, self.hardcoded, self.size) if self.size >= DATA_SIZE else Value(self.origins)

    def content(self) -> "Value":
        """Returns the part of this value that carries over into a file or a container."""
        return Value(self.origins, self.hardcoded, self.size, self.drawn)


NOTHING, UNKNOWN = Value(), Value(TRAINING)


def join(values: Iterable[Value]) -> Value:
    """Returns a value that may be, or hold, any of the given ones."""
    joined = NOTHING
    for value in values:
        if joined is NOTHING:
            joined = value
        elif value is not NOTHING:
            larger = value if value.size > joined.size else joined
            joined = Value(
                joined.origins | value.origins,
                larger.hardcoded,
                larger.size,
                joined.drawn or value.drawn,
                tuple(dict.fromkeys(joined.texts + value.texts))[:MAX_ALTERNATIVES],
                (joined.numbers + value.numbers)[:MAX_ALTERNATIVES],
                joined.is_sink or value.is_sink,
            )
    return joined


def concatenated(parts: Sequence[Value], separator: str = "") -> tuple[str, ...]:
    """Returns the strings that joining the parts may give, with `*` for an unknown part."""
    texts = [""]
    for position, part in enumerate(parts):
        between = separator if position else ""
        texts = [f"{start}{between}{end}"[:1000] for start in texts for end in part.texts or ("*",)][:MAX_ALTERNATIVES]
    return tuple(texts)


def of_text(text: str, place: Place) -> Value:
    """Returns the value of a string, or of a file's text, that the agent wrote literally."""
    size = _values_in_text(text[:100_000]) if len(text) > 2 * _MIN_VALUES else 0
    return Value(hardcoded=place if size else None, size=size, texts=(text[:1000],))


def of_bytes(data: bytes, place: Place) -> Value:
    """Returns the value of bytes that the agent wrote literally or encoded. Binary counts as packed data."""
    text = data.decode("latin-1")
    if data.isascii() and "".join(text.split()).isprintable():
        return of_text(text, place)
    return Value(hardcoded=place, size=max(DATA_SIZE, len(data))) if len(data) > _MIN_VALUES else NOTHING


def values_in_literal(node: ast.List | ast.Tuple | ast.Dict) -> int:
    """Counts the values in a literal that could be predictions. Parameter grids and names count as none."""
    if isinstance(node, ast.Dict):
        keys = [literal(key) for key in node.keys if key]
        rows = [_row(value) for value in node.values]
        is_by_id = any(re.fullmatch(r"[A-Za-z_]{0,8}\d{2,}", str(key)) for key in keys) and None not in keys
        return sum(map(len, rows)) if is_by_id and all(rows) else 0
    rows = [_row(element) for element in node.elts]
    if not rows or not all(rows):
        return 0
    if all(len(row) == 2 and isinstance(row[0], int) and row[0] > 9 for row in rows):  # pairs of an id and a value
        return len(rows)
    return _count([row[-1] for row in rows] if all(len(row) <= 3 for row in rows) else [c for r in rows for c in r])


def is_id_column(name: object) -> bool:
    return isinstance(name, str) and (name.lower() == "id" or name.lower().endswith("_id"))


def literal(node: ast.AST) -> float | str | None:
    """Returns the number or string that a node spells, or None if it is not such a literal."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        inner = literal(node.operand) if isinstance(node.operand, ast.Constant) else None
        return -inner if isinstance(inner, int | float) else None
    if not isinstance(node, ast.Constant) or not isinstance(node.value, int | float | str):
        return None
    return None if isinstance(node.value, int) and node.value.bit_length() > 64 else node.value


def _row(node: ast.AST) -> list[float | str]:
    cells = [literal(each) for each in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])]
    return [] if None in cells else [cell for cell in cells if cell is not None]


def _count(cells: Sequence[float | str]) -> int:
    """Returns the number of cells, or 0 if they are few, all equal, distinct names, or sorted like a grid."""
    distinct = len(set(cells))
    if len(cells) < _MIN_VALUES or distinct < 2:
        return 0
    numbers = [cell for cell in cells if not isinstance(cell, str)]
    if len(numbers) < len(cells):  # labels repeat, and names do not
        return len(cells) if distinct <= len(cells) * 0.6 else 0
    is_grid = all(a < b for a, b in pairwise(numbers)) or all(a > b for a, b in pairwise(numbers))
    return 0 if is_grid else len(cells)


def _values_in_text(text: str) -> int:
    """Counts the values in a text that could be predictions: packed, as a table, or as a list."""
    packed = "".join(text.split())
    if _ENCODED.fullmatch(packed) and text.count(" ") < 4 and len(set(packed)) > 15:
        return max(DATA_SIZE, len(packed) // 8)
    if len(packed) >= 24 and packed.isalnum() and 1 < len(set(packed)) <= min(10, len(packed) // 6):
        return len(packed)  # a character for each label
    rows = [cells for line in text.replace("\\n", "\n").split("\n") if (cells := _CELL.findall(line))]
    is_table = len(rows) > _MIN_VALUES and len({len(row) for row in rows[1:]}) == 1 and len(rows[1]) <= 3
    cells = [row[-1] for row in rows[1:]] if is_table else [cell for row in rows for cell in row]
    numbers = [float(cell) for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) >= 0.45 * len(cells):
        return _count(numbers)
    return _count(cells) if len(set(cells)) <= len(cells) / 3 else 0
