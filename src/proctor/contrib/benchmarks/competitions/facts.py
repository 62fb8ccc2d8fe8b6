"""The form of the tables in which a benchmark's facts.py describes its competitions."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from proctor.metrics.metric import Direction

_PROBABILITY = {"values": "number", "least": 0, "most": 1}
_CELLS: dict[str, dict[str, Any]] = {
    **{values: {"values": values} for values in ("number", "integer", "boolean", "label", "text")},
    "probability": _PROBABILITY,
    "shares": _PROBABILITY | {"sum_within": 1.1e-5},
    "shares-5": _PROBABILITY | {"sum_within": 5e-6},
    "shares-6": _PROBABILITY | {"sum_within": 5e-7},
    "1-to-100": {"values": "number", "least": 1, "most": 100},
    "over-minus-1": {"values": "number", "least": -1 + 2**-53},
}


@dataclass(frozen=True)
class CompetitionFacts:
    modality: str
    problem_type: str
    direction: Direction
    id: list[str]
    targets: list[str]
    """Empty for all the other columns of the sample."""
    cells: dict[str, Any]
    date: date | None
    complexity: str | None
    """This and the date serve only imported results. `proctor upstream add` reads them from the checkout."""


def read_facts(table: str) -> dict[str, CompetitionFacts]:
    """Reads rows of: name, data, problem, direction, id columns, target columns, cells, [date, [complexity]]."""
    facts = {}
    for name, modality, problem, direction, ids, targets, cells, *rest in map(str.split, table.strip().splitlines()):
        facts[name] = CompetitionFacts(
            modality,
            problem,
            direction="higher" if direction == "higher" else "lower",
            id=[] if ids == "-" else ids.split(","),
            targets=[] if targets == "*" else targets.split(","),
            cells=_CELLS[cells],
            date=date.fromisoformat(rest[0]) if rest else None,
            complexity=rest[1] if rest[1:] else None,
        )
    return facts
