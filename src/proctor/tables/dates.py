"""Parsing, ordering and formatting dates and times as people write them."""

from contextlib import suppress

import numpy as np
import polars as pl

from proctor.tables.numbers import best_parses

ORDERS = ("day-first", "month-first", "year-first")
_MONTHS = (
    "january januar januari janvier enero gennaio janeiro",
    "february februar februari février febrero febbraio fevereiro",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august augustus août agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
# A name may be cut to three or four letters. In French, "jui" could be either of two months.
_NUMBER_OF = {
    name[:length]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_CLOCK = (
    r"(?:t|,? +|,? at )(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?<fraction>[.,][0-9]+)?)?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<sign>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?$"
)
_YEAR, _ANY_YEAR, _DAY = r"(?<y>[12][0-9]{3})", r"(?<y>[12][0-9]{3}|[0-9]{2})", r"(?<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH, _NAME = r"(?<m>[0-9]{1,2})", r"(?<m>\p{L}{3,10})\.?"
_CLEAR = (
    rf"{_YEAR}[-/.年] ?{_MONTH}[-/.月] ?{_DAY}日?",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_ANY_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_ANY_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_NAME},?[-/ ]{_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}",
    rf"{_YEAR}[-/m](?<m>[0-9]{{2}})",
    rf"{_YEAR}[m年]{_MONTH}月?",
    rf"{_MONTH}[-/]{_YEAR}",
    rf"{_YEAR}[- ]?q(?<q>[1-4])",
    rf"q(?<q>[1-4])[-/ ']{_ANY_YEAR}",
    rf"(?<q>[1-4])q ?{_ANY_YEAR}",
)
_SHORT_MONTHS = (rf"{_NAME}(?:[-/ ]| ?')(?<y>[0-9]{{2}})", rf"(?<y>[0-9]{{2}})[- ]{_NAME}")
_BY_ORDER = {
    "day-first": rf"{_DAY}[-/.]{_MONTH}[-/.]{_ANY_YEAR}",
    "month-first": rf"{_MONTH}[-/.]{_DAY}[-/.]{_ANY_YEAR}",
    "year-first": r"(?<y>[0-9]{2})[-/.](?<m>[0-9]{2})[-/.](?<d>[0-9]{2})",
}
_VERSION = r"^([0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%F",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%F %T",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%FT%T",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}$": "%FT%T%.f",
}
_EXCEL_1970, _SECONDS_A_DAY = 25_569, 86_400
SERIALS = (20_000, 60_000)
"""Spreadsheets' numbers for the days from 1954 to 2064."""
_YEAR_FIRST = r"^\d{4}([-/]\d\d|-?Q\d|-W\d\d)"


def are_iso(cells: pl.Series) -> bool:
    """Return whether all cells are valid dates in one ISO form that needs no rewriting."""
    head = cells.head(1000).drop_nulls()
    for pattern, form in _ISO.items() if len(head) else []:
        if head.str.contains(pattern).all() and cells.str.contains(pattern).all():
            times = cells.str.to_datetime(form, strict=False, cache=form == "%F")
            return times.null_count() == cells.null_count() and (form == "%F" or not _are_midnights(times))
    return False


def parse_dates(cells: pl.Series) -> dict[str, pl.Series]:
    """For each order of day, month and year, parse the cells as times in UTC, or null.

    An order that parses fewer cells than another is left out.
    """
    text = cells.str.normalize("NFKC").str.to_lowercase().str.replace(_WEEKDAY, "").rename("text")
    days = text.str.replace(_CLOCK, "").str.replace(_VERSION, "")
    since_midnight = _clock(text)
    distinct = days.unique()
    clear = [*(_day(distinct, form) for form in _CLEAR), _short_months(distinct)]
    found = {}
    for order, form in _BY_ORDER.items():
        parsed = pl.select(pl.coalesce(*clear, _day(distinct, form))).to_series()
        found[order] = days.replace_strict(distinct, parsed).cast(pl.Datetime("us")) + since_midnight
    return best_parses(found)


def from_numbers(numbers: pl.Series) -> pl.Series:
    """Parse spreadsheet serials, 20240131, or seconds or milliseconds since 1970 as times. Others become null."""
    number = pl.lit(numbers)
    milliseconds = (
        pl.when(number.is_between(3000, 100_000))
        .then(((number - _EXCEL_1970) * _SECONDS_A_DAY).round() * 1000)
        .when(number.is_between(1e8, 1e10))
        .then(number * 1000)
        .when(number.is_between(1e11, 1e13))
        .then(number)
    )
    digits = pl.when(number.is_between(1e7, 3e7)).then(number).cast(pl.Int64, strict=False).cast(pl.String)
    times = (milliseconds.round().cast(pl.Int64, strict=False) * 1000).cast(pl.Datetime("us"))
    return pl.select(pl.coalesce(times, digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False))).to_series()


def spell_dates(times: pl.Series) -> pl.Series:
    """Format times in one ISO form for the whole column, so that the text sorts as the times do."""
    if _are_midnights(times):
        return times.dt.date().cast(pl.String)
    return times.dt.to_string("%F %T%.6f" if times.dt.microsecond().max() else "%F %T")


def sortable_times(cells: pl.Series) -> pl.Series | None:
    """Return values that sort in order of time, or None unless the cells are numbers or dates with the year first."""
    numbers = cells.str.strip_chars().cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    if not cells.str.contains(_YEAR_FIRST).all():
        return None
    with suppress(pl.exceptions.PolarsError):
        return cells.str.to_datetime(time_zone="UTC")
    return cells


def _are_midnights(times: pl.Series) -> bool:
    return (times == times.dt.truncate("1d")).all()


def _short_months(cells: pl.Series) -> pl.Series:
    """Parse Jan-19 as January 2019, unless the cells are closer together as days, such as the 19th of January."""
    months = pl.select(pl.coalesce(_day(cells, form) for form in _SHORT_MONTHS)).to_series()
    found = months.drop_nulls()
    days = found.dt.to_string("2000-%m-%y").str.to_date("%F", strict=False).dt.ordinal_day()
    if found.is_empty() or days.has_nulls():
        return months
    steps = found.dt.year() * 12 + found.dt.month()
    return months.clear(len(months)) if np.ptp(days.to_numpy()) < np.ptp(steps.to_numpy()) else months


def _day(days: pl.Series, form: str) -> pl.Series:
    parts = days.str.extract_groups(f"^{form}$").struct.unnest()
    year = pl.col("y").cast(pl.Int32)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    if "q" in parts:
        month = pl.col("q").cast(pl.Int32) * 3 - 2
    else:
        named = pl.col("m").replace_strict(_NUMBER_OF, default=None, return_dtype=pl.Int32)
        month = pl.coalesce(pl.col("m").cast(pl.Int32, strict=False), named)
    text = pl.format("{}-{}-{}", year, month, pl.col("d") if "d" in parts else pl.lit("1"))
    return parts.select(text.str.to_date("%Y-%m-%d", strict=False).alias("day")).to_series()


def _clock(text: pl.Series) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    of_twelve = number("hour") % 12 + 12 * (pl.col("half") == "pm").cast(pl.Int64)
    hour = pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(of_twelve)
    offset = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    micro = pl.col("fraction").str.slice(1, 6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    total = ((hour * 60 + number("minute") - offset) * 60 + number("second")) * 10**6 + micro
    is_valid = (number("hour") <= 24) & (number("minute") < 60) & (number("second") <= 60)
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    return parts.select(pl.when(is_valid).then(total).cast(pl.Duration("us"))).to_series()
