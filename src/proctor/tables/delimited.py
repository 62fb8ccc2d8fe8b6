"""Reading the cells of delimited text.

polars reads a well-formed file. Where it fails, or could silently misread (a short row, a stray quotation mark),
the `csv` module reads instead, which is slower but can name the line.
"""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from proctor.core.text import counted, first_few, quoted
from proctor.tables.errors import TableError
from proctor.tables.unpack import DelimitedText, Source, blocks_of, opened, require_room_for

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}

_BATCH = 50_000
_SPARE_COLUMNS = 16
_SPLIT_NUMBER = re.compile(r"(^|,)[-+($€£]*\d+,(\d+|\d{3}\.\d+)([eE][-+]?\d+)?[ )%€]*(,|$)")
ROWS_SAMPLED = 200

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    above: int
    """How many lines are above the first row of data."""


def rows_of(
    source: Source, separator: str, above: int = 0, *, strict: bool = False, trims: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    with io.TextIOWrapper(opened(source), "utf-8-sig", "replace", newline="") as lines:
        for _ in range(above):
            lines.readline()
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=trims, strict=strict)
        line = above + 1
        try:
            for cells in reader:
                yield line, cells
                line = above + 1 + reader.line_num
        except csv.Error:
            raise TableError(f"The row at line {line} has a stray or unclosed quotation mark.") from None


def likely_separators(line: bytes) -> list[str]:
    """Return the separators, the most frequent in this line first. The space always comes last."""
    return sorted(SEPARATORS, key=lambda each: (each == " ", -line.count(each.encode())))


def sample_rows(source: Source, separator: str, above: int = 0) -> list[list[str]]:
    return [cells for _, cells in islice(rows_of(source, separator, above), ROWS_SAMPLED)]


def fitted_header(names: list[str], rows: list[list[str]]) -> list[str]:
    """Drop the header's trailing empty cells that most rows lack. No header becomes one of empty names."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    usual = widths.most_common(1)[0][0] if widths else len(names)
    while len(names) > usual and not names[-1].strip():
        names = names[:-1]
    return names or [""] * usual


def read_cells(
    text: DelimitedText,
    layout: Layout,
    notes: list[str],
    wanted: Sequence[int],
    *,
    floats: Collection[int] = (),
    max_rows: int | None = None,
    max_footers: int = 0,
    trims: bool = True,
) -> list[pl.Series]:
    """Read the wanted columns as text, skipping blank rows. An empty cell is null; `floats` may come as floats.

    Raises TableError if a row does not fit the header, unless it is among a few short ones at the very end.
    """
    if layout.separator != ",":
        notes.append(f"Read cells separated by {SEPARATORS.get(layout.separator, quoted(layout.separator))}.")
    source = text.source
    lines, is_plain = _survey(source, layout)
    # polars gives every line a cell in every column, so a small file of blank lines could fill the memory.
    if max_rows is None:
        require_room_for(lines, len(layout.names))
    elif lines > max_rows or len(layout.names) > len(wanted) + _SPARE_COLUMNS:
        is_plain = False
    frame = _read_quickly(source, layout, floats) if is_plain else None
    named = max((at + 1 for at, name in enumerate(layout.names) if name.strip()), default=0)
    may_split = layout.separator == "," and not text.sheets and 0 < named < len(layout.names)
    if may_split and (frame is None or frame.to_series(named).count()):
        _refuse_split_numbers(source, layout, named)
    if frame is None:
        _log.info("Reading %d lines with the csv module, since polars could misread them", lines)
        columns, blank = _read_slowly(source, layout, notes, wanted, max_rows or lines * 2**20, max_footers, trims)
    else:
        is_blank = _are_blank(frame)
        blank = int(is_blank.sum())
        columns = (frame.filter(~is_blank) if blank else frame).get_columns()
        columns = [columns[at] for at in wanted]
        del frame
    if blank:
        notes.append(f"Skipped {counted(blank, 'blank line')}.")
    for at, column in enumerate(columns):  # one at a time, to spare memory; picking rows from one chunk is far faster
        has_empty_text = column.dtype == pl.String and column.str.len_bytes().min() == 0
        columns[at] = (column.replace("", None) if has_empty_text else column).rechunk()
    if columns[0].is_empty():
        raise TableError("The file has a header but no rows.")
    return columns


def _refuse_split_numbers(source: Source, layout: Layout, unnamed: int) -> None:
    """Under the header `id,y,` the row `1,3,718` has as many cells as it should, but its y may be 3,718."""
    for line, cells in rows_of(source, ",", layout.above):
        if re.match(r"-?\d", "".join(cells[unnamed:])) and _SPLIT_NUMBER.search(",".join(cells)):
            raise TableError(
                f"Line {line} has {quoted(''.join(cells[unnamed:]))} in a last column without a name, so a comma may "
                "have split a number. Write numbers without commas, or name the column."
            )


def _survey(source: Source, layout: Layout) -> tuple[int, bool]:
    """Return the number of lines, and whether they are free of what polars would silently misread."""
    may_adjoin = np.isin(np.arange(256), list(f'{layout.separator}"\r\n'.encode()))
    lines, quotes, is_plain, block = 1, 0, layout.separator != " ", b""
    for block in blocks_of(source, layout.above):
        codes = np.frombuffer(block, np.uint8)
        lines += int(np.count_nonzero(codes == ord("\n")))
        if b"\r" in block:
            is_plain &= not ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any()
        if b'"' in block:  # each must open a cell, close one, or be doubled inside one
            codes = np.frombuffer(b"\n%b\n" % block, np.uint8)
            places = np.flatnonzero(codes == ord('"'))
            beside = np.concatenate([places[quotes % 2 :: 2] - 1, places[1 - quotes % 2 :: 2] + 1])
            is_plain &= bool(may_adjoin[codes[beside]].all())
            quotes += len(places)
    # polars overlooks the cell after a separator that ends the file, and takes no lone return for the end of a title.
    with opened(source) as file:
        is_plain &= not any(b"\r" in file.readline().removesuffix(b"\r\n") for _ in range(layout.above))
    return lines, is_plain and quotes % 2 == 0 and not block.endswith(layout.separator.encode())


def _read_quickly(source: Source, layout: Layout, floats: Collection[int]) -> pl.DataFrame | None:
    # Every column is read, since polars overlooks a long row when asked for only some.
    separator, width = layout.separator, len(layout.names)
    schema = {str(at): pl.Float64 if at in floats else pl.String for at in range(width)}
    try:
        frame = pl.read_csv(
            source, has_header=False, skip_lines=layout.above, separator=separator, schema=schema, glob=False
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return _read_quickly(source, layout, ()) if floats else None
    if frame.to_series(-1).has_nulls():
        # polars pads a short row, so only the count of separators can tell it from one with empty cells.
        lacking, has_quotes, empty_lines = frame.height * (width - 1), False, 0
        for block in blocks_of(source, layout.above):
            codes = np.frombuffer(b"\n" + block.replace(b"\r", b""), np.uint8)
            lacking -= int(np.count_nonzero(codes == ord(separator)))
            empty_lines += int(np.count_nonzero((codes[:-1] == ord("\n")) & (codes[1:] == ord("\n"))))
            has_quotes |= b'"' in block
        for each in frame.select(pl.col(pl.String)) if has_quotes else ():
            lacking += int(each.str.count_matches(separator, literal=True).sum())
            empty_lines -= int((each + "x").str.count_matches(r"(?mR)\n$").sum())  # those inside cells
        if lacking != (width - 1) * empty_lines:
            return None
    return frame


def _are_blank(frame: pl.DataFrame) -> pl.Series:
    def is_empty(cells: pl.Series) -> pl.Series:
        return cells.str.contains(r"^\s*$").fill_null(True) if cells.dtype == pl.String else cells.is_null()

    # Floats first, which take no time.
    first, *others = sorted(frame, key=lambda cells: cells.dtype == pl.String)
    is_blank = is_empty(first)
    while others and is_blank.any():
        is_blank &= is_empty(others.pop())
    return is_blank


def _read_slowly(
    source: Source,
    layout: Layout,
    notes: list[str],
    wanted: Sequence[int],
    max_rows: int,
    max_footers: int,
    trims: bool,
) -> tuple[list[pl.Series], int]:
    schema, width = dict.fromkeys(map(str, wanted), pl.String), len(layout.names)
    batches: list[pl.DataFrame] = []
    rows: list[list[str]] = []
    ragged: list[tuple[int, int]] = []
    trailing: list[tuple[int, int]] = []
    count = blank = last_valid = 0
    may_end_empty = False
    for line, cells in rows_of(source, layout.separator, layout.above, strict=True, trims=trims):
        if max(count, blank // 2) >= max_rows:
            raise TableError(f"The file is too large: it has over {max_rows:,} rows, far more than are asked for.")
        if "".join(cells).strip() in ("", "```", "\x1a") or (len(cells) == 1 < width and cells[0].startswith("#")):
            blank += 1
            continue
        count += 1
        if len(cells) != width:
            if len(cells) < width or "".join(cells[width:]).strip():
                ragged.append((line, len(cells)))
                continue
            trailing.append((line, len(cells)))
        rows.append([cells[at] for at in wanted])
        last_valid, may_end_empty = line, may_end_empty or not cells[width - 1]
        if len(rows) == _BATCH:
            batches.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    # Where the last cell may be empty, a separator too many may just as well be in the middle of its row.
    if not layout.names[-1] or (may_end_empty and len(trailing) < count - len(ragged)):
        ragged = sorted(ragged + trailing)
    if len(ragged) > max_footers or any(line <= last_valid or length > width for line, length in ragged):
        examples = first_few([f"line {line} has {length}" for line, length in ragged])
        raise TableError(
            f"{counted(len(ragged), 'ragged row')}: the header has {counted(width, 'cell')}, but {examples}."
        )
    notes += [f"Left out line {line}, which ends the file with too few cells." for line, _ in ragged]
    notes += ["Ignored the separators that end rows."] if trailing else []
    return pl.concat([*batches, pl.DataFrame(rows, schema, orient="row")]).get_columns(), blank
