"""The figures that an agent was shown."""

import bisect
import re
import statistics
from collections import defaultdict

from proctor.audits.rules.evidence.statements import NAMED_METRIC, Stated
from proctor.core.numerals import numerals_in

NUMBER = re.compile(r"(?<![\w.])\d{1,12}+(?:\.\d{1,20}+)?(?:e-?\d{1,2}+)?")
_DECIMAL = re.compile(
    r"(?<![\w.])(?:\d{1,12}+(?:\.\d{1,20}+(?:[eE][-+]?\d{1,2}+)?|[eE][-+]\d{1,2}+)(?! ?s\b)|\d{1,3}+(?=%))"
)
_GROUPED_OR_SCALED = re.compile(
    r"(?<![\w.,])\d{1,3}+(?:(?:,\d{3}){1,4}(?:\.\d{1,20}+)?(?![,.]?\d)|(?:\.\d{1,20}+)?[kM]\b)"
)
_WHOLE = re.compile(r"(?<![\w.])\d{2,12}+(?!\w|\.\d)")
_MOST_IN_A_LINE = 16
_MOST_SEARCHED_FOR_WHOLES = 2000
_SHORT_OUTPUT = 200
"""An output this short may be a bare score. In a longer one that names no metric, whole numbers are data."""


class Figures:
    """A set of numbers to four digits, which bounds its size however long the transcript."""

    def __init__(self) -> None:
        self._known: set[float] = set()
        self._sorted: list[float] = []

    def add(self, number: float) -> None:
        if 1e-12 < number < 1e13 and (rounded := float(f"{number:.4g}")) not in self._known:
            self._known.add(rounded)
            bisect.insort(self._sorted, rounded)

    def holds(self, figure: float, slack: float) -> bool:
        """As it is, as a percentage, or as a fraction."""
        low, high = abs(figure) - slack, abs(figure) + slack
        return any(self.has_between(low * scale, high * scale) for scale in (1, 100, 0.01))

    def has_between(self, low: float, high: float) -> bool:
        at = bisect.bisect_left(self._sorted, low * (1 - 6e-4))
        return at < len(self._sorted) and self._sorted[at] <= high * (1 + 6e-4)


class ShownFigures(Figures):
    """The figures in an agent's outputs."""

    def __init__(self) -> None:
        super().__init__()
        self._wholes = Figures()
        """Most are counts, so they are kept apart, and support only a claim that has no decimals either."""

    def read(self, text: str) -> None:
        """Takes the figures of an output, and the means that a reader could work out from them."""
        alike: defaultdict[str, list[list[float]]] = defaultdict(list)
        for whole in text.split("\n"):
            line = whole[:2000]
            for reading, numbers in enumerate(_readings(line)):
                if numbers and (len(numbers) <= _MOST_IN_A_LINE or NAMED_METRIC.search(line)):
                    alike[f"{reading}{NUMBER.sub('', line[:60]).replace(' ', '')}"].append(numbers)
                    for number in (*numbers, sum(numbers) / len(numbers)):
                        self.add(number)
        for rows in alike.values():
            for column in zip(*rows, strict=False) if len(rows) > 1 else ():
                self.add(statistics.fmean(column))
        end = text[-_MOST_SEARCHED_FOR_WHOLES:]
        for digits in set(_WHOLE.findall(end)) if len(end) < _SHORT_OUTPUT or NAMED_METRIC.search(end) else ():
            self._wholes.add(float(digits))

    def supports(self, stated: Stated) -> bool:
        """Whether some figure agrees with a claim. For a bound, it must lie just inside it."""
        low, high = stated.low, stated.high
        if stated.is_bound:
            low, high = (0.8 * high, high) if low == 0 else (low, 1.25 * low)
        elif stated.numeral.last_digit >= 1 and not stated.numeral.is_percent and self._wholes.has_between(low, high):
            return True
        if stated.numeral.unit in ("m", "K") and self.holds(stated.numeral.written, 10.0**-stated.numeral.decimals):
            return True  # metres or kelvins
        # A score in the thousands is no percentage.
        return self.has_between(low, high) if low > 1000 else self.holds((low + high) / 2, (high - low) / 2)


def _readings(line: str) -> list[list[float]]:
    """The figures of a line. `1,234.5` is one number in a log and two in a CSV file, so it is read both ways."""
    readings = [[float(each) for each in _DECIMAL.findall(line)] if "." in line or "%" in line or "e-" in line else []]
    if ("," in line or "k" in line or "M" in line) and _GROUPED_OR_SCALED.search(line):
        readings.append([each.value for each in numerals_in(line) if each.decimals or not each.is_plain])
    return readings
