"""Taking workbooks, databases, notebooks and other documents apart into plain tables and texts."""

import base64
import csv
import io
import json
import re
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from proctor.authoring.checks.formats import HEAD_SIZE, as_text, head_of_file
from proctor.authoring.document_text import read_document
from proctor.core.units import format_size
from proctor.tables.unpack import content_of, unpack

DOCUMENTS = ("zip", "xls", "sqlite", "pdf", "git index", "text")
"""The formats that may have parts."""
_MAX_PART = 2**30
_BASE64 = re.compile(rb"(?=.*[a-z])(?=.*[A-Z])([A-Za-z0-9+/]{60,}\r?\n)*[A-Za-z0-9+/]*={0,2}\s*")


def parts_of(path: Path, kind: str) -> Iterator[tuple[str, bytes]]:
    """Yield each part's name and content. If something is left unread, raise ValueError after the rest."""
    if kind == "xls" or (kind == "zip" and is_workbook(path)):
        for number, name in enumerate(unpack(path, _MAX_PART).sheets, 1):
            yield f"{name}.csv", content_of(unpack(path, _MAX_PART, str(number)).source)
    elif kind == "sqlite":
        yield from _database(path)
    elif kind == "pdf":
        document = read_document(path)
        yield "its text", document.text.encode()
        if document.notes:
            raise ValueError(document.notes[0])
    elif kind == "git index":
        yield "file names", b"\n".join(re.findall(rb"[ -~]{4,}(?=\0)", path.read_bytes()))
    elif kind == "text" and path.suffix == ".ipynb":
        yield from _notebook(path)
    elif kind == "text" and len(head := head_of_file(path)) > 100 and _BASE64.fullmatch(head[: HEAD_SIZE // 2]):
        yield "decoded", base64.b64decode(path.read_bytes() + b"==")


def is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        is_open_document = b"opendocument.spreadsheet" in head_of_file(path)[:200]
        return is_open_document or bool({"xl/workbook.xml", "xl/workbook.bin"} & set(archive.namelist()))


def _database(path: Path) -> Iterator[tuple[str, bytes]]:
    """Read the stored tables. Views and virtual tables are programs over those, and are not run."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = as_text
        database.execute("pragma trusted_schema = off")
        blobs: list[bytes] = []
        for (name,) in database.execute("select name from sqlite_master where type = 'table' and rootpage").fetchall():
            rows = database.execute('select * from "{}"'.format(name.replace('"', '""')))
            writer = csv.writer(text := io.StringIO())
            writer.writerow(column[0] for column in rows.description)
            for row in rows:
                blobs += (cell for cell in row if isinstance(cell, bytes))
                writer.writerow(len(cell) if isinstance(cell, bytes) else cell for cell in row)
                if text.tell() > _MAX_PART:
                    raise ValueError(f"its table {name} is larger than {format_size(_MAX_PART)}")
            yield f"{name}.csv", text.getvalue().encode()
        yield from ((f"blobs/blob{number}x", blob) for number, blob in enumerate(blobs))
        if database.execute("pragma freelist_count").fetchone()[0] or _has_deleted_rows(path):
            raise ValueError("it may still hold deleted rows, which VACUUM removes")


def _has_deleted_rows(path: Path) -> bool:
    """Return whether a table's page has a freed block that was not wiped."""
    size = int.from_bytes(head_of_file(path)[16:18])
    with path.open("rb") as file:
        while page := file.read(2**16 if size == 1 else size):
            start = int.from_bytes(page[1:3]) if page[0] == 13 else 0
            if start and any(page[start + 4 : start + int.from_bytes(page[start + 2 : start + 4])]):
                return True
    return False


def _notebook(path: Path) -> Iterator[tuple[str, bytes]]:
    for number, cell in enumerate(json.loads(path.read_bytes()).get("cells", []), 1):
        texts = [cell.get("source", "")]
        for output in cell.get("outputs", []):
            texts += [output.get("text", ""), *(v for k, v in output.get("data", {}).items() if "image/" not in k)]
        for part, text in enumerate(texts):
            content = json.dumps(text) if isinstance(text, dict) else "".join(map(str, text))
            yield f"cell {number}{f', output {part}' if part else ''}", content.encode(errors="replace")
