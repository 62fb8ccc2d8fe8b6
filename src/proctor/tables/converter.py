"""A script that unpacks the table on standard input, and writes it to standard output; as CSV if it has types.

A small file can ask for any amount of memory or time, or abort its reader, so this runs in a process of its own.
The last line of standard error is JSON, which says what was found. Exit status 2 means that the table is too large.
"""

import gzip
import io
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterable
from typing import Any

_JUNK_FILES = r"(?i)(^|[/\\])(__MACOSX[/\\]|\.[^/\\]*$|Thumbs\.db$|desktop\.ini$|$)"
_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".jsonl", ".xlsx")
_PARTS_OF_WORKBOOKS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def convert(content: bytes, max_size: int, sheet: str, found: dict[str, Any]) -> bytes:
    """Return the table as delimited text. Compressed JSON is only unpacked, since it may need decoding first."""
    formats, is_json = found["formats"], content.lstrip().startswith((b"{", b"["))
    if content.startswith(b"PK\x03\x04"):
        formats.append("zip")
        archive = zipfile.ZipFile(io.BytesIO(content))
        if _PARTS_OF_WORKBOOKS.isdisjoint(archive.namelist()):
            names = [name for name in archive.namelist() if not re.search(_JUNK_FILES, name)]
            tables = [name for name in names if name.lower().endswith(_TABLES)] or names
            if len(tables) != 1:
                found["problem"] = f"The zip archive must hold one table, but has {len(tables):,}."
                return b""
            content = _unpacked(archive.open(tables[0]), max_size)
    if content.startswith(b"\x1f\x8b"):
        formats.append("gzip")
        content = _unpacked(gzip.GzipFile(fileobj=io.BytesIO(content)), max_size)
    is_workbook = content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    if not (is_json or is_workbook or content.startswith(b"PAR1")):
        return content
    import polars as pl

    if is_workbook:
        formats[-1:] = ["workbook"]
        frame = _read_sheet(content, sheet, found)
    elif is_json:
        formats.append("JSON")
        frame = (pl.read_json if content.lstrip()[:1] == b"[" else pl.read_ndjson)(content, infer_schema_length=None)
    else:
        formats.append("Parquet")
        table = pl.scan_parquet(io.BytesIO(content))
        if table.select(pl.len()).collect().item() * len(table.collect_schema()) > max_size:
            raise MemoryError
        # Widened first, so that the digits written are those of the stored value.
        frame = table.with_columns(pl.col(pl.Float32).cast(pl.Float64)).collect()
    header = "" if is_workbook else frame.clear().write_csv()
    rows = (part.write_csv(include_header=False).encode() for part in frame.iter_slices())
    return header.encode() + _joined(rows, max_size)


def _read_sheet(content: bytes, wanted: str, found: dict[str, Any]) -> Any:
    import fastexcel
    import polars as pl

    book = fastexcel.read_excel(content)
    found["sheets"] = book.sheet_names
    names = [name for at, name in enumerate(book.sheet_names, 1) if wanted in ("", str(at), name.strip().casefold())]
    sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
    if not sheets:
        return pl.DataFrame()
    tables = [each for each in sheets if each.visible == "visible" and each.width > 1 and each.height > 1]
    found["tables"] = {each.name: each.height for each in tables}
    sheet = (tables or sheets)[0]
    below_header = min(sheet.height // 2, 40)
    body = book.load_sheet(sheet.name, header_row=None, skip_rows=below_header, schema_sample_rows=None)
    found["numeric"] = [at for at, each in enumerate(body.selected_columns) if each.dtype in ("int", "float")]
    numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(sheet.to_polars(), numbers, strict=True):
        # As text, the library rounds a number to nine decimals.
        is_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(is_rounded, text))
    return pl.DataFrame(columns)


def _unpacked(file: Any, max_size: int) -> bytes:
    return _joined(iter(lambda: file.read(2**20), b""), max_size)


def _joined(parts: Iterable[bytes], max_size: int) -> bytes:
    output = io.BytesIO()
    for part in parts:
        if output.tell() + len(part) > max_size:
            raise MemoryError
        output.write(part)
    return output.getvalue()


def main(sheet: str, max_size: int, memory: int, seconds: int) -> int:
    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_DATA, memory)):
        ceiling = resource.getrlimit(limit)[1]
        if sys.platform == "linux" and not 0 <= ceiling < most:
            resource.setrlimit(limit, (most, ceiling))
    found: dict[str, Any] = {"formats": []}
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read(), max_size, sheet, found))
    except MemoryError:
        return 2
    except ImportError:
        raise
    except BaseException:  # a panic in Rust is no Exception
        found["problem"] = (
            f"The {found['formats'][-1]} file is damaged, has a password, or has columns that are not plain values. "
            "Save the table as CSV."
        )
    print("\n" + json.dumps(found), file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
