"""Reading and writing every column of one of a task's own tables, as text, so that no value is reformatted."""

import gzip
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from proctor.tables.delimited import likely_separators
from proctor.tables.errors import TableError
from proctor.tables.reader import folded, read_table
from proctor.tables.unpack import MAX_SIZE, head_of, read_text, require_room_for

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".json")

_WHOLE = r"^(0|-?[1-9]\d{0,17})$"
_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$"


def is_table(path: Path) -> bool:
    return _suffix(path) in SUFFIXES


def read_whole(path: Path, *, to_rewrite: bool = False) -> pl.DataFrame:
    """Read every column as text. Raises TableError if the file is no table, or if rewriting it would lose a part."""
    try:
        suffix = _suffix(path)
        if suffix == ".parquet":
            frame = read_parquet(path)
        elif suffix in (".json", ".jsonl"):
            source = read_text(path, MAX_SIZE, [], keep_json=True).source
            if to_rewrite and suffix == ".json" and not head_of(source).lstrip().startswith(b"["):
                raise TableError("It is not a list of records.")
            frame = (pl.read_json if suffix == ".json" else pl.read_ndjson)(source, infer_schema_length=None)
        else:
            # More lenient than `read_cells`: a variant's digest depends on short rows being padded.
            source = read_text(path, MAX_SIZE, []).source
            separator = likely_separators(head_of(source).partition(b"\n")[0])[0]
            frame = pl.read_csv(source, separator=separator, infer_schema=False, null_values=[""], glob=False)
            frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
        nested = nested_columns(frame)
        if nested and to_rewrite:
            raise TableError(f"Its column '{nested[0]}' holds more than plain values.")
        return frame.drop(nested).cast(pl.String)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError(f"It is not a table with a header on its first line: {str(error).splitlines()[0]}") from None


def read_keyed(path: Path, ids: Sequence[str], names: Sequence[str], *, to_rewrite: bool = False) -> pl.DataFrame:
    """Read every column, spelling `ids` and `names` as given. The ids locate a header below the first line."""
    try:
        table = with_column_names(read_whole(path, to_rewrite=to_rewrite), [*ids, *names])
    except TableError:
        if _suffix(path) not in (".csv", ".tsv"):
            raise
        return with_column_names(read_table(path, ids, keep_others=True).frame, names)
    if _suffix(path) in (".csv", ".tsv") and not (table.height and set(ids) <= set(table.columns)):
        with suppress(TableError):
            return with_column_names(read_table(path, ids, keep_others=True).frame, names)
    return table


def read_parquet(path: Path) -> pl.DataFrame:
    table = pl.scan_parquet(path, glob=False)
    require_room_for(table.select(pl.len()).collect().item(), len(table.collect_schema()))
    return table.collect()


def nested_columns(frame: pl.DataFrame) -> list[str]:
    """Return the columns of lists, records or bytes, which a CSV cell cannot hold."""
    return [name for name, kind in frame.schema.items() if kind.is_nested() or kind == pl.Binary]


def with_column_names(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Rename the columns that differ from these names only in case or padding, as grading does."""
    wanted = {folded(name): name for name in names if name not in table.columns}
    return table.rename({name: wanted.pop(folded(name), name) for name in table.columns})


def write_whole(frame: pl.DataFrame, path: Path) -> None:
    """Write a table in the format that its suffix names. Parquet and JSON get numbers as numbers."""
    suffix = _suffix(path)
    if suffix == ".parquet":
        _typed(frame).write_parquet(path)
        return
    if suffix in (".json", ".jsonl"):
        text = _typed(frame).write_json() if suffix == ".json" else _typed(frame).write_ndjson()
    elif path.suffix.lower() != ".gz":
        frame.write_csv(path, separator="\t" if suffix == ".tsv" else ",")
        return
    else:
        text = frame.write_csv(separator="\t" if suffix == ".tsv" else ",")
    path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix.lower() == ".gz" else text.encode())


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _typed(frame: pl.DataFrame) -> pl.DataFrame:
    def typed(column: pl.Series) -> pl.Series:
        if column.str.contains(_WHOLE).all():
            return column.cast(pl.Int64)
        return column.cast(pl.Float64) if column.str.contains(_DECIMAL).all() else column

    return pl.DataFrame([typed(column) for column in frame.cast(pl.String)])
