"""A summary of the start of a submitted table."""

import re
from dataclasses import dataclass

from proctor.audits.rules.dataflow.python_expressions import is_id_column
from proctor.audits.rules.evidence.figures import NUMBER
from proctor.audits.rules.facts import Place, SourceText


@dataclass(frozen=True)
class PredictionProfile:
    """Whether the predictions are constant, and which fractional values they hold."""

    place: Place
    is_constant: bool
    fractions: frozenset[float]
    """The values that are not whole numbers, which an agent is unlikely to type for another reason."""

    @classmethod
    def read(cls, start: SourceText, ids: list[str], *, is_whole: bool) -> "PredictionProfile | None":
        """Returns None unless the table is plain text with a header. Id columns are also guessed by name."""
        lines = [line.strip() for line in start.lines[: None if is_whole else -1]]
        header, *rows = [re.split(r"[,;\t]", line.replace('"', "")) for line in lines if line] or [[]]
        is_id = [name in ids or is_id_column(name) or name in ("ds", "") for name in header]
        is_id = is_id if any(is_id) else [True, *is_id[1:]]
        values = {tuple(cell for cell, skip in zip(row, is_id, strict=False) if not skip) for row in rows}
        if len(rows) < 2 or values == {()} or "\ufffd" in start.lines[0]:
            return None
        cells = (cell.removeprefix("-") for row in values for cell in row)
        numbers = (float(cell) for cell in cells if NUMBER.fullmatch(cell))
        return cls(start.at(2), len(values) == 1, frozenset(number for number in numbers if number % 1))
