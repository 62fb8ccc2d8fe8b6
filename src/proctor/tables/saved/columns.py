"""Inferring what each column holds, and normalizing its cells. Cells stay text, so that no digit is lost."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat
from typing import Literal

import polars as pl

from proctor.core.text import counted, first_few, quoted
from proctor.core.threads import usable_cores
from proctor.tables import dates
from proctor.tables.missing import missing_among_figures, missing_among_words
from proctor.tables.numbers import COULD_BE_THOUSANDS, MARKS, spell_numbers, units_in
from proctor.tables.saved.options import AmbiguityError, Choice, ReadOptions

Kind = Literal["number", "date", "code", "text"]

_MOSTLY = 0.9
"""A column with this share of numbers or dates is taken to be one of them, with faults."""
_SAMPLE = 500
_MAX_THREADS = 4
_LEADING_ZERO = r"^0[0-9]+$"
_DECIMAL_COMMA = r"^-?[0-9]+,[0-9]+$"
_NAMES_A_DATE = re.compile(
    r"(?<![A-Za-z])(?i:date|datum|fecha|datetime|timestamp)(?![a-z])|[a-z]Date(?![a-z])|^(?i:ds|day|week|month)$"
)
_CALENDAR_STEPS = ({7}, {28, 30, 31}, {29, 30, 31}, {28, 29, 30, 31}, {90, 91, 92})
"""The days between weeks, months and quarters."""


@dataclass
class TypedColumn:
    cells: pl.Series
    kind: Kind
    unit: str = ""
    notes: list[str] = field(default_factory=list)
    """Each has {} where the names of columns go."""
    shows: str | None = None
    """The decimal mark or the order of dates that its cells prove."""


@dataclass
class _AmbiguousColumn:
    """A column with several valid parses that give different results."""

    ways: dict[str, TypedColumn]
    error: AmbiguityError
    is_plain: bool = False
    """Whether its cells are all like 1.234, as programs write decimals."""


def read_columns(cells: Sequence[pl.Series], options: ReadOptions, *, trust_points: bool) -> list[TypedColumn]:
    """Infer and normalize each column. With `trust_points`, 1.234 has decimals unless a cell or a flag disagrees."""
    with ThreadPoolExecutor(min(usable_cores(), _MAX_THREADS)) as pool:
        found = list(pool.map(_read_column, cells, repeat(options)))
    shown = {each.shows for each in found if isinstance(each, TypedColumn)}
    columns = []
    for each in found:
        if isinstance(each, _AmbiguousColumn):
            ways = each.ways.keys()
            meant = ways & {options.decimal, options.date_order} or ways & shown
            if len(meant) != 1 and trust_points and each.is_plain and "comma" not in shown:
                meant = {"point"}
            if len(meant) != 1:
                raise each.error
            each = each.ways[str(meant.pop())]
        columns.append(each)
    return columns


def _read_column(cells: pl.Series, options: ReadOptions) -> TypedColumn | _AmbiguousColumn:
    if cells.name in options.text:
        return TypedColumn(cells.replace("", None), "text")
    if options.missing:
        cells = _without(cells, cells.str.strip_chars().is_in(options.missing))
    if plain := _plain_numbers(cells, options):
        return plain
    if dates.are_iso(cells):
        return TypedColumn(cells, "date")
    written = cells.drop_nulls().unique(maintain_order=True)
    values = written.str.strip_chars().str.replace(r'^="(.*)"$', "${1}")
    is_missing = missing_among_figures(values)
    figures = _without(values, is_missing)
    found = None
    if figures.count():
        # By rows, since a few distinct faults weigh little in a column of few distinct numbers.
        sample = cells.drop_nulls().gather_every(max(1, cells.count() // _SAMPLE)).str.strip_chars()
        sample = sample.filter(~missing_among_figures(sample))
        sample = sample if len(sample) else figures.drop_nulls().head(_SAMPLE)
        found = _numbers(figures, sample, options) or _dates(figures, sample, options)
    if found is None:
        is_missing = missing_among_words(values)
        found = _words(_without(values, is_missing))
    for column in found.ways.values() if isinstance(found, _AmbiguousColumn) else [found]:
        column.notes += _missing_notes(values.filter(is_missing))
        changed = column.cells.ne_missing(written)
        column.cells = cells.replace(written.filter(changed), column.cells.filter(changed)) if changed.any() else cells
    return found


def _without(cells: pl.Series, unwanted: pl.Series) -> pl.Series:
    return pl.select(pl.when(~unwanted).then(cells).alias(cells.name)).to_series() if unwanted.any() else cells


def _missing_notes(words: pl.Series) -> list[str]:
    return [f"Read {quoted(word)} as missing in {{}}." for word in words.unique().sort() if word]


def _plain_numbers(cells: pl.Series, options: ReadOptions) -> TypedColumn | None:
    """Parse a column of ordinary numbers without looking at each distinct cell, or return None."""
    head = cells.head(_SAMPLE)
    mark = "comma" if head.str.contains(_DECIMAL_COMMA).any() else "point"
    if mark == "comma":
        if cells.str.contains(".", literal=True).any():
            return None
        cells = cells.str.replace(",", ".", literal=True)
    elif not head.cast(pl.Float64, strict=False).count():
        return None
    numbers, notes = cells.cast(pl.Float64, strict=False), ["Read decimal commas in {}."] * (mark == "comma")
    if numbers.is_finite().sum() < cells.count():
        is_other = ~numbers.is_finite().fill_null(False) & cells.is_not_null()
        others = cells.filter(is_other).unique().str.strip_chars()
        if not missing_among_figures(others).all():
            return None
        cells, numbers = _without(cells, is_other), _without(numbers, is_other)
        notes += _missing_notes(others)
    if not cells.count():
        return None
    has_points = any(each.str.contains(".", literal=True).any() for each in (cells.head(_SAMPLE), cells))
    if has_points:
        if all(each.str.contains(COULD_BE_THOUSANDS).all() for each in (cells.head(_SAMPLE), cells)):
            return None
    elif cells.name not in options.number and (cells.str.starts_with("0") & (cells != "0")).any():
        return None
    return _as_dates_if_meant(TypedColumn(cells, "number", "", notes, mark if has_points else None), numbers, options)


def _numbers(values: pl.Series, sample: pl.Series, options: ReadOptions) -> TypedColumn | _AmbiguousColumn | None:
    name, is_forced = values.name, values.name in options.number
    if not is_forced:
        is_padded = values.str.contains(_LEADING_ZERO).any() and not values.str.contains("[.,]").any()
        if is_padded and values.str.contains(r"^[0-9]+$").all():
            return TypedColumn(values, "code", notes=["Kept {} as codes, for the leading zeros."])
        either = pl.select(pl.coalesce(*spell_numbers(sample).values())).to_series()
        if is_padded or either.count() < _MOSTLY * len(sample):
            return None
    spelled = spell_numbers(values)
    first = next(iter(spelled.values()))
    as_text = Choice("keep the column as it is written", "text", name)
    notes = _faults(values, first, "number", is_forced)
    units = units_in(values.filter(first.is_not_null()))
    if len([unit for unit in units if unit]) > 1 or units == ["", "%"]:
        if not is_forced:
            signs = " and ".join(unit or "none" for unit in units)
            as_numbers = Choice("drop the signs", "number", name)
            raise AmbiguityError(f"The numbers in {quoted(name)} have different signs: {signs}.", as_text, as_numbers)
        notes.append("Dropped the differing signs in {}.")
        units = []
    if unit := "".join(units):
        notes.append(f"Dropped the sign {unit} in {{}}; the numbers are as written.")

    def column(mark: str) -> TypedColumn:
        own = list(notes)
        if mark == "comma" and values.str.contains(",", literal=True).any():
            own.append("Read decimal commas in {}.")
        if values.str.contains(rf"[0-9][{',' if mark == 'point' else '.'}\s'\u2019][0-9]").any():
            own.append("Dropped the marks between thousands in {}.")
        found = TypedColumn(spelled[mark].rename(name), "number", unit, own, mark if len(spelled) == 1 else None)
        return _as_dates_if_meant(found, found.cells.cast(pl.Float64), options)

    if len(spelled) == 1 or spelled["point"].equals(spelled["comma"]):
        return column(next(iter(spelled)))
    at = spelled["point"].ne_missing(spelled["comma"]).arg_true()[0]
    choices = [Choice(f"it is {spelled[mark][at] or 'no number'}", "decimal", mark) for mark in MARKS]
    cause = f"In {quoted(name)}, the mark in {quoted(values[at])} could stand before decimals or between thousands."
    is_plain = unit in ("", "%") and not values.str.contains(",", literal=True).any()
    return _AmbiguousColumn({mark: column(mark) for mark in MARKS}, AmbiguityError(cause, *choices, as_text), is_plain)


def _faults(values: pl.Series, parsed: pl.Series, kind: str, is_forced: bool) -> list[str]:
    """Raise AmbiguityError for cells that are not of the column's kind, or note them if a flag made them missing."""
    faulty = values.filter(values.is_not_null() & parsed.is_null())
    if faulty.is_empty():
        return []
    examples = first_few([quoted(cell) for cell in faulty.head(5)], len(faulty))
    if is_forced:
        return [f"Read {examples} as missing in {{}}."]
    raise AmbiguityError(
        f"The column {quoted(values.name)} holds {kind}s, but also {counted(len(faulty), 'value')} "
        f"that cannot be read like the rest: {examples}.",
        Choice("count those as missing", kind, values.name),
        Choice("keep the column as it is written", "text", values.name),
    )


def _as_dates_if_meant(column: TypedColumn, numbers: pl.Series, options: ReadOptions) -> TypedColumn:
    name = column.cells.name
    if name in options.number or column.unit:
        return column
    if name not in options.date:
        if not numbers.head(_SAMPLE).is_between(dates.SERIALS[0], 21_001_231).all():
            return column
        are_serials = numbers.is_between(*dates.SERIALS).all()
        steps = numbers.head(_SAMPLE).unique().sort().diff().drop_nulls()
        is_meant = _NAMES_A_DATE.search(name) or (len(steps) >= 10 and set(steps) in _CALENDAR_STEPS)
        if not (is_meant and (are_serials or numbers.is_between(19_000_101, 21_001_231).all())):
            if are_serials and numbers.is_between(36_526, 51_136).all():  # 2000 to 2039
                column.notes.append("Kept {} as numbers. If they are a spreadsheet's dates, pass --date.")
            return column
    times = dates.from_numbers(numbers)
    if name not in options.date and times.count() < numbers.count():
        return column
    faults = _faults(column.cells, times, "date", is_forced=True)
    notes = [*column.notes, *faults, "Read the numbers in {} as dates. --number keeps them."]
    return TypedColumn(dates.spell_dates(times).rename(name), "date", notes=notes)


def _dates(values: pl.Series, sample: pl.Series, options: ReadOptions) -> TypedColumn | _AmbiguousColumn | None:
    name, is_forced = values.name, values.name in options.date
    if dates.are_iso(values):
        return TypedColumn(values, "date")
    if not is_forced:
        if sample.str.contains(r"[0-9]{2}").sum() < _MOSTLY * len(sample):
            return None
        if pl.select(pl.coalesce(*dates.parse_dates(sample).values())).to_series().count() < _MOSTLY * len(sample):
            return None
    parsed = dates.parse_dates(values)
    # 31/01/24 could be a day in 2031, but hardly anyone writes the year first with slashes or dots.
    if len(parsed) > 1 and options.date_order != "year-first" and not values.str.contains(r"^\d\d-").any():
        parsed.pop("year-first", None)
    first = next(iter(parsed.values()))
    notes = _faults(values, first, "date", is_forced)
    if values.str.contains(r":\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?$").any():
        notes.append("Turned the times in {} into UTC.")
    if values.str.contains(r"^\d\d?[-/. ]\w+[-/. ]\d\d\b").any():
        notes.append("Read two-digit years in {} as 1969 to 2068.")

    def column(order: str, how: str) -> TypedColumn:
        spelled = dates.spell_dates(parsed[order]).rename(name)
        shows = order if len(parsed) == 1 else None
        return TypedColumn(spelled, "date", notes=[*notes, f"Wrote the {how}dates in {{}} in ISO form."], shows=shows)

    differing = [each.ne_missing(first) for each in parsed.values() if not each.equals(first)]
    if not differing:
        order = next(iter(parsed))
        return column(order, f"{order} " if len(parsed) == 1 else "")
    at = differing[0].arg_true()[0]
    choices = [
        Choice(f"{each[at]:%Y-%m-%d}" if each[at] else "no date", "date_order", order) for order, each in parsed.items()
    ]
    cause = f"In {quoted(name)}, {quoted(values[at])} could be more than one date."
    return _AmbiguousColumn({order: column(order, f"{order} ") for order in parsed}, AmbiguityError(cause, *choices))


def _words(values: pl.Series) -> TypedColumn:
    if values.count() <= 6 and (lower := values.str.to_lowercase()).is_in(["true", "false"]).all():
        return TypedColumn(lower, "text")
    if values.str.len_bytes().sum() != values.str.len_chars().sum():
        values = values.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return TypedColumn(values, "text")
