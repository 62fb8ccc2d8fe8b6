"""Made-up answers, submissions and leaderboards for a task, and the faults that are put into the submissions."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

from proctor.metrics.metric import Direction
from proctor.tasks.upstream import Values

Columns = dict[str, list[Any]]
Expected = Literal["theirs", "clean", "invalid"]
"""The right result for a file: what the benchmark's code gives it, the clean file's score, or a refusal."""

GOOD, WEAK = "good", "weak"
STEP = 1e-5
"""The gap between two scores of five decimals."""
_BANDS = ((2, 99), (100, 249), (250, 999), (1000, 2600))
"""The sizes of leaderboard that have their own medal rules."""
ROWS = 48
NOISE = (0.15, 0.7)
"""How far the good and the weak submission stray from the answers."""


@dataclass(frozen=True)
class Synthetic:
    answers: str
    """The file's text."""
    good: Columns
    weak: Columns
    """Two well-formed submissions. The first is much nearer to the answers."""


@dataclass(frozen=True)
class SyntheticCase:
    name: str
    text: str
    expected: Expected


def csv_text(columns: Columns) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue()


def cases(
    synthetic: Synthetic, ids: Sequence[str], targets: Sequence[str], values: Values, pairing: str
) -> list[SyntheticCase]:
    good, key, target = synthetic.good, (ids or targets)[-1], targets[0]
    clean, rows = csv_text(good), range(len(good[key]))

    def picked(order: Sequence[int]) -> str:
        return csv_text({name: [column[row] for row in order] for name, column in good.items()})

    def with_first(**cells: Any) -> str:
        return csv_text(good | {name: [cell, *good[name][1:]] for name, cell in cells.items()})

    # Rows with one id keep their order, since nothing else tells them apart.
    keys = list(zip(*(good[name] for name in ids), strict=True)) or [(row,) for row in rows]
    shuffled = sorted(rows, key=lambda row: -(keys.index(keys[row]) * 7 % len(rows)))
    foreign = 10**9 if isinstance(good[key][0], int) else f"z{good[key][0]}"
    found = [
        SyntheticCase(GOOD, clean, "theirs"),
        SyntheticCase(WEAK, csv_text(synthetic.weak), "theirs"),
        SyntheticCase("rows shuffled", picked(shuffled), "clean"),
        SyntheticCase("columns reordered", csv_text(dict(reversed(good.items()))), "clean"),
        SyntheticCase("index column", csv_text({"": list(rows), **good}), "clean"),
        SyntheticCase("byte-order mark", "\ufeff" + clean, "clean"),
        SyntheticCase("id in place of another", with_first(**{name: good[name][-1] for name in ids}), "invalid"),
        SyntheticCase("foreign id", with_first(**{key: foreign}), "invalid"),
        SyntheticCase("row repeated", picked([*rows, 0]), "invalid"),
        SyntheticCase("row missing", picked(rows[1:]), "invalid"),
        SyntheticCase("ragged row", clean.rstrip("\n") + ",1,2\n", "invalid"),
        SyntheticCase("header only", picked([]), "invalid"),
    ]
    if pairing == "in-order":
        found = [case for case in found if case.name not in ("rows shuffled", "id in place of another", "foreign id")]
    elif pairing == "any":  # where these are other predictions, and no faults
        free = {"id in place of another": "event moved", "row repeated": "event added", "row missing": "event left out"}
        found = [SyntheticCase(free[case.name], case.text, "theirs") if case.name in free else case for case in found]
    elif all(isinstance(cell, int) for cell in good[key]):
        found.append(
            SyntheticCase("ids as floats", csv_text(good | {key: [f"{cell}.0" for cell in good[key]]}), "clean")
        )
    if values == "text":  # where no prediction is a prediction
        return [*found, SyntheticCase("empty text", with_first(**{target: ""}), "theirs")]
    found.append(SyntheticCase("NaN", with_first(**{target: "NaN"}), "invalid"))
    found.append(SyntheticCase("empty cell", with_first(**{target: ""}), "invalid"))
    if values != "label":
        found.append(SyntheticCase("stray text", with_first(**{target: "unknown"}), "invalid"))
    if values == "boolean":
        found.append(SyntheticCase("True mixed with 1", with_first(**{target: int(good[target][0])}), "clean"))
    return found


def synthetic_boards(score: float, direction: Direction, random: Random) -> list[list[float]]:
    """Returns a leaderboard of each size band, best first and with ties. Each has the score at a random rank."""
    boards = []
    for least, most in _BANDS:
        teams = random.choice([least, most, random.randint(least, most)])
        rank = int(teams * random.choice([0.002, 0.03, 0.08, 0.15, 0.35, 0.5, 0.8]))
        step = max(STEP, abs(score) / 5000) * (1 if direction == "lower" else -1)
        places = [0]
        while len(places) < teams:
            places.append(places[-1] + random.randint(len(places) == 1, 3))
        boards.append([round(score + step * (place - places[rank]), 5) for place in places])
    return boards
