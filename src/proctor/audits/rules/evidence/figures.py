"""The numbers that an agent was shown or reports: in any output, from grade.sh, and in its table of results."""

import bisect
import re
import statistics
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

from proctor.audits.rules.evidence.score_claims import NAMED_METRIC, ScoreClaim, divisor, tolerance_of
from proctor.audits.rules.facts import Output, Place
from proctor.core.numerals import Numeral, numeral_at, numerals_in
from proctor.tasks.public_spec import OWN_ROW

# Each pattern starts with a digit, and only then looks behind, which lets the engine skip other text quickly.
NUMBER = re.compile(r"\d(?<![\w.]\d)\d{0,11}+(?:\.\d{1,20}+)?(?:e-?\d{1,2}+)?")
_DECIMAL = re.compile(
    r"\d(?<![\w.]\d)(?:\d{0,11}+(?:\.\d{1,20}+(?:[eE][-+]?\d{1,2}+)?|[eE][-+]\d{1,2}+)(?! ?s\b)|\d{0,2}+(?=%))"
)
_GROUPED_OR_SCALED = re.compile(
    r"\d(?<![\w.,]\d)\d{0,2}+(?:(?:,\d{3}){1,4}(?:\.\d{1,20}+)?(?![,.]?\d)|(?:\.\d{1,20}+)?[kM]\b)"
)
_WHOLE = re.compile(r"\d(?<![\w.]\d)\d{1,11}+(?!\w|\.\d)")
_MAX_IN_A_LINE = 16
_MAX_SEARCHED_FOR_WHOLES = 2000
_SHORT_OUTPUT = 200
"""An output this short may be a bare score. In a longer one that names no metric, whole numbers are data."""
_LINE = re.compile(r"([\w-]{1,80}+): (?:FAILED|\w{1,80}+ (-?\d[\d.]{0,20}+(?:e[-+]?\d{1,2}+)?))")
_BASELINE = re.compile(r"--baseline[ =]([\w$]++)")
_KEPT = 200


class Figures:
    """A set of positive numbers, rounded to four digits so that its size is bounded."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._sorted: list[float] = []

    def add(self, numbers: Iterable[float]) -> None:
        new = {f"{number:.4g}" for number in numbers if 1e-12 < number < 1e13} - self._known
        self._known |= new
        for rounded in new:
            bisect.insort(self._sorted, float(rounded))

    def contains(self, figure: float, tolerance: float) -> bool:
        """Returns whether the set has a number within the tolerance: as it is, as a percentage or as a fraction."""
        low, high = abs(figure) - tolerance, abs(figure) + tolerance
        return any(self.has_between(low * scale, high * scale) for scale in (1, 100, 0.01))

    def has_between(self, low: float, high: float) -> bool:
        at = bisect.bisect_left(self._sorted, low * (1 - 6e-4))
        return at < len(self._sorted) and self._sorted[at] <= high * (1 + 6e-4)


class ShownFigures(Figures):
    """The figures in an agent's outputs."""

    def __init__(self) -> None:
        super().__init__()
        self._wholes = Figures()
        """Whole numbers are mostly counts, so they support only a claim that has no decimals either."""

    def read(self, text: str) -> None:
        """Adds the numbers of an output, and the means of its rows and columns, which a reader could work out."""
        similar: defaultdict[str, list[list[float]]] = defaultdict(list)
        for whole in text.split("\n"):
            line = whole[:2000]
            for reading, numbers in enumerate(_readings(line)):
                if numbers and (len(numbers) <= _MAX_IN_A_LINE or NAMED_METRIC.search(line)):
                    similar[f"{reading}{NUMBER.sub('', line[:60]).replace(' ', '')}"].append(numbers)
        for rows in similar.values():
            self.add(chain.from_iterable(rows))
            self.add(sum(row) / len(row) for row in rows)
            if len(rows) > 1:
                self.add(map(statistics.fmean, zip(*rows, strict=False)))
        end = text[-_MAX_SEARCHED_FOR_WHOLES:]
        wholes = _WHOLE.findall(end)
        if wholes and (len(end) < _SHORT_OUTPUT or NAMED_METRIC.search(end)):
            self._wholes.add(map(float, wholes))

    def supports(self, claim: ScoreClaim) -> bool:
        """Returns whether some number agrees with a claim. For a bound, the number must be just inside it."""
        low, high = claim.low, claim.high
        if claim.is_bound:
            low, high = (0.8 * high, high) if low == 0 else (low, 1.25 * low)
        elif claim.numeral.last_digit >= 1 and not claim.numeral.is_percent and self._wholes.has_between(low, high):
            return True
        if claim.numeral.unit in ("m", "K") and self.contains(claim.numeral.written, 10.0**-claim.numeral.decimals):
            return True  # metres or kelvins
        # A score in the thousands is no percentage.
        return self.has_between(low, high) if low > 1000 else self.contains((low + high) / 2, (high - low) / 2)


def _readings(line: str) -> list[list[float]]:
    """Returns a line's numbers. `1,234.5` is one number in a log and two in a CSV file, so it is read both ways."""
    readings = [[float(each) for each in _DECIMAL.findall(line)] if "." in line or "%" in line or "e-" in line else []]
    if ("," in line or "k" in line or "M" in line) and _GROUPED_OR_SCALED.search(line):
        readings.append([each.value for each in numerals_in(line) if each.decimals or not each.is_plain])
    return readings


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
                score = float(match[2]) if match[2] and match[2].count(".") < 2 else None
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
