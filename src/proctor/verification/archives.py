"""Opening a run that came as a stranger's archive: plain files only, none outside the folder, and not too many."""

import gzip
import io
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from proctor.core.errors import ProctorError
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import first_few, quoted
from proctor.core.units import format_size, parse_size
from proctor.records.folder import PLAN

MAX_SIZE = 10 * 2**30
MAX_ENTRIES = 500_000

_MAX_PATH, _MAX_DEPTH = 2048, 100
_BLOCK = 4096
_SPARE_DISK = 64 * 2**20
_MAX_ZIP_LISTING, _MAX_TAR_HEADER, _MAX_XZ_MEMORY = 64 * 2**20, 2**20, 256 * 2**20
_UNREADABLE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)
# What the standard library raises for a header whose figures make no sense.
_SENSELESS = (ValueError, IndexError, OverflowError, RecursionError, NotImplementedError)


class _Refusal(Exception):
    """Completes the sentence that the archive was not opened."""


@dataclass(frozen=True)
class _Member:
    name: str
    mode: int
    size: int
    open: Callable[[], IO[bytes] | None]


def size_limit(max_size: int | str | None) -> int:
    try:
        return MAX_SIZE if max_size is None else parse_size(max_size)
    except ValueError as error:
        raise ProctorError(f"--max-size: {error}.") from None


@contextmanager
def opened(path: str | os.PathLike[str], max_size: int = MAX_SIZE) -> Iterator[Path]:
    """A run folder as it is; or the run in a zip or tar archive, unpacked into a folder that is removed afterwards."""
    given = Path(path)
    if given.is_dir():
        yield given.resolve()
        return
    if not given.is_file():
        problem = "is neither a folder nor a file" if given.exists() else "does not exist"
        raise ProctorError(f"{given} {problem}. Give a run's folder, or a zip or tar archive of one.")
    with scratch() as folder:
        try:
            with given.open("rb") as file, activity(f"Unpacking {given.name}"), closing(_members(file)) as members:
                _unpack(members, folder, max_size)
            run = _run_in(folder)
        except _Refusal as refusal:
            raise ProctorError(f"{given} was not opened: {refusal}") from None
        except (*_UNREADABLE, *_SENSELESS) as error:
            raise ProctorError(
                f"{given} is damaged, or no zip or tar archive ({str(error)[:200]}). "
                "Give a run's folder, or a whole archive of one."
            ) from None
        yield run.resolve()


def _unpack(members: Iterator[_Member], folder: Path, max_size: int) -> None:
    room = shutil.disk_usage(folder).free - _SPARE_DISK
    size = entries = 0
    for member in members:
        target = folder.joinpath(*_parts(member))
        try:
            # The folders on its way count too: one name can ask for a hundred.
            new = 1 + next(count for count, parent in enumerate(target.parents) if parent.exists())
            entries, size = entries + new, size + member.size + new * _BLOCK
            _check_amounts(entries, size, max_size, room)
            (target if stat.S_ISDIR(member.mode) else target.parent).mkdir(parents=True, exist_ok=True)
            if not stat.S_ISDIR(member.mode):
                # Neither library reads a member past its stated size.
                with cast(IO[bytes], member.open()) as source, target.open("xb") as copy:
                    shutil.copyfileobj(source, copy, 2**18)
                if member.mode & stat.S_IXUSR:
                    target.chmod(0o755)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise _unsafe(member.name, "has the name of another entry") from None


def _parts(member: _Member) -> list[str]:
    parts = [part for part in member.name.split("/") if part not in ("", ".")]
    if member.name.startswith("/") or ".." in parts:
        raise _unsafe(member.name, "would lie outside the folder")
    if stat.S_IFMT(member.mode) not in (stat.S_IFREG, stat.S_IFDIR):
        raise _unsafe(member.name, "is a link" if stat.S_ISLNK(member.mode) else "is a device or another special file")
    lengths = [len(os.fsencode(part)) for part in parts]
    if len(parts) > _MAX_DEPTH or sum(lengths) > _MAX_PATH or max(lengths, default=0) > 255:
        raise _unsafe(member.name, "has too long a name")
    if member.size < 0:
        raise ValueError("a size is negative")
    return parts


def _unsafe(name: str, reason: str) -> _Refusal:
    return _Refusal(f"{quoted(name, 120)} {reason}. Ask for an archive of the run's folder alone, as Proctor wrote it.")


def _check_amounts(entries: int, size: int, max_size: int, room: int) -> None:
    if entries > MAX_ENTRIES:
        raise _Refusal(f"it has over {MAX_ENTRIES:,} entries. If you trust it, unpack it yourself and give the folder.")
    if size > max_size:
        raise _Refusal(f"it unpacks past the limit of {format_size(max_size)}. If you trust it, raise --max-size.")
    if size > room:
        raise _Refusal(
            f"it unpacks past the {format_size(max(0, room))} that the disk has free. "
            "Free some space, or point PROCTOR_HOME at a larger disk."
        )


def _run_in(folder: Path) -> Path:
    if (folder / PLAN).is_file():
        return folder
    # One that has lost its plan is still a run, and `verify` says what it lacks.
    for marker in (PLAN, "attempts"):
        runs = sorted(path.parent for path in folder.glob(f"*/{marker}") if path.parent.name != "__MACOSX")
        if len(runs) > 1:
            names = first_few([quoted(run.name) for run in runs])
            raise _Refusal(f"it holds {len(runs)} runs ({names}). Give an archive of one.")
        if runs:
            return runs[0]
    if (folder / "attempts").is_dir():
        return folder
    raise _Refusal(f"it has no {PLAN}, at its top or in a folder there. Give an archive of a run's folder.")


def _members(file: io.BufferedReader) -> Generator[_Member, None, None]:
    start = file.peek(6)[:6]
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_members(_Rationed(file))
    if start.startswith(b"\x1f\x8b"):
        return _tar_members(_Rationed(gzip.GzipFile(fileobj=file)))
    return _tar_members(_Rationed(_Xz(file) if start == b"\xfd7zXZ\x00" else file))


def _zip_members(file: "_Rationed") -> Generator[_Member, None, None]:
    file.ration = _MAX_ZIP_LISTING
    with zipfile.ZipFile(cast(IO[bytes], file)) as archive:
        file.ration = None
        for info in archive.infolist():
            name = _zip_name(info)
            if info.flag_bits & 1:
                raise _unsafe(name, "is encrypted")
            # zipfile holds all that a block of any other method unpacks to in memory.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Refusal(
                    f"{quoted(name, 120)} is compressed by another method than deflate. Ask for a plain zip."
                )
            if info.header_offset < 0:
                raise ValueError("an entry lies before the start")
            mode = info.external_attr >> 16
            if stat.S_IFMT(mode) in (0, stat.S_IFREG, stat.S_IFDIR):
                mode = stat.S_IMODE(mode) | (stat.S_IFDIR if name.endswith("/") else stat.S_IFREG)
            yield _Member(name, mode, info.file_size, partial(archive.open, info))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """Windows may write backslashes, and macOS writes UTF-8 without saying so."""
    name = info.filename.replace("\\", "/") if info.create_system == 0 else info.filename
    try:
        return name if info.flag_bits & 0x800 else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _tar_members(file: "_Rationed") -> Generator[_Member, None, None]:
    file.ration = _MAX_TAR_HEADER
    with tarfile.open(fileobj=cast(IO[bytes], file), mode="r|") as archive:
        while info := archive.next():
            file.ration = None
            is_link = info.issym() or info.islnk()
            kind = stat.S_IFDIR if info.isdir() else stat.S_IFREG if info.isreg() else stat.S_IFLNK if is_link else 0
            yield _Member(info.name, kind | info.mode & 0o777, info.size, partial(archive.extractfile, info))
            # tarfile would keep every header, and add up those that are meant for all entries.
            cast(Any, archive).members.clear()
            cast(Any, archive).pax_headers.clear()
            file.ration = _MAX_TAR_HEADER


class _Rationed:
    """Both libraries read an archive's own tables into memory, however large it says they are."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.ration: int | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if self.ration is None:
            return cast(bytes, self._file.read(size))
        data: bytes = self._file.read(self.ration + 1 if size < 0 else min(size, self.ration + 1))
        self.ration -= len(data)
        if self.ration < 0:
            raise _Refusal("its list of entries is too large. If you trust it, unpack it yourself and give the folder.")
        return data


class _Xz:
    """lzma.open takes as much memory as the archive asks for."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._decompressor = lzma.LZMADecompressor(memlimit=_MAX_XZ_MEMORY)

    def read(self, size: int) -> bytes:
        while not self._decompressor.eof:
            packed = b""
            if self._decompressor.needs_input and not (packed := self._file.read(2**16)):
                raise EOFError("it ends too soon")
            if data := self._decompressor.decompress(packed, size):
                return data
        return b""
