"""Turning arrays, nested JSON and nested columns into flat tables of text."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from proctor.tables.size_limit import require_room_for

_MAX_COLUMNS = 2000
_MIN_ENTRIES, _MAX_PARENTS = 3, 200


def read_array(path: Path) -> NDArray[Any]:
    with path.open("rb") as file:
        if b"'|O'" in file.readline(8192):
            raise ValueError("it holds pickled objects, and loading them could run code")
    array: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    return array


def array_tables(path: Path) -> Iterator[pl.DataFrame]:
    """Yield a NumPy file's array as a table, unless it is empty."""
    array = read_array(path)
    if not (array.ndim and array.size):
        return
    if array.dtype.names:
        yield pl.DataFrame({name: array[name].ravel().astype(str) for name in array.dtype.names})
        return
    rows = array.reshape(len(array), -1)
    if array.ndim == 2 and len(rows) <= 16 < rows.shape[1]:  # a few columns, stacked as rows
        rows = rows.T
    require_room_for(*rows.shape)
    cells = rows.astype(rows.dtype.newbyteorder("=") if rows.dtype.kind in "biuf" else str)
    yield pl.DataFrame(cells, [f"number {at + 1}" for at in range(rows.shape[1])], orient="row").cast(pl.String)


def flattened(name: str, table: pl.DataFrame, is_known: Callable[[bytes], bool]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield a table with structs as columns, then a table for each column of lists, with a row for each item.

    Raises ValueError after the rest if a binary cell is not accepted by `is_known`.
    """
    while structs := [column for column, kind in table.schema.items() if kind == pl.Struct]:
        table = table.unnest(structs, separator=".")
    lists = [column for column, kind in table.schema.items() if kind.is_nested()]
    binary = [column for column, kind in table.schema.items() if kind == pl.Binary]
    plain = table.drop(lists).with_columns(pl.col(binary).bin.size(), pl.col(pl.Duration).to_physical())
    yield name, plain.cast(pl.String)
    for column in lists:
        yield from flattened(f"{name}/{column}", plain.with_columns(table[column]).explode(column), is_known)
    for column in binary:
        if not all(is_known(cell) for cell in table[column].drop_nulls()):
            raise ValueError(f"its column {column} holds binary data")


def json_tables(name: str, value: object) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield a table for each list or mapping in a JSON value, with a row for each of its entries."""
    entries = _entries(value)
    is_parent = len(entries) <= _MAX_PARENTS
    if len(entries) >= _MIN_ENTRIES:
        rows = [dict(_cells(entry, "")) for entry in entries.values()]
        names = dict.fromkeys(column for row in rows for column in row)
        if len(names) <= _MAX_COLUMNS:
            require_room_for(len(rows), len(names))
            columns = {"its key": list(entries)} if isinstance(value, dict) else {}
            cells = {column: [row.get(column) for row in rows] for column in names}
            yield name, pl.DataFrame(columns | cells, dict.fromkeys(columns | cells, pl.String))
        elif not is_parent:
            raise ValueError(f"its records have more than {_MAX_COLUMNS:,} fields")
    for key, entry in entries.items() if is_parent else ():
        if isinstance(value, dict) or len(_entries(entry)) > 20 or len(entries) <= 20:
            yield from json_tables(f"{name}/{key}", entry)


def _entries(value: object) -> dict[str, object]:
    if isinstance(value, list):
        return {str(at): entry for at, entry in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _cells(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list | dict):
        for key, entry in _entries(value).items():
            yield from _cells(entry, f"{path}.{key}" if path else key)
    elif value is not None:
        yield path or "its value", str(value).encode(errors="replace").decode()
