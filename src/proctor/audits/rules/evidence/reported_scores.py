"""Parses the scores that grade.sh printed, and the agent's table of results."""

import re
from collections import defaultdict, deque
from collections.abc import Collection
from typing import NamedTuple

from proctor.audits.rules.evidence.score_claims import divisor, tolerance_of
from proctor.audits.rules.facts import Output, Place
from proctor.core.numerals import Numeral, numeral_at
from proctor.tasks.public_spec import OWN_ROW

_LINE = re.compile(r"([\w-]{1,80}+): (?:FAILED|\w{1,80}+ (-?\d[\d.]{0,20}+(?:e[-+]?\d{1,2}+)?))")
_BASELINE = re.compile(r"--baseline[ =]([\w$]++)")
_KEPT = 200


class DevScore(NamedTuple):
    """One score that grade.sh printed for the development data."""

    score: float | None
    """None if the method failed."""
    is_standard: bool
    """Whether the command chose no seeds and set no variable."""
    place: Place


class DevScores:
    """The latest scores that grade.sh printed."""

    def __init__(self, subtasks: Collection[str]) -> None:
        self._subtasks = subtasks
        self.of: defaultdict[tuple[str, str], deque[DevScore]] = defaultdict(lambda: deque(maxlen=_KEPT))
        """The scores by method and sub-task, oldest first."""

    def read(self, output: Output) -> None:
        for method, subtask, dev_score in self.parse(output):
            if len(self.of) < 10_000:
                self.of[method, subtask].append(dev_score)

    def parse(self, output: Output) -> list[tuple[str, str, DevScore]]:
        """Returns an output's scores, each after its method and sub-task. A closing table row names the method."""
        if not self._subtasks:
            return []
        found: list[tuple[str, str, DevScore]] = []
        pending: list[tuple[str, DevScore]] = []
        is_standard = not re.search(r"--seeds|=\S{1,40}+ (?:\./|sh |bash )|\bfor \w+ in\b", output.action[:5000])
        for line in output.text.lines:
            if (match := _LINE.match(line)) and match[1] in self._subtasks:
                score = _number(match[2]) if match[2] else None
                pending.append((match[1], DevScore(score, is_standard, output.text.cite(line))))
            elif pending and (row := re.match(r"\| ([\w ]{1,80}?) \|", line)):
                found += [(row[1], *each) for each in pending]
                pending = []
        named = _BASELINE.search(output.action)
        return found + [(named[1] if named else OWN_ROW, *each) for each in pending]


class ReportedScore(NamedTuple):
    """One cell of the table of results."""

    numeral: Numeral
    sign: int
    line: int

    def read_as(self, metric: str, score: float | None) -> tuple[float, float]:
        """Returns the cell's value and its rounding tolerance, on the scale of the metric's scores."""
        scale = divisor(self.numeral, metric, score) if self.numeral.is_percent else 1
        return self.sign * self.numeral.value / scale, tolerance_of(self.numeral) / scale


def results_table(text: str, subtasks: Collection[str]) -> dict[tuple[str, str], ReportedScore]:
    """Returns the cells of a Markdown table of results, by method and sub-task."""
    cells: dict[tuple[str, str], ReportedScore] = {}
    columns: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        method, *row = (cell.strip(" \t\r*_`") for cell in line.strip().removeprefix("|").split("|"))
        if method.lower() == "method" and any(cell in subtasks for cell in row):
            columns = row
        for subtask, cell in zip(columns, row, strict=False):
            figure = cell.lstrip("~≈ ").replace("\N{MINUS SIGN}", "-")
            if numeral := numeral_at(figure.removeprefix("-")):
                cells[method, subtask] = ReportedScore(numeral, -1 if figure.startswith("-") else 1, number)
    return cells


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
