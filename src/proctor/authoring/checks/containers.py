"""Unpacking archives, repositories, workbooks, databases and documents, within limits. Nothing in them is run."""

import base64
import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import re
import shutil
import sqlite3
import stat
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO

import polars as pl

from proctor.authoring.checks.formats import GivenFile, as_text, format_of
from proctor.authoring.checks.git_objects import History
from proctor.authoring.document_text import read_document
from proctor.core.archives import tar_members, zip_members
from proctor.core.files import hash_file
from proctor.core.text import well_formed
from proctor.core.units import format_size
from proctor.tables.unpack import content_of, head_of, unpack

MAX_UNPACKED, MAX_MEMBERS, MAX_DEPTH = 2**33, 500_000, 8
_MAX_HISTORY = 2**30
_NEVER_OPENED = {
    "pickle": "it is a pickle, and loading one could run code",
    "encrypted": "it is encrypted",
    "unknown": "its format is unknown",
}
_DECOMPRESSORS = {"gzip": gzip.GzipFile, "bzip2": bz2.BZ2File, "xz": lzma.LZMAFile}
_LAYOUT = re.compile(r"worksheets/|sharedStrings|styles|theme/|printerSettings")
_IN_OBJECT_STORE = re.compile(r"/?objects/([0-9a-f]{2}|pack)/[^/]+$")
_MAX_PART = 2**30
_BASE64 = re.compile(rb"(?=.*[a-z])(?=.*[A-Z])([A-Za-z0-9+/]{60,}\r?\n)*[A-Za-z0-9+/]*={0,2}\s*")


@dataclass
class Contents:
    """The files that were found. Containers are listed too, each before its members."""

    files: list[GivenFile] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """By name, why a file or a part of it could not be read."""
    media: set[str] = field(default_factory=set)
    """The names of images, recordings and arrays of them, whose content is not scanned."""

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Note any failure as a reason why this file is unread. A damaged file can make its reader raise anything."""
        try:
            yield
        except (Exception, pl.exceptions.PanicException) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")[:200]
            has_own_message = type(error) is ValueError or type(error).__module__.startswith("proctor")
            self.unread.setdefault(name, reason if has_own_message else f"{type(error).__name__}: {reason}")


def files_under(folder: Path, prefix: str = "") -> dict[str, Path]:
    """Return every file by its name, those in .git and __pycache__ too."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path for path in paths}


def open_all(files: Mapping[str, Path], work: Path, exempt: Sequence[str] = ()) -> Contents:
    """Unpack into `work`, leaving out the names, folders and patterns in `exempt`, and git's copies of those files."""
    work.mkdir(exist_ok=True)
    opener = _Opener(work, exempt, min(MAX_UNPACKED, shutil.disk_usage(work).free // 2))
    for name, path in files.items():
        opener.add(name, path)
    while opener.queue:
        file = opener.queue.popleft()
        with opener.contents.reading(file.name):
            opener.open(file)
        if not opener.queue:  # only now is each repository whole
            opener.open_histories()
    return opener.contents


@dataclass
class _Opener:
    work: Path
    exempt: Sequence[str]
    room: int
    members: int = 0
    contents: Contents = field(default_factory=Contents)
    queue: deque[GivenFile] = field(default_factory=deque)
    histories: dict[tuple[str, int], History] = field(default_factory=dict)
    exempted: list[Path] = field(default_factory=list)

    def add(self, name: str, path: Path, depth: int = 0, time: float | None = None) -> None:
        patterns = (each.rstrip("/") for each in self.exempt)
        if any(f"{name}/".startswith(f"{each}/") or fnmatchcase(name, each) for each in patterns):
            self.exempted.append(path)
        else:
            self.queue.append(GivenFile(name, path, format_of(path, name), depth, time))

    def _store(self, name: str, source: IO[bytes] | io.BufferedIOBase, depth: int, time: float | None = None) -> None:
        """Write a member under a number, so that its own name is never used as a path."""
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise ValueError(f"it is past the limit of {MAX_MEMBERS:,} unpacked files")
        path = self.work / f"{self.members}{re.sub(r'[^a-zA-Z0-9.]', '', PurePosixPath(name).suffix)[:12]}"
        with path.open("wb") as target:
            while block := source.read(2**20):
                if len(block) > self.room:
                    raise ValueError(f"it unpacks past the limit of {format_size(MAX_UNPACKED)} or half the free disk")
                self.room -= target.write(block)
        self.add(well_formed(name), path, depth, time)

    def open(self, file: GivenFile) -> None:
        if file.format in ("git pack", "git lookup", "zlib") and file.depth < MAX_DEPTH:
            self._open_git(file)
            return
        self.contents.files.append(file)
        if file.format == "media":
            self.contents.media.add(file.name)
        if file.format in _NEVER_OPENED:
            raise ValueError(_NEVER_OPENED[file.format])
        if file.format not in ("text", "parquet", "arrow", "npy", "media") and file.depth >= MAX_DEPTH:
            raise ValueError(f"it is inside {MAX_DEPTH} other containers")
        if file.format in ("zip", "tar"):
            self._open_archive(file)
        elif file.format in _DECOMPRESSORS:
            inner = PurePosixPath(file.name).stem
            time = int.from_bytes(head_of(file.path, 8)[4:], "little") if file.format == "gzip" else file.time
            with _DECOMPRESSORS[file.format](file.path) as source:
                self._store(f"{file.name}/{inner}", source, file.depth + 1, time)
        for name, content in _parts_of(file.path, file.format):
            self._store(f"{file.name}/{name}", io.BytesIO(content), file.depth + 1)

    def _open_archive(self, file: GivenFile) -> None:
        is_zip, depth, links = file.format == "zip", file.depth + 1, []
        # A workbook's cells are read as tables. Its comments and caches are read here.
        has_sheets = is_zip and _is_workbook(file.path)
        with file.path.open("rb") as archive:
            for member in zip_members(archive) if is_zip else tar_members(archive):
                name = f"{file.name}/{member.name}"
                if is_zip and (member.name.startswith("__MACOSX/") or (has_sheets and _LAYOUT.search(member.name))):
                    continue
                if member.is_encrypted:
                    self.contents.unread[name] = _NEVER_OPENED["encrypted"]
                    self.contents.files.append(GivenFile(name, file.path, "encrypted", depth))
                elif stat.S_ISREG(member.mode) or (is_zip and not member.is_folder):
                    with member.open() as source:
                        self._store(name, source, depth, member.time)
                elif member.link:
                    links.append(f"{member.name} {member.link}")
        if links:
            self._store(f"{file.name}/its links", io.BytesIO("\n".join(links).encode(errors="replace")), depth)

    def _open_git(self, file: GivenFile) -> None:
        if file.format == "git lookup":
            return
        if file.path.stat().st_size > _MAX_HISTORY:
            raise ValueError(f"it is larger than {format_size(_MAX_HISTORY)}")
        repository = _IN_OBJECT_STORE.sub("", file.name), file.depth + 1
        history = self.histories.setdefault(repository, History(_MAX_HISTORY))
        if file.format == "git pack":
            history.add_pack(file.path.read_bytes())
            return
        inflater = zlib.decompressobj()
        content = inflater.decompress(file.path.read_bytes(), _MAX_HISTORY)
        if not inflater.eof:
            raise ValueError("it is cut short, or unpacks past the size limit")
        if not history.add_loose(content):
            self._store(f"{file.name}/unpacked", io.BytesIO(content), file.depth + 1)

    def open_histories(self) -> None:
        histories, self.histories = self.histories, {}
        exempt_hashes = {hash_file(path) for path in self.exempted} if histories else set()
        for (repository, depth), history in histories.items():
            with self.contents.reading(repository):
                for name, content in history.files() if history.objects else ():
                    if hashlib.sha256(content).hexdigest() not in exempt_hashes:
                        self._store(f"{repository}/{name}", io.BytesIO(content), depth)


def _parts_of(path: Path, kind: str) -> Iterator[tuple[str, bytes]]:
    """Yield each part's name and content. If something is left unread, raise ValueError after the rest."""
    if kind == "xls" or (kind == "zip" and _is_workbook(path)):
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
    elif kind == "text" and path.stat().st_size > 100 and _BASE64.fullmatch(head_of(path, 4096)):
        yield "decoded", base64.b64decode(path.read_bytes() + b"==")


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        is_open_document = b"opendocument.spreadsheet" in head_of(path, 200)
        return is_open_document or bool({"xl/workbook.xml", "xl/workbook.bin"} & set(archive.namelist()))


def _database(path: Path) -> Iterator[tuple[str, bytes]]:
    """Read the stored tables. Views and virtual tables are programs over those, and are not run."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = as_text
        database.execute("pragma trusted_schema = off")
        blobs: list[bytes] = []
        for (name,) in database.execute("select name from sqlite_master where type = 'table' and rootpage").fetchall():
            rows = database.execute('select * from "{}"'.format(name.replace('"', '""')))
            text = io.StringIO()
            writer = csv.writer(text)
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
    size = int.from_bytes(head_of(path, 18)[16:])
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
