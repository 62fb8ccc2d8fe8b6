"""The options for reading a user's table, and the error that asks for one when the file is ambiguous."""

import shlex
from dataclasses import dataclass, replace
from typing import Self

from proctor.core.errors import ProctorError
from proctor.core.text import first_few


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
