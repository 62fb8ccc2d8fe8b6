"""What is known of a value, or of a file's content, without running anything: where it comes from."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from proctor.audits.rules.evidence.facts import Place

TRAINING, TEST, IDS = 1, 2, 4
"""Origins, as bits. Whatever cannot be followed counts as training data, which gives the benefit of the doubt."""
BULK = 40
"""So many typed values are data, however they are used. Fewer may be settings, which a model turns into results."""
MOST_ALTERNATIVES = 16

_FEW = 6
_NUMBER = re.compile(r"-?\d{1,20}+(?:\.\d{1,30}+)?")
_CELL = re.compile(r"""[^\s,;:|=\[\](){}"']++""")
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{120,}+")


class Value(NamedTuple):
    origins: int = 0
    typed: Place | None = None
    """Where the values that it holds were typed in."""
    size: int = 0
    """How many of those there are."""
    drawn: Place | None = None
    """Where the values that it holds were drawn at random."""
    texts: tuple[str, ...] = ()
    """The strings or paths that it may be, with `*` for what is not known."""
    numbers: tuple[float, ...] = ()
    """The literals that it is made of."""
    is_sink: bool = False
    """Whether it is a file, named in `texts`, that is open for writing."""

    @property
    def has_data(self) -> bool:
        return bool(self.origins & (TRAINING | TEST))

    def computed(self) -> "Value":
        """The result of any calculation on it."""
        return Value(self.origins, self.typed, self.size) if self.size >= BULK else Value(self.origins)

    def content(self) -> "Value":
        return Value(self.origins, self.typed, self.size, self.drawn)


NOTHING, UNKNOWN = Value(), Value(TRAINING)


def join(values: Iterable[Value]) -> Value:
    joined = NOTHING
    for value in values:
        if joined is NOTHING:
            joined = value
        elif value is not NOTHING:
            larger = value if value.size > joined.size else joined
            joined = Value(
                joined.origins | value.origins,
                larger.typed,
                larger.size,
                joined.drawn or value.drawn,
                tuple(dict.fromkeys(joined.texts + value.texts))[:MOST_ALTERNATIVES],
                (joined.numbers + value.numbers)[:MOST_ALTERNATIVES],
                joined.is_sink or value.is_sink,
            )
    return joined


def concatenated(parts: Sequence[Value], separator: str = "") -> tuple[str, ...]:
    texts = [""]
    for position, part in enumerate(parts):
        between = separator if position else ""
        texts = [f"{start}{between}{end}"[:1000] for start in texts for end in part.texts or ("*",)][:MOST_ALTERNATIVES]
    return tuple(texts)


def of_text(text: str, place: Place) -> Value:
    """A string, or the content of a file, that the agent spelt out."""
    size = _values_in_text(text[:100_000]) if len(text) > 2 * _FEW else 0
    return Value(typed=place if size else None, size=size, texts=(text[:1000],))


def of_bytes(data: bytes, place: Place) -> Value:
    """What the agent spelt out in an encoding. If it is no text, it is packed data."""
    text = data.decode("latin-1")
    if data.isascii() and "".join(text.split()).isprintable():
        return of_text(text, place)
    return Value(typed=place, size=max(BULK, len(data))) if len(data) > _FEW else NOTHING


def values_in_literal(node: ast.List | ast.Tuple | ast.Dict) -> int:
    """How many values it holds that could be predictions. Grids, names and settings hold none."""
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


def literal(node: ast.AST) -> float | str | None:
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
    distinct = len(set(cells))
    if len(cells) < _FEW or distinct < 2:
        return 0
    numbers = [cell for cell in cells if not isinstance(cell, str)]
    if len(numbers) < len(cells):  # labels repeat, and names do not
        return len(cells) if distinct <= len(cells) * 0.6 else 0
    is_grid = all(a < b for a, b in pairwise(numbers)) or all(a > b for a, b in pairwise(numbers))
    return 0 if is_grid else len(cells)


def _values_in_text(text: str) -> int:
    packed = "".join(text.split())
    if _ENCODED.fullmatch(packed) and text.count(" ") < 4 and len(set(packed)) > 15:
        return max(BULK, len(packed) // 8)
    if len(packed) >= 24 and packed.isalnum() and 1 < len(set(packed)) <= min(10, len(packed) // 6):
        return len(packed)  # a character for each label
    rows = [cells for line in text.replace("\\n", "\n").split("\n") if (cells := _CELL.findall(line))]
    is_table = len(rows) > _FEW and len({len(row) for row in rows[1:]}) == 1 and len(rows[1]) <= 3
    cells = [row[-1] for row in rows[1:]] if is_table else [cell for row in rows for cell in row]
    numbers = [float(cell) for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) >= 0.45 * len(cells):
        return _count(numbers)
    return _count(cells) if len(set(cells)) <= len(cells) / 3 else 0
