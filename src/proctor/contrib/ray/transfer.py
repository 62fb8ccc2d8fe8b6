"""Sending files to a node in pieces, so that neither side holds more than one piece in memory."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from proctor.core.files import hash_file, is_by_product

PIECE_SIZE = 2**23
_CHUNK_OVERHEAD = 1024

Contents = Mapping[str, Path]
"""Files and folders, by their paths in the bundle. These may be links; a link further down is sent as one."""


@dataclass(frozen=True)
class Chunk:
    path: str
    mode: int
    modified: int
    data: bytes
    """A link's target, or the next bytes of a file."""


Piece = list[Chunk]


def in_pieces(contents: Contents) -> Iterator[Piece]:
    piece: Piece = []
    size = 0
    for name, source, info in _entries(contents):
        for data in _blocks(source, info):
            piece.append(Chunk(name, info.st_mode, info.st_mtime_ns, data))
            size += len(data) + _CHUNK_OVERHEAD
            if size >= PIECE_SIZE:
                yield piece
                piece, size = [], 0
    if piece:
        yield piece


def unpack(pieces: Iterable[Piece], folder: Path) -> None:
    """Writes the files with their modes and dates: the order of writing must not give their labels away."""
    folders = []
    for chunk in (chunk for piece in pieces for chunk in piece):
        (path := folder / chunk.path).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(chunk.mode):
            path.symlink_to(os.fsdecode(chunk.data))
        elif stat.S_ISDIR(chunk.mode):
            path.mkdir(exist_ok=True)
            folders.append(chunk)
        else:
            with path.open("ab") as file:
                file.write(chunk.data)
            _stamp(path, chunk, 0o600)
    for chunk in folders:
        _stamp(folder / chunk.path, chunk, 0o700)


def fingerprint(contents: Contents) -> dict[str, tuple[int, str]]:
    """Returns each file's mode and hash, by path. It is for bundles that are small enough to read for each run."""
    files = (entry for entry in _entries(contents) if stat.S_ISREG(entry[2].st_mode))
    return {name: (info.st_mode, hash_file(source)) for name, source, info in files}


def children(folder: Path, prefix: str = "", keep: Callable[[Path], bool] = lambda path: True) -> dict[str, Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {prefix + path.name: path for path in paths if keep(path) and not is_by_product(path.name) and path.exists()}


def _entries(contents: Contents) -> Iterator[tuple[str, Path, os.stat_result]]:
    waiting = [(name, source.resolve()) for name, source in contents.items()]
    while waiting:
        name, source = waiting.pop()
        info = source.lstat()
        if stat.S_IFMT(info.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            yield name, source, info
        if stat.S_ISDIR(info.st_mode):
            waiting += ((f"{name}/{child.name}", child) for child in sorted(source.iterdir(), reverse=True))


def _blocks(source: Path, info: os.stat_result) -> Iterator[bytes]:
    if not stat.S_ISREG(info.st_mode):
        yield os.fsencode(source.readlink()) if stat.S_ISLNK(info.st_mode) else b""
        return
    with source.open("rb") as file:
        yield file.read(PIECE_SIZE)
        yield from iter(lambda: file.read(PIECE_SIZE), b"")


def _stamp(path: Path, chunk: Chunk, own: int) -> None:
    path.chmod(stat.S_IMODE(chunk.mode) & 0o777 | own)
    os.utime(path, ns=(chunk.modified, chunk.modified))
