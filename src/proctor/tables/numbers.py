"""Numbers as people write them: with decimal commas, marks between thousands, and currency or percent signs."""

import re

import polars as pl

MARKS = ("point", "comma")
COULD_BE_THOUSANDS = r"^[+-]?([1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)$"
"""Matches a number that does not show whether its point, if it has one, marks decimals."""
_UNIT = r"(?:(?:US|[ACR])?\p{Sc}|%|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|kr\.?|zł)"
_FIGURE = re.compile(r"[-+−($€£¥\s]*[.,]?\d[-+\d\s.,:/'’%)$€£¥eETZ]*")  # noqa: RUF001


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+"
    if thousands == ",":
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # as written in India
    return rf"^[+-]?(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


def best_parses(ways: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Keep the parses of a column that leave the fewest cells null."""
    best = max(each.count() for each in ways.values())
    return {name: each for name, each in ways.items() if each.count() == best}


def units_in(cells: pl.Series) -> list[str]:
    """Return the currency and percent signs in a column. An empty string means a cell without one."""
    return sorted(cells.str.normalize("NFKC").str.extract(f"({_UNIT})").fill_null("").unique())


def spell_numbers(cells: pl.Series) -> dict[str, pl.Series]:
    """For each decimal mark, rewrite the cells as plain numbers, or null. No digit is changed.

    A mark that parses fewer cells than the other is left out.
    """
    bare = (
        cells.str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace(rf"^([-+(]?) ?{_UNIT} ?| ?{_UNIT}(\)?)$", "${1}${2}")
        .str.replace(r"^\(([0-9.,' ]*[0-9])\)$|^([0-9.,' ]+[.,][0-9]+)-$", "-${1}${2}")
    )
    spelled = {}
    for mark, (decimal, thousands) in zip(MARKS, ((".", ","), (",", ".")), strict=True):
        plain = bare.str.replace_many([thousands, " ", "'", decimal], ["", "", "", "."]).str.strip_prefix("+")
        spelled[mark] = pl.select(pl.when(bare.str.contains(_pattern(decimal, thousands))).then(plain)).to_series()
    return best_parses(spelled)


def is_figure(cell: str) -> bool:
    """Return whether a cell looks like a number or a date."""
    return bool(_FIGURE.fullmatch(cell.strip()))
