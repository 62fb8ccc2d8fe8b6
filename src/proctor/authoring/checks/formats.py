"""Detecting a file's format from its first bytes, since a name can mislead, and reading it as text or as tables."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from proctor.core.encoding import decode
from proctor.core.text import well_formed
from proctor.core.units import format_size
from proctor.metrics.inputs import Array
from proctor.tables.errors import TableError
from proctor.tables.task_tables import read_keyed, read_parquet, with_column_names
from proctor.tables.unpack import head_of, require_room_for

_HEAD_SIZE, _MAX_TEXT_SIZE = 8192, 2**26

_SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(\0|  \0)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "git pack": rb"PACK\0\0\0[\x02\x03]|# v[23] git bundle\n",
    "git index": rb"DIRC\0\0\0[\x02-\x04]",
    # These only say where in a pack an object is stored.
    "git lookup": rb"\xfftOc\0|(RIDX|BITM|MTME)\0|(CGPH|MIDX)[\x01\x02]",
    "zlib": rb"\x78[\x01\x9c\xda]|\x78\x5e(?=.{0,64}[\x00-\x08])",
    "sqlite": rb"SQLite format 3\0",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0",
    "npy": rb"\x93NUMPY",
    "pdf": rb"%PDF-",
    "pickle": rb"\x80[\x02-\x05]",
    "encrypted": rb"-----BEGIN (PGP MESSAGE|AGE ENCRYPTED)|age-encryption\.org/|\$ANSIBLE_VAULT|Salted__|U2FsdGVkX1",
    "media": (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}(WAVE|WEBP|AVI )|FORM.{4}AIF[FC]"
        rb"|fLaC[\0\x80]|OggS\0|ID3[\x02-\x04]|\xff[\xf1-\xf3\xf9-\xfb]|.{4}ftyp|\x1aE\xdf\xa3|P[4-6]\n(#|\d+ \d+\s)"
        rb"|\0\0\0\x0cjP  |\0\0\x01\0.\0|.{128}DICM|.{344}n\+1\0|NIST_1A\n"
    ),
}
_PATTERNS = {name: re.compile(pattern, re.DOTALL) for name, pattern in _SIGNATURES.items()}
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x19]")
_MAX_COLUMNS = 2000
_MIN_ENTRIES, _MAX_PARENTS = 3, 200


@dataclass(frozen=True)
class GivenFile:
    """A file that an agent can read."""

    name: str
    """Its path, in which a container counts as a folder."""
    path: Path
    format: str
    depth: int = 0
    """How many containers are around it."""
    time: float | None = None
    """The modification time that its container records. Prepared files themselves all have one date."""


def format_of(path: Path, name: str) -> str:
    """Return a key of the signatures above, "text" or "unknown"."""
    head = head_of(path, _HEAD_SIZE)
    for kind, pattern in _PATTERNS.items():
        if pattern.match(head):
            return kind
    if name.lower().endswith((".pkl", ".pickle", ".joblib")):  # the oldest pickles are plain ASCII
        return "pickle"
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16 or UTF-32
        return "text"
    return "unknown" if b"\0" in head or len(_CONTROL.findall(head)) > len(head) / 100 else "text"


def as_text(content: bytes) -> str:
    return decode(content).text.removeprefix("\ufeff")


def text_in(path: Path) -> str:
    if path.stat().st_size > _MAX_TEXT_SIZE:
        raise ValueError(f"it is no plain table, and is larger than {format_size(_MAX_TEXT_SIZE)}")
    return as_text(path.read_bytes())


def read_array(path: Path) -> Array:
    with path.open("rb") as file:
        if b"'|O'" in file.readline(8192):
            raise ValueError("it holds pickled objects, and loading them could run code")
    array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    return array


def tables_in(file: GivenFile, ids: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each table with its name. If something is left unread, raise an error after the rest."""
    if file.format == "npy":
        yield from _array_tables(file)
    elif file.format in ("parquet", "arrow"):
        table = read_parquet(file.path) if file.format == "parquet" else pl.read_ipc(file.path.read_bytes())
        yield from _flattened(file.name, with_column_names(table, [*ids, *names]))
    elif (document := _json(file.path)) is not None:
        for name, table in _json_tables(file.name, document):
            yield name, with_column_names(table, [*ids, *names])
    elif file.path.suffix not in (".py", ".md", ".html", ".xml", ".sample"):
        with suppress(TableError):  # it is then scanned as text
            yield file.name, _with_first_row(read_keyed(file.path, ids, names))


def _with_first_row(table: pl.DataFrame) -> pl.DataFrame:
    """Move the header into the rows if it holds numbers that do not simply count the columns."""
    first = pl.Series(table.columns).str.replace(r"_duplicated_\d+$", "")
    numbers = first.cast(pl.Float64, strict=False)
    if not table.width or numbers.has_nulls() or (table.width > 2 and (numbers.diff().drop_nulls() == 1).all()):
        return table
    table = pl.concat([pl.DataFrame([first.to_list()], schema=table.schema, orient="row"), table])
    return table.rename({name: f"number {at}" for at, name in enumerate(table.columns, 1)})


def _json(path: Path) -> object:
    """Return the value of a JSON or JSON Lines file, or None. Large plain records are read as any other table."""
    if path.stat().st_size <= _MAX_TEXT_SIZE and as_text(head_of(path, _HEAD_SIZE)).lstrip().startswith(("[", "{")):
        text = text_in(path)
        with suppress(ValueError):
            return json.loads(text)
        with suppress(ValueError):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
    return None


def _array_tables(file: GivenFile) -> Iterator[tuple[str, pl.DataFrame]]:
    array = read_array(file.path)
    if not (array.ndim and array.size):
        return
    if array.dtype.names:
        yield file.name, pl.DataFrame({name: array[name].ravel().astype(str) for name in array.dtype.names})
        return
    rows = array.reshape(len(array), -1)
    if array.ndim == 2 and len(rows) <= 16 < rows.shape[1]:  # a few columns, stacked as rows
        rows = rows.T
    require_room_for(*rows.shape)
    cells = rows.astype(rows.dtype.newbyteorder("=") if rows.dtype.kind in "biuf" else str)
    names = [f"number {at + 1}" for at in range(rows.shape[1])]
    yield file.name, pl.DataFrame(cells, names, orient="row").cast(pl.String)


def _flattened(name: str, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield a table with structs as columns, then a table for each column of lists, with a row for each item."""
    while structs := [column for column, kind in table.schema.items() if kind == pl.Struct]:
        table = table.unnest(structs, separator=".")
    lists = [column for column, kind in table.schema.items() if kind.is_nested()]
    binary = [column for column, kind in table.schema.items() if kind == pl.Binary]
    plain = table.drop(lists).with_columns(pl.col(binary).bin.size(), pl.col(pl.Duration).to_physical())
    yield name, plain.cast(pl.String)
    for column in lists:
        yield from _flattened(f"{name}/{column}", plain.with_columns(table[column]).explode(column))
    for column in binary:
        if not all(_PATTERNS["media"].match(cell) for cell in table[column].drop_nulls()):
            raise ValueError(f"its column {column} holds binary data")


def _json_tables(name: str, value: object) -> Iterator[tuple[str, pl.DataFrame]]:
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
            yield from _json_tables(f"{name}/{key}", entry)


def _entries(value: object) -> dict[str, object]:
    if isinstance(value, list):
        return {str(at): entry for at, entry in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _cells(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list | dict):
        for key, entry in _entries(value).items():
            yield from _cells(entry, f"{path}.{key}" if path else key)
    elif value is not None:
        yield path or "its value", well_formed(str(value))
