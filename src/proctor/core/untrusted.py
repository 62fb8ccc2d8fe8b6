"""Reading a folder that sandboxed code wrote: no link is followed, and only plain files are opened."""

import errno
import hashlib
import io
import math
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from proctor.core.caps import LEAST_FILE_SIZE, MAX_DEPTH, MAX_PATH
from proctor.core.units import format_size

if TYPE_CHECKING:
    from proctor.core.masking import Masker

_SMALL = 2**20
_SOURCE_CODE = (".py", ".sh", ".ipynb", ".R", ".md")


@dataclass(frozen=True)
class Entry:
    """A file, folder or link that `walk` has found."""

    path: str
    """Relative to the folder that is walked."""
    info: os.stat_result
    parent: int
    """The file descriptor of its folder, valid until the walk continues."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def too_deep(self) -> bool:
        return self.path.count("/") >= MAX_DEPTH

    @property
    def shown(self) -> str:
        """The path as valid UTF-8 of limited length. If that differs from `path`, the entry is not copied."""
        return os.fsencode(self.path)[:MAX_PATH].decode(errors="replace")


class UnreadableError(OSError):
    """A file that was listed cannot be opened: it has gone or changed since, or it is another user's."""


def describe_kind(mode: int) -> str:
    kinds = {stat.S_IFLNK: "a link", stat.S_IFIFO: "a FIFO", stat.S_IFDIR: "a folder", stat.S_IFREG: "a file"}
    return kinds.get(stat.S_IFMT(mode), "a special file")


def open_handle(path: str | Path, parent: int | None = None, flags: int = 0) -> int:
    """Returns a file descriptor for reading. It refuses a link as the path's last part, and never waits for a FIFO."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | flags, dir_fd=parent)


def open_file(path: str | Path, parent: int | None = None) -> io.BufferedReader:
    """Opens a plain file, relative to the folder `parent` if given. Raises OSError for a link or a special file."""
    # Checked before, since merely opening a device can have an effect; and after, since the name may have been swapped.
    if stat.S_ISREG(os.stat(path, dir_fd=parent, follow_symlinks=False).st_mode):
        handle = open_handle(path, parent)
        if stat.S_ISREG(os.fstat(handle).st_mode):
            return os.fdopen(handle, "rb")
        os.close(handle)
    raise OSError(errno.EINVAL, "It is not a plain file", str(path))


def _open_unlocking(name: str, parent: int | None, flags: int = 0) -> int:
    try:
        return open_handle(name, parent, flags)
    except PermissionError:
        if not hasattr(os, "O_PATH"):  # macOS, which can change a mode without following a link
            os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)
            return open_handle(name, parent, flags)
        # The agent may have locked its own file. Going through a handle keeps chmod from
        # following a link that was swapped in meanwhile.
        handle = open_handle(name, parent, os.O_PATH | flags)
        try:
            mode = os.fstat(handle).st_mode
            if stat.S_ISLNK(mode):
                raise
            Path(f"/proc/self/fd/{handle}").chmod(stat.S_IMODE(mode) | (0o500 if stat.S_ISDIR(mode) else 0o400))
        finally:
            os.close(handle)
        return open_handle(name, parent, flags)


def walk(folder: Path, skip: Callable[[str], bool] = lambda path: False) -> Iterator[Entry]:
    """Yields every entry in order of name, each folder before its content. The tree may change meanwhile."""

    def below(name: str, parent: int | None, prefix: str) -> Iterator[Entry]:
        try:
            handle = _open_unlocking(name, parent, os.O_DIRECTORY)
        except OSError:
            return
        try:
            mode = os.fstat(handle).st_mode
            if mode & 0o500 != 0o500:
                os.fchmod(handle, stat.S_IMODE(mode) | 0o500)
            for child in sorted(os.listdir(handle)):  # noqa: PTH208 - a handle has no path
                if skip(prefix + child):
                    continue
                try:
                    entry = Entry(prefix + child, os.stat(child, dir_fd=handle, follow_symlinks=False), handle)
                except OSError:
                    continue
                yield entry
                if stat.S_ISDIR(entry.info.st_mode) and not entry.too_deep:
                    yield from below(child, handle, entry.path + "/")
        finally:
            os.close(handle)

    return below(str(folder), None, "")


def space_used(folder: Path) -> float:
    """Returns a folder's bytes on disk, counting at least a block for each entry; infinity if it is nested too deep."""
    total = 0
    linked: set[int] = set()
    for entry in walk(folder):
        if entry.too_deep:
            return math.inf
        total += LEAST_FILE_SIZE if entry.info.st_ino in linked else max(LEAST_FILE_SIZE, entry.info.st_blocks * 512)
        if entry.info.st_nlink > 1:
            linked.add(entry.info.st_ino)
    return total


@dataclass
class Copied:
    """The result of `copy_plain_files`."""

    hashes: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that was copied, by path."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason why each other file was not copied, by path."""
    size: int = 0
    """The bytes that were copied."""


def copy_plain_files(
    source: Path,
    target: Path,
    *,
    max_size: float = math.inf,
    max_files: float = math.inf,
    skip: Callable[[str], bool] = lambda path: False,
    masker: "Masker | None" = None,
) -> Copied:
    """Copies an untrusted folder's plain files, without following links. Of a mode, only "executable" is kept.

    Args:
        source: The folder to copy.
        target: The folder to copy into. It is made if it is missing.
        max_size: The most bytes to copy in all.
        max_files: The most files to copy.
        skip: Is given each relative path, and returns true to pass over that file or folder.
        masker: Masks secrets in the copies.

    Returns:
        What was copied, and why each other file was not. A file that is unreadable or too large does not raise.

    Raises:
        OSError: If `target` cannot be written.
    """
    copied = Copied()
    target.mkdir(exist_ok=True)
    entries = walk(source, skip)
    if _SMALL < max_size < math.inf:  # not all may fit
        entries = (entry for rank in range(3) for entry in walk(source, skip) if _priority(entry) == rank)
    for entry in entries:
        if stat.S_ISDIR(entry.info.st_mode) and not entry.too_deep:
            continue
        path, size = entry.shown, entry.info.st_size
        masked = masker.mask_text(path) if masker else path
        if masked != path:
            copied.left_out[masked] = "its name holds a secret"
        elif entry.too_deep or path != entry.path:
            copied.left_out[path] = "its path is too long or not UTF-8"
        elif not stat.S_ISREG(entry.info.st_mode):
            copied.left_out[path] = f"it is {describe_kind(entry.info.st_mode)}, not a plain file"
        elif copied.size + size > max_size:
            copied.left_out[path] = f"at {format_size(size)} it is past the size limit of {format_size(max_size)}"
        elif len(copied.hashes) >= max_files:
            copied.left_out[path] = f"it and all after it are past the limit of {max_files:,} files"
            break
        else:
            try:
                copied.hashes[path] = copy_file(entry, target / path, masker)
                copied.size += size
            except UnreadableError as error:
                copied.left_out[path] = f"it cannot be read ({error.strerror})"
    return copied


def _priority(entry: Entry) -> int:
    """Source code goes first, then other small files, so that neither a cache nor weights push out the code."""
    if entry.info.st_size >= _SMALL:
        return 2
    return 0 if entry.name.endswith(_SOURCE_CODE) else 1


class _HashedFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.digest.update(data)

    def flush(self) -> None:
        self._file.flush()


def copy_file(entry: Entry, target: Path, masker: "Masker | None" = None) -> str:
    """Copies a plain file, at most as long as it was when it was found, and returns the hash of the copy."""
    try:
        source = os.fdopen(_open_unlocking(entry.name, entry.parent), "rb")
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ELOOP, errno.EISDIR, errno.EACCES, errno.EPERM):
            raise  # a fault of the machine
        raise UnreadableError(error.errno, error.strerror, entry.path) from None
    left = entry.info.st_size
    with source:
        with suppress(FileExistsError):
            target.parent.mkdir(parents=True)
        with target.open("wb") as file:
            hashed = _HashedFile(file)
            with masker.stream(hashed) if masker else nullcontext(hashed) as copy:
                while left and (block := source.read(min(left, 2**20))):
                    copy.write(block)
                    left -= len(block)
    if entry.info.st_mode & stat.S_IXUSR:
        target.chmod(0o755)
    return hashed.digest.hexdigest()
