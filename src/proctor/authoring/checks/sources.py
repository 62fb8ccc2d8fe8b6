"""Reading all that an agent is given as tables: of a file's cells, of a text's words, or of the files themselves."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

import polars as pl

from proctor.authoring.checks import listings
from proctor.authoring.checks.containers import Contents, GivenFile
from proctor.authoring.checks.evidence import LeakEvidence, comparable
from proctor.authoring.checks.formats import MAX_TEXT_SIZE, as_text, head_of_file, is_media, text_in
from proctor.authoring.checks.links import Key
from proctor.authoring.checks.texts import words_in
from proctor.core.files import hash_file
from proctor.core.text import counted
from proctor.tables.errors import TableError
from proctor.tables.nested import array_tables, flattened, json_tables, read_array
from proctor.tables.size_limit import MAX_SIZE
from proctor.tables.task_tables import read_keyed, read_parquet, with_column_names
from proctor.tasks.task import SAMPLE

_MAX_SIMILAR = 50
"""A folder with more files of one kind holds examples, which are scanned together."""
_SMALL_FILE = 2**16


@dataclass(frozen=True)
class ScannedTable:
    file: str
    name: str
    """The file's name, and which of its tables this is."""
    table: pl.DataFrame
    kind: Literal["cells", "words", "files"] = "cells"


def read_sources(evidence: LeakEvidence, contents: Contents, keys: Sequence[Key]) -> list[ScannedTable]:
    """Read every file as tables. The first of `keys` is the id. What cannot be read is noted in `contents`."""
    files = [file for file in contents.files if file.format in ("text", "parquet", "arrow", "npy")]
    counts = Counter(map(_pattern, files))
    alike = {file.name for file in files if counts[_pattern(file)] > _MAX_SIMILAR}
    rows = {name for key in keys for each in key.spellings for name in each["key"]} if alike else set()
    sources, together = [], defaultdict(list)
    seen, room = set(), MAX_SIZE // 2
    for file in files:
        with contents.reading(file.name):
            is_own = file.name in alike and _is_named_after(file, rows)
            if file.format == "npy" and (_holds_images(file.path) or is_own):
                contents.media.add(file.name)
            elif (digest := hash_file(file.path)) in seen:
                continue
            elif file.name in alike and file.format == "text" and file.path.stat().st_size <= _SMALL_FILE:
                together[_pattern(file)].append(text_in(file.path))
            else:
                seen.add(digest)
                for source in _sources_in(evidence, file, keys[0]):
                    room -= int(source.table.estimated_size())
                    if room < 0:
                        raise ValueError("the files before it fill a quarter of this machine's memory")
                    sources.append(source)
    own = {*evidence.training_tables, evidence.test_name, SAMPLE}
    sources += _unions([each for each in sources if each.file not in own], {file.name: file for file in files})
    for name, parts in together.items():
        with contents.reading(name):
            sources.append(ScannedTable(name, name, words_in("\n".join(parts)), "words"))
    with contents.reading("the list of files"):
        for name, table in listings.listing_tables(contents.files, alike):
            sources.append(ScannedTable(name, name, table, "files"))
    return sources


def _unions(sources: Sequence[ScannedTable], files: dict[str, GivenFile]) -> Iterator[ScannedTable]:
    """Yield tables with the same columns as one, and texts of one pattern too: each part may be too small to tell."""
    groups = defaultdict(list)
    for source in sources:
        key = _pattern(files[source.file]) if source.kind == "words" else frozenset(source.table.columns)
        groups[key].append(source)
    for first, *others in groups.values():
        if count := len({each.file for each in others} - {first.file}):
            table = pl.concat([each.table for each in (first, *others)], how="diagonal_relaxed")
            if first.kind == "words":
                table = table.with_columns(line=(pl.col("slot") == 0).cum_sum())
            yield ScannedTable(first.file, f"{first.name} with {counted(count, 'similar file')}", table, first.kind)


def _sources_in(evidence: LeakEvidence, file: GivenFile, ids: Key) -> Iterator[ScannedTable]:
    known = evidence.training_tables | ({evidence.test_name: evidence.test} if evidence.has_test_table else {})
    if file.name in known and known[file.name].width:
        yield ScannedTable(file.name, file.name, known[file.name])
        return
    is_table = False
    for name, table in _tables_in(file, evidence.ids, evidence.answer_columns):
        if table.height:
            is_delimited = file.path.suffix in (".csv", ".tsv") and table.width > 1
            is_table |= is_delimited or evidence.ids[0] in table.columns
            yield ScannedTable(file.name, name, table)
        if table.width > max(8, 2 * table.height):
            top = pl.Series([*table.columns, *(table.row(0) if table.height else ())], dtype=pl.String)
            if 2 * int(comparable(top).unique().is_in(ids.values.implode()).sum()) > table.width:
                turned = table.transpose(include_header=True, header_name="the header")
                yield ScannedTable(file.name, f"{name}, read across,", turned)
    if file.format == "text" and not is_table:
        yield ScannedTable(file.name, file.name, words_in(text_in(file.path)), "words")


def _is_named_after(file: GivenFile, rows: set[str]) -> bool:
    stems = (part.partition(".")[0].lower() for part in file.name.split("/")[-2:])
    return any(stem in rows or stem.lstrip("0") in rows for stem in stems)


def _pattern(file: GivenFile) -> str:
    """Return a pattern for the similar files of one folder, ignoring numbers in the folders' names."""
    path = PurePosixPath(file.name)
    return re.sub(r"\d+", "*", f"{path.parent}/*").removeprefix("./") + path.suffix


def _tables_in(file: GivenFile, ids: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each table with its name. If something is left unread, raise an error after the rest."""
    if file.format == "npy":
        yield from ((file.name, table) for table in array_tables(file.path))
    elif file.format in ("parquet", "arrow"):
        table = read_parquet(file.path) if file.format == "parquet" else pl.read_ipc(file.path.read_bytes())
        yield from flattened(file.name, with_column_names(table, [*ids, *names]), is_media)
    elif file.format == "text" and (document := _json(file.path)) is not None:
        yield from (
            (name, with_column_names(table, [*ids, *names])) for name, table in json_tables(file.name, document)
        )
    elif file.format == "text" and file.path.suffix not in (".py", ".md", ".html", ".xml", ".sample"):
        with suppress(TableError):  # it is then scanned as text
            yield file.name, _with_first_row(read_keyed(file.path, ids, names))


def _holds_images(path: Path) -> bool:
    """Return whether each row of an array has several dimensions and many values, as an image does."""
    array = read_array(path)
    return array.ndim > 2 and array.size >= 64 * len(array)


def _with_first_row(table: pl.DataFrame) -> pl.DataFrame:
    """Move the header into the rows if it holds numbers that do not simply count the columns."""
    first = pl.Series(table.columns).str.replace(r"_duplicated_\d+$", "")
    numbers = first.cast(pl.Float64, strict=False)
    if not table.width or numbers.has_nulls() or (table.width > 2 and (numbers.diff().drop_nulls() == 1).all()):
        return table
    table = pl.concat([pl.DataFrame([first.to_list()], schema=table.schema, orient="row"), table])
    return table.rename({name: f"number {at}" for at, name in enumerate(table.columns, 1)})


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
