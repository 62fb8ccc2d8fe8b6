"""Durations and sizes as people write them."""

import math
import re
from collections.abc import Iterable

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_NUMBER = r"(\d+(?:\.\d+)?)\s*"
_LONGEST = 366 * 86400
_LARGEST = 2**60


def parse_duration(value: object) -> float:
    """Returns seconds, from a number of seconds or from text such as `90s`, `30m` or `1h30m`."""
    text = str(value).strip().lower()
    seconds = math.nan
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif re.fullmatch(rf"({_NUMBER}[smhd]\s*)+", text):
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(rf"{_NUMBER}([smhd])", text))
    if not 0 < seconds <= _LONGEST:
        raise ValueError(f"{value!r} is not a duration; write one such as 90s, 30m or 24h")
    return seconds


def parse_size(value: object) -> int:
    """Returns bytes, from a number of bytes or from text such as `512MB`. Units are powers of 1,024."""
    match = re.fullmatch(rf"{_NUMBER}([kmgt]?)(?:i?b)?", str(value).strip().lower())
    size = int(float(match[1]) * _BYTES[match[2]]) if match else 0
    if not 0 < size <= _LARGEST:
        raise ValueError(f"{value!r} is not a size; write one such as 512MB or 4GB")
    return size


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, 1 if seconds >= 1 else 2):g}s"
    hours, rest = divmod(round(seconds), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)


def format_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 1024:
            return f"{round(size, 1):g} {unit}"
        size /= 1024
    return f"{round(size, 1):g} TB"


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Returns the sum of costs in dollars, or None if any of them is unknown."""
    each = list(costs)
    return None if None in each else sum(filter(None, each), 0.0)
