"""The numbers that an agent was shown, against which its claims are checked."""

import bisect
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from proctor.audits.rules.evidence.score_claims import NAMED_METRIC, ScoreClaim
from proctor.core.numerals import numerals_in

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
