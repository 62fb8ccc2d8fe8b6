"""Reading one file of any readable format as tables of text."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from proctor.authoring.checks.containers import GivenFile
from proctor.authoring.checks.formats import as_text, head_of_file, is_media
from proctor.core.units import format_size
from proctor.metrics.inputs import Array
from proctor.tables.errors import TableError
from proctor.tables.size_limit import require_room_for
from proctor.tables.whole import read_keyed, read_parquet, spelled_as

MAX_TEXT_SIZE = 2**26
_MOST_COLUMNS = 2000
_FEWEST_ENTRIES, _MOST_PARENTS = 3, 200


def tables_in(file: GivenFile, ids: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each table with its name. If something is left unread, raise an error after the rest."""
    if file.format == "npy":
        yield from ((file.name, table) for table in _array(file.path))
    elif file.format in ("parquet", "arrow"):
        table = read_parquet(file.path) if file.format == "parquet" else pl.read_ipc(file.path.read_bytes())
        yield from _typed_table(file.name, spelled_as(table, [*ids, *names]))
    elif file.format == "text" and (document := _json(file.path)) is not None:
        yield from ((name, spelled_as(table, [*ids, *names])) for name, table in _collections(file.name, document))
    elif file.format == "text" and file.path.suffix not in (".py", ".md", ".html", ".xml", ".sample"):
        with suppress(TableError):  # it is then scanned as text
            yield file.name, _with_first_row(read_keyed(file.path, ids, names))


def text_in(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_SIZE:
        raise ValueError(f"it is no plain table, and is larger than {format_size(MAX_TEXT_SIZE)}")
    return as_text(path.read_bytes())


def array_in(path: Path) -> Array:
    if b"'|O'" in head_of_file(path).partition(b"\n")[0]:
        raise ValueError("it holds pickled objects, and loading them could run code")
    array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    return array


def holds_images(path: Path) -> bool:
    """Return whether each row of an array is a grid of many values, as an image or a recording is."""
    array = array_in(path)
    return array.ndim > 2 and array.size >= 64 * len(array)


def _with_first_row(table: pl.DataFrame) -> pl.DataFrame:
    """A first line of numbers that do not simply count the columns is a row, and no header."""
    first = pl.Series(table.columns).str.replace(r"_duplicated_\d+$", "")
    numbers = first.cast(pl.Float64, strict=False)
    if not table.width or numbers.has_nulls() or (table.width > 2 and (numbers.diff().drop_nulls() == 1).all()):
        return table
    table = pl.concat([pl.DataFrame([first.to_list()], schema=table.schema, orient="row"), table])
    return table.rename({name: f"number {at}" for at, name in enumerate(table.columns, 1)})


def _array(path: Path) -> Iterator[pl.DataFrame]:
    array = array_in(path)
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


def _typed_table(name: str, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Structs become columns, and each column of lists becomes a table with a row for each item."""
    while structs := [column for column, kind in table.schema.items() if kind == pl.Struct]:
        table = table.unnest(structs, separator=".")
    lists = [column for column, kind in table.schema.items() if kind.is_nested()]
    binary = [column for column, kind in table.schema.items() if kind == pl.Binary]
    plain = table.drop(lists).with_columns(pl.col(binary).bin.size(), pl.col(pl.Duration).to_physical())
    yield name, plain.cast(pl.String)
    for column in lists:
        yield from _typed_table(f"{name}/{column}", plain.with_columns(table[column]).explode(column))
    for column in binary:
        if not all(is_media(cell) for cell in table[column].drop_nulls()):
            raise ValueError(f"its column {column} holds binary data")


def _json(path: Path) -> object:
    """Return the value of a JSON or JSON Lines file, or None if it is neither."""
    if not as_text(head_of_file(path)).lstrip().startswith(("[", "{")):
        return None
    if path.stat().st_size > MAX_TEXT_SIZE:
        return None  # plain records are then read as any other table
    text = text_in(path)
    with suppress(ValueError):
        return json.loads(text)
    with suppress(ValueError):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return None


def _collections(name: str, value: object) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield a table for each list or mapping, with a row for each of its entries."""
    entries = _entries(value)
    is_parent = len(entries) <= _MOST_PARENTS
    if len(entries) >= _FEWEST_ENTRIES:
        rows = [dict(_cells(entry, "")) for entry in entries.values()]
        names = dict.fromkeys(column for row in rows for column in row)
        if len(names) <= _MOST_COLUMNS:
            require_room_for(len(rows), len(names))
            columns = {"its key": list(entries)} if isinstance(value, dict) else {}
            cells = {column: [row.get(column) for row in rows] for column in names}
            yield name, pl.DataFrame(columns | cells, dict.fromkeys(columns | cells, pl.String))
        elif not is_parent:
            raise ValueError(f"its records have more than {_MOST_COLUMNS:,} fields")
    for key, entry in entries.items() if is_parent else ():
        if isinstance(value, dict) or len(_entries(entry)) > 20 or len(entries) <= 20:
            yield from _collections(f"{name}/{key}", entry)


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
