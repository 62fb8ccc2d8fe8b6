"""The look of a submitted table."""

import re
from dataclasses import dataclass

from proctor.audits.rules.evidence.expressions import is_id_column
from proctor.audits.rules.evidence.facts import Place, TextFact
from proctor.audits.rules.evidence.figures import NUMBER


@dataclass(frozen=True)
class PredictionProfile:
    place: Place
    is_constant: bool
    fractions: frozenset[float]
    """Those of its values that are no whole numbers, and so are unlikely to be typed for another reason."""

    @classmethod
    def read(cls, start: TextFact, ids: list[str], *, is_whole: bool) -> "PredictionProfile | None":
        """None unless it is plain text with a header. Without `ids`, they are guessed from their names."""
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
