"""Numbers as English prose writes them, with their precision: 0.85, 85%, 34,872, 34.9k, 1.2 million, 3.5e-4."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

_POWERS = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_SUPERSCRIPTS = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_PLAIN = str.maketrans(_SUPERSCRIPTS + "\u207b\u2212", "0123456789--", ",'\u00a0\u2009\u202f")

NUMERAL = re.compile(
    r"(?<![\w.])(?P<whole>[1-9]\d{0,2}(?:[,'\u00a0\u2009\u202f]\d{3}){1,4}(?!\d)|\d{1,12}+|(?=\.\d))"
    r"(?:\.(?P<decimals>\d{1,20}+))?"
    rf"(?:(?:[eE]| ?[x*\u00d7] ?10(?:\^|\*\*|(?=[\u207b{_SUPERSCRIPTS}])))"
    rf"(?P<exponent>[-+\u2212\u207b]?[\d{_SUPERSCRIPTS}]{{1,2}}+))?"
    r"(?: ?(?P<unit>%|(?:per ?cent|[kKmMB]|[mb]n|(?i:thousand|million|billion))\b))?"
)


class Numeral(NamedTuple):
    """A number without its sign."""

    written: float
    """The digits alone: 34.9 for 34.9k."""
    value: float
    """34900 for 34.9k, and 85 for 85%."""
    last_digit: float
    """What its last digit stands for: 100 for 34.9k."""
    decimals: int
    unit: str
    """Such as `k` or `%`; empty without one."""
    start: int
    end: int
    is_plain: bool
    """Whether it has no separators, exponent or unit."""

    @property
    def is_percent(self) -> bool:
        return self.unit == "%"


def numeral_at(text: str, position: int = 0) -> Numeral | None:
    """Reads the number that starts exactly there, if one does."""
    match = NUMERAL.match(text, position)
    return _numeral(match) if match else None


def numerals_in(text: str) -> Iterator[Numeral]:
    return map(_numeral, NUMERAL.finditer(text))


def _numeral(match: re.Match[str]) -> Numeral:
    whole, decimals, unit = match["whole"].translate(_PLAIN), match["decimals"] or "", match["unit"] or ""
    power = int((match["exponent"] or "0").translate(_PLAIN)) + _POWERS.get(unit.lower(), 0)
    written = Decimal(f"{whole or 0}.{decimals}")
    # The zeros that end 35,000 only fill places, but 30,000 is still taken to two digits.
    zeros = 0 if decimals else min(len(whole) - len(whole.rstrip("0")), max(0, len(whole) - 2))
    return Numeral(
        written=float(written),
        value=float(written.scaleb(power)),
        last_digit=10.0 ** (power + zeros - len(decimals)),
        decimals=len(decimals),
        unit="%" if unit.startswith("per") else unit,
        start=match.start(),
        end=match.end(),
        is_plain=whole == match["whole"] and not (unit or match["exponent"]),
    )
