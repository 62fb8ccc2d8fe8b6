"""Reading the baselines' figures from the Markdown tables of a ResearchGym description."""

import re

from proctor.contrib.benchmarks.researchgym.facts import ResultColumn

_AGENTS_ROW = "your method"
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def baselines_in(description: str, column: ResultColumn) -> dict[str, float]:
    """The first number of each cell, by method. There are none if no table has the column."""
    blocks: list[dict[str, float]] = []
    at, method = None, ""
    for line in description.splitlines():
        cells = [cell.strip() for cell in line.strip().split("|")[1:-1]] if line.lstrip().startswith("|") else []
        squeezed = list(map(_squeezed, cells))
        if not cells:
            at = None
        elif all(_squeezed(heading) in squeezed for heading in (column.heading, column.beside) if heading):
            at = squeezed.index(_squeezed(column.heading))
            blocks.append({})
        elif at is not None and at < len(cells):
            method = cells[0].strip("*• ") or method  # a method's second row leaves its name out
            if method.lower() == _AGENTS_ROW:
                blocks.append({})
            elif (number := _NUMBER.match(cells[at])) and column.rows in (None, *cells):
                blocks[-1][method] = float(number[0])
    filled = [block for block in blocks if block]
    return filled[column.block] if column.block < len(filled) else {}


def _squeezed(text: str) -> str:
    return "".join(text.replace("*", "").split())
