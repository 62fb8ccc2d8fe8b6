"""Parsing the cells of a graded table as numbers, and normalizing ids and labels."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from proctor.core.text import quoted
from proctor.tables.errors import TableError
from proctor.tables.numbers import COULD_BE_THOUSANDS, spell_numbers
from proctor.tables.reader import DataTable

WHOLE_NUMBER = r"^-?\d+$"
"""Matches an integer as `plain_spelling` writes it."""

YEAR_FIRST = r"^\d{4}(-\d\d|-?Q\d|-W\d\d)"
"""Matches a date that sorts correctly as text."""


def numbers(
    table: DataTable,
    column: str,
    *,
    booleans: bool = False,
    shares: bool = False,
    usual: Callable[[], pl.Series | None] = lambda: None,
) -> pl.Series:
    """Parse a column as floats, with null where a cell is not a number. Adds to the table's notes.

    `shares` are between 0 and 1, so that 12.5% is 0.125. `usual` gives numbers of the size that is expected.
    Raises TableError if nothing shows whether the mark in 1,234 is a decimal mark or a thousands separator.
    """
    cells = table.frame[column]
    if cells.dtype == pl.Float64:
        return cells
    cells = cells.str.strip_chars()
    if booleans and (words := cells.str.to_lowercase()).is_in(["true", "false"]).any():
        cells = words.replace({"true": "1", "false": "0"})
        table.notes.append("Read true and false as 1 and 0.")
    has_comma, has_point = (cells.str.contains(mark, literal=True).any() for mark in ",.")
    pointed = cells.str.replace(",", ".", literal=True) if has_comma else cells
    plain = pointed.cast(pl.Float64, strict=False)
    is_plain = plain.count() == (cells != "").sum()
    is_marked = has_comma or (has_point and table.separator == ";")  # only there may a point mark thousands
    if is_plain and has_comma and has_point:
        raise _unclear(cells, cells.str.contains(",", literal=True))
    if is_plain and not (is_marked and pointed.str.contains(COULD_BE_THOUSANDS).all()):
        table.notes += ["Read decimal commas."] if has_comma else []
        return plain
    ways = {mark: each.cast(pl.Float64) for mark, each in spell_numbers(cells).items()}
    mark, *alternatives = ways
    if is_marked and alternatives and (differs := ways["point"].ne_missing(ways["comma"])).any():
        as_decimals = "comma" if has_comma else "point"
        marks = [as_decimals] if shares else _likely_marks(ways, differs, usual())
        if len(marks) != 1:
            raise _unclear(cells, differs)
        mark = marks[0]
    table.notes.append(f"Read numbers as a spreadsheet shows them, with decimal {mark}s.")
    number, is_percent = pl.lit(ways[mark]), pl.lit(cells).str.normalize("NFKC").str.contains("%", literal=True)
    read = pl.when(is_percent).then(number / 100 if shares else None).otherwise(number)
    return pl.select(pl.coalesce(read, pl.when(~plain.is_finite()).then(plain))).to_series()


def are_numbers(cells: pl.Series) -> bool:
    """Return whether every cell is a plain number. A list such as `1 100` is not, though it could be read as one."""
    return not cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).has_nulls()


def _unclear(cells: pl.Series, is_unclear: pl.Series) -> TableError:
    unclear = cells.filter(is_unclear)
    return TableError(
        f"In column {quoted(cells.name)} a mark could stand for decimals or thousands, as in {quoted(unclear[0])} "
        f"({len(unclear):,} such). Write plain numbers with a decimal point, and separate the cells by commas."
    )


def _likely_marks(ways: dict[str, pl.Series], differs: pl.Series, usual: pl.Series | None) -> list[str]:
    """Return the decimal marks that give numbers of the usual size. The two readings differ a thousandfold."""
    if usual is None:
        return []
    sizes, least = usual.abs().drop_nulls(), differs.sum() / len(differs) / 10
    read = {mark: way.filter(differs).abs().drop_nulls().to_numpy() for mark, way in ways.items()}
    near = {mark: sizes.is_between(each.min() / 10, each.max() * 10) for mark, each in read.items() if len(each)}
    return [mark for mark, is_near in near.items() if is_near.sum() > least * len(sizes)]


def value_codes(cells: pl.Series) -> NDArray[np.intp]:
    """Number the distinct values from 0, in sorted order. No cell may be null."""
    return cells.rank("dense").to_numpy().astype(np.intp) - 1


def normalize_cells(cells: pl.Expr) -> pl.Expr:
    """Normalize equivalent cells: 007, 7.0 and 7e0 become 7, True becomes 1, and midnight becomes its date."""
    cells = cells.str.strip_chars()
    number = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_scientific = cells.str.contains(r"^[+-]?[\d.,]+[eE][+-]?\d+$") & (number.abs() < 2**53)
    cells = pl.when(is_scientific).then(number.cast(pl.String)).otherwise(cells)
    lower = cells.str.to_lowercase()
    return (
        # By text, not by value: a float cannot hold a long id.
        pl.when(cells.str.contains(r"^[+-]?\d+(\.0*|,0{1,2})?$"))
        .then(cells.str.replace(r"^(?:\+|(-))?0*(\d+).*$", "${1}${2}").replace("-0", "0"))
        .when(cells.str.contains(r"^[+-]?\d*[.,]\d+$"))
        .then(cells.str.replace(",", ".", literal=True).str.replace(r"^(?:\+|(-))?0*(\d*\.\d+?)0*$", "${1}${2}"))
        .when(lower.is_in(["true", "false"]))
        .then((lower == "true").cast(pl.Int8).cast(pl.String))
        .when(cells.str.contains(r"^\d{4}[-/]\d\d[-/]\d\d($|[T ]\d\d:\d\d)"))
        .then(
            cells.str.replace_many(["T", "/"], [" ", "-"])
            .str.replace(r"(Z|\+00:?00)$", "")
            .str.replace(r"( \d\d:\d\d):00(?:\.0+)?$|( \d\d:\d\d:\d\d)\.0+$", "${1}${2}")
            .str.strip_suffix(" 00:00")
        )
        .otherwise(cells)
    )
