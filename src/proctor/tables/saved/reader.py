"""Reading a user's file as a table of normalized cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from proctor.core.encoding import WESTERN
from proctor.core.errors import did_you_mean
from proctor.core.text import first_few, listed, one_line, quoted
from proctor.tables.dates import spell_dates
from proctor.tables.delimited import read_cells
from proctor.tables.errors import TableError
from proctor.tables.saved.columns import Kind, TypedColumn, read_columns
from proctor.tables.saved.options import AmbiguityError, Choice, ReadOptions, find_column, free_name
from proctor.tables.saved.rows import data_rows, infer_header
from proctor.tables.task_tables import nested_columns, read_parquet
from proctor.tables.unpack import MAX_SIZE, DelimitedText, head_of, non_ascii_words, read_text

_MAX_FOOTERS = 5
_UNNAMED = re.compile(r"column_\d+")
_GIVEN_BY_PANDAS = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class SavedTable:
    frame: pl.DataFrame
    """Text, with null for what is missing. Numbers have a decimal point, and dates are in ISO form."""
    kinds: dict[str, Kind]
    units: dict[str, str]
    verbatim: tuple[str, ...]
    """The columns that --text keeps as they are written."""
    notes: list[str]
    """All that was skipped, rewritten or assumed. Copies made with `replace` share the list."""

    def note(self, text: str) -> None:
        self.notes.append(text)


def read_saved(path: Path, options: ReadOptions) -> SavedTable:
    """Read a user's table. Raises AmbiguityError if it has several meanings, and TableError if it is unreadable."""
    notes: list[str] = []
    if not path.is_file():
        raise TableError("It is not a plain file." if path.exists() else "There is no such file.")
    if head_of(path).startswith(b"PAR1"):
        columns = _read_parquet(path, notes)
        header = [each.name for each in columns]
        typed, trust_points = [at for at, each in enumerate(columns) if each.dtype != pl.String], False
    else:
        text = _text(path, options, notes)
        layout = infer_header(text, options, notes)
        header, typed, trust_points = layout.names, text.numeric, layout.separator != ";" and not text.sheets
        columns = read_cells(text, layout, notes, range(len(header)), max_footers=_MAX_FOOTERS)
        del text
        columns = data_rows(pl.DataFrame(columns), header, options, notes).get_columns()
    if len(columns) < 2:
        raise TableError("It has only one column, and a task needs more. If it has several, pass --separator.")
    if columns[0].is_empty():
        raise TableError("The file has a header but no rows.")
    names = _name_columns(header, notes)
    flagged = {
        flag: tuple(find_column(name, names, f"--{flag}") for name in getattr(options, flag))
        for flag in ("text", "number", "date", "drop")
    }
    options = replace(options, **flagged)  # type: ignore[arg-type]
    for at, name in enumerate(names):  # one at a time, to spare memory; picking rows from one chunk is far faster
        columns[at] = columns[at].rename(name).rechunk()
    columns = [each for each in columns if each.count() or not _UNNAMED.fullmatch(each.name)]
    columns = [each for each in columns if each.name not in options.drop]
    certain = {names[at] for at in typed}
    texts = read_columns([each for each in columns if each.name not in certain], options, trust_points=trust_points)
    by_name = {column.cells.name: column for column in texts}
    read = {each.name: by_name.get(each.name) or _typed(each, options) for each in columns}
    return SavedTable(
        pl.DataFrame({name: column.cells for name, column in read.items()}),
        {name: column.kind for name, column in read.items()},
        {name: column.unit for name, column in read.items() if column.unit},
        options.text,
        notes + _merged_notes(read),
    )


def _text(path: Path, options: ReadOptions, notes: list[str]) -> DelimitedText:
    named, sheet = options.named_columns, options.sheet or ""
    text = read_text(path, MAX_SIZE, notes, lambda: named, encoding=options.encoding, sheet=sheet)
    if text.sheets and sheet and not text.source:
        raise TableError(
            f"--sheet: there is no {quoted(sheet)} with a table.{did_you_mean(sheet, text.sheets)} "
            f"There is {listed(text.sheets)}."
        )
    if len(text.tables) > 1 and not sheet:
        choices = (Choice(f"{height:,} rows", "sheet", name) for name, height in text.tables.items())
        raise AmbiguityError(f"The workbook has {len(text.tables)} sheets with a table.", *choices)
    if len(text.sheets) > 1 and text.tables:
        notes.append(f"Read the sheet {quoted(next(iter(text.tables)))}.")
    if text.guesses:
        examples = {way.encoding: sorted(non_ascii_words([way.text]))[:2] for way in text.guesses}
        ways = [Choice(listed(words), "encoding", encoding) for encoding, words in examples.items()]
        is_confirmed = non_ascii_words(named) & non_ascii_words([head_of(text.source).decode(errors="ignore")])
        is_western = text.guesses[0].encoding == WESTERN and text.guesses[0].is_likeliest
        if not (is_western or is_confirmed):  # of the other code pages, the likeliest is too often wrong
            raise AmbiguityError("The file is not UTF-8, and does not say what it is.", *ways)
        notes.append(f"If {ways[0].meaning} is misspelt, name the file's own encoding with --encoding.")
    return text


def _name_columns(header: Sequence[str], notes: list[str]) -> list[str]:
    """Turn a header's cells into distinct, printable names."""
    wanted = []
    for number, cell in enumerate(header, 1):
        name = one_line(unicodedata.normalize("NFC", cell))
        if name == "*" or (name[:1], name[-1:]) == ("^", "$"):  # polars would take it for a pattern
            name = name.strip("*^$")
        wanted.append(name if name and not _GIVEN_BY_PANDAS.fullmatch(name) else f"column_{number}")
    counts = Counter(wanted)
    names: list[str] = []
    for name in wanted:
        # None keeps a repeated name, so that a flag cannot pick the wrong one unawares.
        names.append(free_name(name, {*wanted, *names}) if counts[name] > 1 else name)
    if renamed := [quoted(new) for old, new in zip(wanted, names, strict=True) if old != new]:
        notes.append(f"Numbered the columns that share a name: {first_few(renamed)}.")
    return names


def _read_parquet(path: Path, notes: list[str]) -> list[pl.Series]:
    try:
        frame = read_parquet(path)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise TableError("The Parquet file is damaged or cut short. Write it again.") from None
    if nested := nested_columns(frame):
        notes.append(f"Left out {listed(nested)}: a CSV cell cannot hold lists, records or bytes.")
    return [each for each in frame if each.name not in nested]


def _typed(cells: pl.Series, options: ReadOptions) -> TypedColumn:
    """Normalize a typed column of a Parquet file or a workbook, whose decimal mark is not in doubt."""
    if isinstance(cells.dtype, pl.Datetime):
        zone = cells.dtype.time_zone
        times = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zone else cells
        return TypedColumn(spell_dates(times), "date", notes=["Turned the times in {} into UTC."] if zone else [])
    if cells.dtype == pl.Duration:
        return TypedColumn(cells.dt.total_seconds(fractional=True).cast(pl.String), "number", "seconds")
    if cells.dtype.is_float() and cells.name not in options.date and not options.missing and cells.is_finite().all():
        return TypedColumn(cells.cast(pl.String), "number")
    if cells.dtype.is_float() and (cells == cells.floor()).all() and (cells.abs() < 2**53).all():
        cells = cells.cast(pl.Int64)  # so that -999.0 is the -999 of a flag
    return read_columns([cells.cast(pl.String)], replace(options, decimal="point"), trust_points=True)[0]


def _merged_notes(columns: dict[str, TypedColumn]) -> list[str]:
    concerned: dict[str, list[str]] = {}
    for name, column in columns.items():
        for note in column.notes:
            concerned.setdefault(note, []).append(quoted(name))
    return [first_few(names).join(note.rsplit("{}", 1)) for note, names in concerned.items()]
