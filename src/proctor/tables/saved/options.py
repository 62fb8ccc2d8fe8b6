"""The flags that say how to read a user's table, the columns that they name, and the error that asks for one."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.text import first_few, listed, quoted


@dataclass(frozen=True)
class Choice:
    meaning: str
    setting: str
    value: str | int

    @property
    def flag(self) -> str:
        return f"--{self.setting.replace('_', '-')} {shlex.quote(str(self.value))}"


class AmbiguityError(ProctorError):
    """The input has several possible meanings. Each of `choices` is a flag that picks one."""

    def __init__(self, cause: str, *choices: Choice) -> None:
        ways = first_few([f"{choice.flag} ({choice.meaning})" for choice in choices])
        super().__init__(f"{cause} Pass one of: {ways}.")
        self.cause, self.choices = cause, choices


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a user's table. Each field is the `task new` flag of that name."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    """Counted from 1; 0 if there is none."""
    last_row: str | None = None
    totals: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The column names given in flags, which help to find the header and the encoding."""
        return (*self.text, *self.number, *self.date, *self.drop)

    def answered(self, choice: Choice) -> Self:
        old = getattr(self, choice.setting)
        return replace(self, **{choice.setting: (*old, choice.value) if isinstance(old, tuple) else choice.value})  # type: ignore[arg-type]


def loosely_folded(name: str) -> str:
    """Return a name without letter case, spaces, dashes or underscores, for matching what a user typed."""
    return re.sub(r"^# |[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(name: str, names: Sequence[str], flag: str) -> str:
    """Return the column that a flag means, whatever its letter case and spacing."""
    alike = [name] if name in names else [each for each in names if loosely_folded(each) == loosely_folded(name)]
    if len(alike) == 1:
        return alike[0]
    raise ProctorError(
        f"{flag}: the table has no column {quoted(name)}.{did_you_mean(name, names)} "
        f"It has {listed(names)}. If those are not its names, pass --header-row N."
    )


def free_name(name: str, taken: Collection[str]) -> str:
    """Return the name, with a number added if it is taken in any letter case."""
    used = {each.casefold() for each in taken}
    candidates = (f"{name}_{number}" if number else name for number in range(len(used) + 1))
    return next(each for each in candidates if each.casefold() not in used)
