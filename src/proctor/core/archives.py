"""Reading the members of untrusted zip and tar archives. Each caller sets its own limits and words its own errors."""

import gzip
import io
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from proctor.core.text import quoted

BLOCK_SIZE = 4096
"""The least room that a file or a folder takes on disk."""
DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError),
    # The standard library raises these for a header with impossible figures.
    *(ValueError, IndexError, OverflowError, RecursionError, NotImplementedError),
)

_MAX_PATH, _MAX_DEPTH = 2048, 100
_MAX_ZIP_LISTING, _MAX_TAR_HEADER, _MAX_XZ_MEMORY = 64 * 2**20, 2**20, 256 * 2**20


class ArchiveError(Exception):
    """An archive is refused. The message is a clause that gives the reason."""


class UnsafeMemberError(ArchiveError):
    def __init__(self, member: "Member", reason: str) -> None:
        super().__init__(f"{quoted(member.name, 120)} {reason}")


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    mode: int
    size: int
    """Neither library reads a member past this size."""
    time: float
    """Only good for ordering the members of one archive."""
    open: Callable[[], IO[bytes]]
    link: str = ""
    is_encrypted: bool = False

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def target_in(self, folder: Path) -> Path:
        """Return where to unpack the member. Raises UnsafeMemberError unless it is a plain file or folder inside."""
        parts = [part for part in self.name.split("/") if part not in ("", ".")]
        lengths = [len(os.fsencode(part)) for part in parts]
        if self.name.startswith("/") or ".." in parts:
            raise UnsafeMemberError(self, "would be outside the folder")
        if stat.S_ISLNK(self.mode):
            raise UnsafeMemberError(self, "is a link")
        if not (self.is_folder or stat.S_ISREG(self.mode)):
            raise UnsafeMemberError(self, "is a device or another special file")
        if self.is_encrypted:
            raise UnsafeMemberError(self, "is encrypted")
        if len(parts) > _MAX_DEPTH or sum(lengths) > _MAX_PATH or max(lengths, default=0) > 255:
            raise UnsafeMemberError(self, "has too long a name")
        if self.size < 0:
            raise ValueError("a size is negative")
        return folder.joinpath(*parts)

    def extract(self, target: Path, *, overwrite: bool = False) -> None:
        (target if self.is_folder else target.parent).mkdir(parents=True, exist_ok=True)
        if not self.is_folder:
            with self.open() as source, target.open("wb" if overwrite else "xb") as copy:
                shutil.copyfileobj(source, copy, 2**20)


def bounded_members(file: io.BufferedReader) -> Generator[Member, None, None]:
    """Yield the members of a zip, tar, tar.gz or tar.xz archive, refusing any that needs unbounded memory to read."""
    start = file.peek(6)[:6]
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return zip_members(file, bounded=True)
    if start.startswith(b"\x1f\x8b"):
        return tar_members(gzip.GzipFile(fileobj=file), bounded=True)
    return tar_members(_XzReader(file) if start == b"\xfd7zXZ\x00" else file, bounded=True)


def zip_members(file: IO[bytes], *, bounded: bool = False, raw_names: bool = False) -> Generator[Member, None, None]:
    """Yield a zip's members, which can be opened while `file` is open. With `raw_names`, names are not repaired."""
    reader = _LimitedReader(file, _MAX_ZIP_LISTING if bounded else None)
    archive = zipfile.ZipFile(cast(IO[bytes], reader))
    reader.limit = None
    for info in archive.infolist():
        name = info.filename if raw_names else _zip_name(info)
        # zipfile holds all that a block of any other method unpacks to in memory.
        if bounded and info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ArchiveError(f"{quoted(name, 120)} is compressed by another method than deflate")
        if info.header_offset < 0:
            raise ValueError("an entry begins before the archive does")
        mode = info.external_attr >> 16
        if stat.S_IFMT(mode) in (0, stat.S_IFREG, stat.S_IFDIR):
            mode = stat.S_IMODE(mode) | (stat.S_IFDIR if name.endswith("/") else stat.S_IFREG)
        time = float("".join(f"{part:02}" for part in info.date_time))
        yield Member(name, mode, info.file_size, time, partial(archive.open, info), "", bool(info.flag_bits & 1))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """Return the intended name: Windows may write backslashes, and macOS writes UTF-8 without saying so."""
    name = info.filename.replace("\\", "/") if info.create_system == 0 else info.filename
    try:
        return name if info.flag_bits & 0x800 else name.encode("cp437").decode()
    except UnicodeError:
        return name


def tar_members(file: Any, *, bounded: bool = False) -> Generator[Member, None, None]:
    """Yield the members of an uncompressed tar stream. Each can be opened only until the next is asked for."""
    header_limit = _MAX_TAR_HEADER if bounded else None
    reader = _LimitedReader(file, header_limit)
    archive: Any
    with tarfile.open(fileobj=cast(IO[bytes], reader), mode="r|") as archive:
        while info := archive.next():
            reader.limit = None
            mode = _tar_kind(info) | info.mode & 0o777
            yield Member(info.name, mode, info.size, info.mtime, partial(archive.extractfile, info), info.linkname)
            # tarfile would keep every header, and add up those that are meant for all entries.
            archive.members.clear()
            archive.pax_headers.clear()
            reader.limit = header_limit


def _tar_kind(info: tarfile.TarInfo) -> int:
    if info.issym() or info.islnk():
        return stat.S_IFLNK
    if info.isdir():
        return stat.S_IFDIR
    return stat.S_IFREG if info.isreg() else 0


class _LimitedReader:
    """Limits how much is read while a library loads an archive's own tables, however large it says they are."""

    def __init__(self, file: Any, limit: int | None) -> None:
        self._file, self.limit = file, limit

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if self.limit is None:
            return cast(bytes, self._file.read(size))
        data: bytes = self._file.read(self.limit + 1 if size < 0 else min(size, self.limit + 1))
        self.limit -= len(data)
        if self.limit < 0:
            raise ArchiveError("its list of entries is too large")
        return data


class _XzReader:
    """Decompresses xz within a memory limit; lzma.open takes as much as the archive asks for."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._decompressor = lzma.LZMADecompressor(memlimit=_MAX_XZ_MEMORY)

    def read(self, size: int) -> bytes:
        while not self._decompressor.eof:
            packed = b""
            if self._decompressor.needs_input:
                packed = self._file.read(2**16)
                if not packed:
                    raise EOFError("it ends too soon")
            if data := self._decompressor.decompress(packed, size):
                return data
        return b""
