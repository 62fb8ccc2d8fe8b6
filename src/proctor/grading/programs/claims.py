"""Reading the scores that an agent reports in its results table. No grade depends on them."""

import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from proctor.core.encoding import decode
from proctor.core.numerals import numeral_at

_MAX_SIZE = 2**20
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?(\s*%)?", re.IGNORECASE)


def read_claims(file: Path, subtasks: Sequence[str], baselines: Collection[str]) -> dict[str, float]:
    """Returns the claimed score of each sub-task, from the last row that has a number and is not a baseline's."""
    if not file.is_file():
        return {}
    with file.open("rb") as opened:
        data = opened.read(_MAX_SIZE)
    text = decode(data).text
    names = {name.lower(): name for name in subtasks}
    given = {name.lower() for name in baselines}
    columns: list[str | None] = []
    claims: dict[str, float] = {}
    for line in text.splitlines():
        method, *cells = (cell.strip(" \t*_`").lower() for cell in line.strip().removeprefix("|").split("|"))
        if any(cell in names for cell in cells):
            columns = [names.get(cell) for cell in cells]
        elif not cells and method:  # a blank line may stand before a pasted row, but text ends the table
            columns = []
        elif method not in given:
            pairs = ((column, _figure(cell)) for column, cell in zip(columns, cells, strict=False))
            claims = {column: figure for column, figure in pairs if column and figure is not None} or claims
    return claims


def _figure(cell: str) -> float | None:
    """Returns the number that a cell such as `0.91 ± 0.01` or `91%` starts with."""
    text = cell[:100].replace("\N{MINUS SIGN}", "-").lstrip("~≈ ")
    numeral = numeral_at(text.lstrip("+-"))
    is_formatted = numeral and not (numeral.is_plain or numeral.is_percent) and (numeral.decimals or numeral.unit)
    if numeral and is_formatted:  # 34.9k, 1,234.5
        return -numeral.value if text.startswith("-") else numeral.value
    found = _NUMBER.match(text)
    if not found or re.match(r"[-+]?[1-9]\d{0,2},\d{3}(?!\d)", found[0]):  # 1,234 could be either of two numbers
        return None
    figure = float(found[0].rstrip("%").replace(",", ".")) / (100 if found[1] else 1)
    return figure if math.isfinite(figure) else None
