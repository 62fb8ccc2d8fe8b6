"""Turning a family's columns into text that does not depend on how polars or numpy print numbers."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from proctor.generated.draw import Table

MOST_DECIMALS = 6


def as_frame(table: Table) -> pl.DataFrame:
    """Returns a table as a polars frame."""
    if isinstance(table, pl.DataFrame):
        return table
    return pl.DataFrame([_series(name, values) for name, values in table.items()])


def as_text(table: Table) -> pl.DataFrame:
    """Returns the cells as they are written. A column of floats has as many decimals as it needs, up to six."""
    return pl.DataFrame([_text(column) for column in as_frame(table)])


def _series(name: str, values: ArrayLike) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"the column '{name}' has the shape {array.shape}, and must have one value for each row")
    if array.dtype.kind in "UO":
        return pl.Series(name, array.tolist(), pl.String)
    is_time = array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] != "D"
    return pl.Series(name, array.astype("datetime64[ms]") if is_time else array)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return _decimals(column)
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S")
    if column.dtype == pl.String:
        return column.replace("", None) if (column == "").any() else column
    return (column.cast(pl.Int8) if column.dtype == pl.Boolean else column).cast(pl.String)


def _decimals(column: pl.Series) -> pl.Series:
    values = column.to_numpy().astype(np.float64)
    is_absent = np.isnan(values)
    if (np.abs(values) >= 9e12).any():
        raise ValueError(f"the column '{column.name}' has a number that is infinite, or too large to write")
    digits, places = np.rint(np.where(is_absent, 0, values) * 10**MOST_DECIMALS).astype(np.int64), MOST_DECIMALS
    shared = int(np.gcd.reduce(digits))
    while places and shared % 10 ** (MOST_DECIMALS - places + 1) == 0:
        places -= 1
    whole, part = np.divmod(np.abs(digits) // 10 ** (MOST_DECIMALS - places), 10**places)
    text = pl.Series(whole).cast(pl.String)
    if places:
        text = text + "." + pl.Series(part + 10**places).cast(pl.String).str.slice(1)
    if (digits < 0).any():
        text = ("-" + text).zip_with(pl.Series(digits < 0), text)
    return (text.scatter(np.flatnonzero(is_absent), None) if is_absent.any() else text).alias(column.name)
