"""A paper's date, which may be known only to the month or the year."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime

_NUMERIC = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:[T ]\d\d?:.*)?)?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?: \d\d?:.*)?")
_WORDED = {"%d %B %Y": "%Y-%m-%d", "%B %d %Y": "%Y-%m-%d", "%B %Y": "%Y-%m"}


def plain_date(text: str) -> str:
    """Normalises a date to 2025, 2025-03 or 2025-03-14. Raises ValueError if it is invalid or ambiguous."""
    text = text.strip()
    parts: list[int] = []
    if found := _NUMERIC.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        parts = [int(part) for part in found.groups() if part]
    elif found := _YEAR_LAST.fullmatch(text):
        month, day = sorted((int(found[1]), int(found[3])))
        if month != day <= 12:
            raise ValueError(f"in {text!r} either number could be the month; write it as 2025-03-14")
        parts = [int(found[4]), month, day]
    with suppress(ValueError):
        if parts and parts[0] >= 1000 and date(*[*parts, 1, 1][:3]):
            return "-".join(f"{part:02}" for part in parts)
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
    for given, plain in _WORDED.items():
        for layout in (given, given.replace("%B", "%b")):
            with suppress(ValueError):
                return datetime.strptime(words, layout).strftime(plain)
    raise ValueError(f"{text[:40]!r} is not a date; write it as 2025-03-14, 2025-03 or 2025")


def as_far_as_given(plain: str, quote: str) -> str:
    """Drops a month or a day that the quote lacks, since models tend to turn 2025 into 2025-01-01."""
    year, *rest = plain.split("-")
    numbers = {int(number) for number in re.findall(r"(?<!\d)\d\d?(?!\d)", quote)}
    if not rest or not (int(rest[0]) in numbers or re.search(rf"\b{calendar.month_abbr[int(rest[0])]}", quote, re.I)):
        return year
    return plain if int(rest[-1]) in numbers else f"{year}-{rest[0]}"


def span(plain: str) -> tuple[date, date]:
    """Returns the first and the last day that a normalised date may stand for."""
    year, *rest = map(int, plain.split("-"))
    month = rest[0] if rest else 12
    last = date(year, month, rest[1] if len(rest) == 2 else calendar.monthrange(year, month)[1])
    return date(year, *[*rest, 1, 1][:2]), last


def earlier(first: str | None, second: str | None) -> str | None:
    """Returns whichever of two dates ends sooner. Of a month and a day in it, that is the day."""
    return min(filter(None, (first, second)), key=lambda each: (span(each)[1], -len(each)), default=None)
