"""The kinds of cell. `str(cell)` is the one wording of each, and `fields` its unrounded values."""

from dataclasses import dataclass
from typing import Literal

from proctor.core.text import printable
from proctor.core.units import format_duration
from proctor.reports.figures import Rate
from proctor.reports.statistics import Estimate

Unit = Literal["share", "percentile", "ratio", "score", "dollars", "seconds"]
Value = str | int | float | bool | None

NOTHING = "-"
NOISY = "‡"
"""Marks a figure that counts medals within the noise."""
_UNITS: dict[str, Unit] = {"percentile": "percentile", "anchored": "ratio", "normalised": "ratio"}
_DECIMALS = {"share": 1, "percentile": 1, "ratio": 3}
_LONGEST = 100


def unit_of(measure: str) -> Unit:
    return _UNITS.get(measure, "share")


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shortened(text: str, width: int = _LONGEST) -> str:
    """One printable line. The middle goes, since labels differ at their ends."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: (width - 1) // 2].rstrip()}…{line[-(width // 2) :].lstrip()}"


def in_words(value: float | None, unit: Unit) -> str:
    if value is None:
        return NOTHING
    if unit == "dollars":
        return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"
    if unit == "seconds":
        return format_duration(value)
    return _digits(value, unit, 5) + "%" * (unit == "share")


def _digits(value: float, unit: Unit, significant: int) -> str:
    if unit not in _DECIMALS or abs(value) >= 1e6:
        return f"{value:z.{significant}g}"
    return f"{value * (100 if unit == 'share' else 1):z.{_DECIMALS[unit]}f}"


@dataclass(frozen=True)
class Text:
    value: str | None

    def __str__(self) -> str:
        return shortened(self.value or "") or NOTHING

    def fields(self) -> dict[str, Value]:
        return {"": self.value}


@dataclass(frozen=True)
class Flag:
    value: bool | None

    def __str__(self) -> str:
        return {True: "yes", False: "no", None: NOTHING}[self.value]

    def fields(self) -> dict[str, Value]:
        return {"": self.value}


@dataclass(frozen=True)
class Count:
    value: int | None
    of: int | None = None

    def __str__(self) -> str:
        return NOTHING if self.value is None else f"{self.value:,}" + ("" if self.of is None else f"/{self.of:,}")

    def fields(self) -> dict[str, Value]:
        return {"": self.value}


@dataclass(frozen=True)
class Number:
    value: float | None
    unit: Unit = "score"

    def __str__(self) -> str:
        return in_words(self.value, self.unit)

    def fields(self) -> dict[str, Value]:
        return {"": self.value}


@dataclass(frozen=True)
class Mean:
    """With its standard error, if there is one. A mean over `tasks` also carries its 95% interval."""

    mean: float | None
    sem: float | None = None
    unit: Unit = "score"
    low: float | None = None
    high: float | None = None
    tasks: int | None = None
    within_noise: int = 0

    @classmethod
    def of(cls, figure: Rate | Estimate | None, unit: Unit = "score") -> "Mean":
        if figure is None or figure.mean is None:
            return cls(None, unit=unit)
        if isinstance(figure, Rate):
            return cls(figure.mean, figure.sem, unit, figure.low, figure.high, figure.tasks, figure.within_noise)
        return cls(figure.mean, figure.sem, unit)

    def __str__(self) -> str:
        error = "" if self.sem is None else f" ± {_digits(self.sem, self.unit, 2)}"
        return in_words(self.mean, self.unit) + error + f" {NOISY}" * bool(self.within_noise)

    def fields(self) -> dict[str, Value]:
        return {name: getattr(self, name) for name in ("mean", "sem", "low", "high", "tasks", "within_noise")}

    @property
    def interval(self) -> "IntervalCell":
        return IntervalCell(self.low, self.high, self.unit)


@dataclass(frozen=True)
class IntervalCell:
    low: float | None
    high: float | None
    unit: Unit

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return NOTHING
        return f"{in_words(self.low, self.unit)} to {in_words(self.high, self.unit)}"

    def fields(self) -> dict[str, Value]:
        return {"low": self.low, "high": self.high}


Cell = Text | Flag | Count | Number | Mean | IntervalCell
