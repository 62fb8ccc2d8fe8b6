"""Opening the files that hold other files, however deeply, within limits. Nothing in them is ever run."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import stat
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO

import polars as pl

from proctor.authoring.checks.documents import DOCUMENTS, is_workbook, parts_of
from proctor.authoring.checks.formats import format_of, head_of_file
from proctor.authoring.checks.git_objects import History
from proctor.core.archives import tar_members, zip_members
from proctor.core.files import hash_file
from proctor.core.units import format_size

MAX_UNPACKED, MAX_MEMBERS, MAX_DEPTH = 2**33, 500_000, 8
_MAX_HISTORY = 2**30
_READABLE = ("text", "parquet", "arrow", "npy", "media")
_NEVER_OPENED = {
    "pickle": "it is a pickle, and loading one could run code",
    "encrypted": "it is encrypted",
    "unknown": "its format is unknown",
}
_DECOMPRESSORS = {"gzip": gzip.GzipFile, "bzip2": bz2.BZ2File, "xz": lzma.LZMAFile}
_LAYOUT = re.compile(r"worksheets/|sharedStrings|styles|theme/|printerSettings")
_IN_OBJECT_STORE = re.compile(r"/?objects/([0-9a-f]{2}|pack)/[^/]+$")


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
    """As its container records it. Prepared files themselves all have one date."""


@dataclass
class Contents:
    """All that was found. Containers are listed too, each before its members."""

    files: list[GivenFile] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """By name, why a file or a part of it could not be read."""
    media: set[str] = field(default_factory=set)
    """The names of images, recordings and arrays of such, whose content is not scanned."""

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Note any failure as a reason why this file is unread. A damaged file can make its reader raise anything."""
        try:
            yield
        except (Exception, pl.exceptions.PanicException) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")[:200]
            is_worded = type(error) is ValueError or type(error).__module__.startswith("proctor")
            self.unread.setdefault(name, reason if is_worded else f"{type(error).__name__}: {reason}")


def files_under(folder: Path, prefix: str = "") -> dict[str, Path]:
    """Return every file by its name, those in .git and __pycache__ too."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path for path in paths}


def open_all(files: Mapping[str, Path], work: Path, exempt: Sequence[str] = ()) -> Contents:
    """Unpack into `work`, leaving out the names, folders and patterns in `exempt`, and git's copies of those files."""
    work.mkdir(exist_ok=True)
    return _Opener(work, exempt, min(MAX_UNPACKED, shutil.disk_usage(work).free // 2)).open_all(files)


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

    def open_all(self, files: Mapping[str, Path]) -> Contents:
        for name, path in files.items():
            self._add(name, path)
        while self.queue:
            file = self.queue.popleft()
            with self.contents.reading(file.name):
                self._open(file)
            if not self.queue:  # only now is each repository whole
                self._open_histories()
        return self.contents

    def _add(self, name: str, path: Path, depth: int = 0, time: float | None = None) -> None:
        patterns = (each.rstrip("/") for each in self.exempt)
        if any(f"{name}/".startswith(f"{each}/") or fnmatchcase(name, each) for each in patterns):
            self.exempted.append(path)
        else:
            self.queue.append(GivenFile(name, path, format_of(path, name), depth, time))

    def _store(self, name: str, source: IO[bytes] | io.BufferedIOBase, depth: int, time: float | None = None) -> None:
        """Write a member under a number, so that its own name can lead nowhere."""
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise ValueError(f"it is past the limit of {MAX_MEMBERS:,} unpacked files")
        path = self.work / f"{self.members}{re.sub(r'[^a-zA-Z0-9.]', '', PurePosixPath(name).suffix)[:12]}"
        with path.open("wb") as target:
            while block := source.read(2**20):
                if len(block) > self.room:
                    raise ValueError(f"it unpacks past the limit of {format_size(MAX_UNPACKED)} or half the free disk")
                self.room -= target.write(block)
        self._add(name.encode(errors="replace").decode(), path, depth, time)

    def _open(self, file: GivenFile) -> None:
        if file.format in ("git pack", "git lookup", "zlib") and file.depth < MAX_DEPTH:
            self._open_git(file)
            return
        self.contents.files.append(file)
        if file.format == "media":
            self.contents.media.add(file.name)
        if file.format in _NEVER_OPENED:
            raise ValueError(_NEVER_OPENED[file.format])
        if file.format not in _READABLE and file.depth >= MAX_DEPTH:
            raise ValueError(f"it is inside {MAX_DEPTH} other containers")
        if file.format in ("zip", "tar"):
            self._open_archive(file)
        elif file.format in _DECOMPRESSORS:
            inner = PurePosixPath(file.name).stem
            time = int.from_bytes(head_of_file(file.path)[4:8], "little") if file.format == "gzip" else file.time
            with _DECOMPRESSORS[file.format](file.path) as source:
                self._store(f"{file.name}/{inner}", source, file.depth + 1, time)
        if file.format in DOCUMENTS:
            for name, content in parts_of(file.path, file.format):
                self._store(f"{file.name}/{name}", io.BytesIO(content), file.depth + 1)

    def _open_archive(self, file: GivenFile) -> None:
        is_zip, depth, links = file.format == "zip", file.depth + 1, []
        # A workbook's cells are read as tables. Its comments and caches are read here.
        has_sheets = is_zip and is_workbook(file.path)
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

    def _open_histories(self) -> None:
        histories, self.histories = self.histories, {}
        vouched_for = {hash_file(path) for path in self.exempted} if histories else set()
        for (repository, depth), history in histories.items():
            with self.contents.reading(repository):
                for name, content in history.files() if history.objects else ():
                    if hashlib.sha256(content).hexdigest() not in vouched_for:
                        self._store(f"{repository}/{name}", io.BytesIO(content), depth)
