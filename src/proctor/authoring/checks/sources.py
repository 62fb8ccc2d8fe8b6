"""Reading all that an agent is given as tables: of a file's cells, of a text's words, or of the files themselves."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
import polars as pl

from proctor.authoring.checks.containers import Contents
from proctor.authoring.checks.evidence import LeakEvidence, as_numbers, comparable
from proctor.authoring.checks.formats import GivenFile, as_text, read_array, tables_in, text_in
from proctor.authoring.checks.links import WORD, Key
from proctor.authoring.checks.mentions import CONTENT
from proctor.core.files import hash_file
from proctor.core.text import counted
from proctor.tables.unpack import MAX_SIZE, head_of
from proctor.tasks.task import SAMPLE

_MAX_SIMILAR = 50
"""A folder with more files of one kind holds examples, which are scanned together."""
_SMALL_FILE = 2**16
_MAX_FOLDERS = 50
_FIRST_WORDS, _LAST_WORDS = 16, 4
_MARKUP = r"</?(?:t[dhr]|tbody|li|p|span|div|w:\w+)\b[^<>]*>"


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
            sources.append(ScannedTable(name, name, _words_in("\n".join(parts)), "words"))
    with contents.reading("the list of files"):
        for name, table in _listing_tables(contents.files, alike):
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
    for name, table in tables_in(file, evidence.ids, evidence.answer_columns):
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
        yield ScannedTable(file.name, file.name, _words_in(text_in(file.path)), "words")


def _words_in(text: str) -> pl.DataFrame:
    """Return a row for each word, with its line and its place in the line."""
    lines = pl.Series("word", [text]).str.replace_all(_MARKUP, " ").str.extract_all(r"[^\r\n]+").explode()
    words = lines.str.extract_all(WORD).to_frame().with_row_index("line").explode("word").drop_nulls()
    return words.with_columns(slot=pl.int_range(pl.len()).over("line"))


def _is_named_after(file: GivenFile, rows: set[str]) -> bool:
    stems = (part.partition(".")[0].lower() for part in file.name.split("/")[-2:])
    return any(stem in rows or stem.lstrip("0") in rows for stem in stems)


def _pattern(file: GivenFile) -> str:
    """Return a pattern for the similar files of one folder, ignoring numbers in the folders' names."""
    path = PurePosixPath(file.name)
    return re.sub(r"\d+", "*", f"{path.parent}/*").removeprefix("./") + path.suffix


def _holds_images(path: Path) -> bool:
    """Return whether each row of an array has several dimensions and many values, as an image does."""
    array = read_array(path)
    return array.ndim > 2 and array.size >= 64 * len(array)


def _listing_tables(files: Sequence[GivenFile], alike: set[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield tables of what is known of files without parsing them: all of one kind, and then by folder.

    Files among many that are `alike` are examples, so their words are given too; for media, those of their tags.
    """
    kinds = defaultdict(list)
    for file in files:
        kinds[file.depth, PurePosixPath(file.name).suffix].append(file)
    for (depth, suffix), members in kinds.items():
        if len(members) < 3:
            continue
        names = pl.Series("their name", [file.name for file in members])
        table = names.to_frame().with_columns(
            names.str.replace(r"[^/]*$", "").alias("their folder"),
            names.str.replace_all(r"\d", "").alias("their name without digits"),
            pl.Series("their size", [str(file.path.stat().st_size) for file in members]),
            pl.Series(CONTENT, [hash_file(file.path) for file in members]),
        )
        if depth:
            table = table.with_columns(pl.Series("their time", [file.time for file in members]).cast(pl.String))
        table = table.hstack(_first_words(members, alike))
        folders = table.partition_by("their folder")
        common = max(folders, key=len)["their folder"][0] if 10 * max(map(len, folders)) > 9 * len(names) else ""
        yield f"the list of the files {common}*{suffix}", table
        if depth and (times := as_numbers(table["their time"])) is not None and len(np.unique(times)) > 2:
            shuffled = np.random.default_rng(0).permutation(len(times))
            by_time = table.drop("their time")[shuffled[np.argsort(times[shuffled], kind="stable")]]
            yield f"the files {common}*{suffix} by their times", by_time.select("their name", "their folder")
        if table[CONTENT].is_duplicated().any() and table[CONTENT].n_unique() >= len(names) / 3:
            folder = pl.col("their folder").alias("the folder of their copy")
            firsts = table.select(CONTENT, folder).unique(maintain_order=True)
            copies = table.select("their name", "their folder", CONTENT).join(firsts, on=CONTENT, maintain_order="left")
            copies = copies.filter(pl.col("their folder") != pl.col("the folder of their copy"))
            yield f"the list of the files *{suffix} that appear twice", copies.drop(CONTENT)
        for part in folders if 1 < len(folders) <= _MAX_FOLDERS else ():
            yield f"the list of the files {part['their folder'][0]}*{suffix}", part.select("their name")


def _text_of(file: GivenFile, is_example: bool) -> str | None:
    """Return the tags of media, or the start of an example's text, or both ends of an example's array."""
    if file.format == "media":
        return b" ".join(re.findall(rb"[ -~]{3,}", head_of(file.path, 1024))).decode()
    if is_example and file.format == "text":
        return as_text(head_of(file.path, _SMALL_FILE))
    if is_example and file.format == "npy":
        with suppress(ValueError):  # it is noted as unread elsewhere
            values = read_array(file.path).ravel()
            return " ".join(map(str, [*values[:_FIRST_WORDS], *values[-_LAST_WORDS:]]))
    return None


def _first_words(files: Sequence[GivenFile], alike: set[str]) -> pl.DataFrame:
    texts = pl.Series("their words", [_text_of(file, file.name in alike) for file in files], dtype=pl.String)
    if not texts.count() or files[0].format == "media":
        return texts.to_frame()
    words = texts.str.extract_all(WORD)
    places = {f"their word {at + 1}": at for at in range(_FIRST_WORDS)}
    places |= {f"their word {-at} from the end": at for at in range(-_LAST_WORDS, 0)}
    columns = [words.list.get(at, null_on_oob=True).alias(label) for label, at in places.items()]
    # Measurements would only crowd out the words.
    return pl.DataFrame([texts.str.replace_all(r"-?\d+\.\d+", " "), *columns])
