"""Opens files of a run, which may be untrusted: no link is followed, and only regular files are read."""

import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from proctor.core.untrusted import open_file, open_handle


def open_inside(run: Path, path: str) -> BinaryIO:
    """Opens a file. Raises OSError unless `path` leads from `run`, through folders only, to a regular file."""
    *folders, name = parts = path.split("/")
    if "\0" in path or any(part in ("", ".", "..") for part in parts):
        raise FileNotFoundError(errno.ENOENT, "It is not in the run")
    parent = open_handle(run, flags=os.O_DIRECTORY)
    try:
        for folder in folders:
            parent, outer = open_handle(folder, parent, os.O_DIRECTORY), parent
            os.close(outer)
        return open_file(name, parent)
    finally:
        os.close(parent)


def read_inside(run: Path, path: str, most: int) -> bytes | None:
    """Returns a file's content, or None if it cannot be read or is longer than `most` bytes."""
    try:
        with open_inside(run, path) as file:
            data = file.read(most + 1)
    except OSError:
        return None
    return data if len(data) <= most else None


def first_special_file(folder: str, depths: Mapping[str, int] | int) -> str | None:
    """Returns the first link, pipe or device in a folder.

    `depths` gives the names to look at, each with the levels of folders to enter; or one number for all names.
    """
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return None
    for entry in entries:
        depth = depths if isinstance(depths, int) else depths.get(entry.name)
        if depth is None or entry.is_file(follow_symlinks=False):
            continue
        if not entry.is_dir(follow_symlinks=False):
            return entry.path
        if depth and (found := first_special_file(entry.path, depth - 1)):
            return found
    return None


@dataclass(frozen=True)
class FileExcerpt:
    """A text file, without its middle if it is long."""

    head: list[str]
    tail: list[str]
    left_out: int
    """The number of bytes between the head and the tail."""


def excerpt_of(run: Path, path: str, most_bytes: int, most_lines: int) -> FileExcerpt | None:
    """Returns the start and end of a file, or None if it is not text. Raises OSError as `open_inside` does."""
    with open_inside(run, path) as file:
        size = os.fstat(file.fileno()).st_size
        start = file.read(most_bytes)
        if b"\0" in start[:8192]:
            return None
        if size <= most_bytes and start.count(b"\n") <= most_lines:
            return FileExcerpt(lines_of(start), [], 0)
        head = b"\n".join(start[: most_bytes * 3 // 4].split(b"\n")[: most_lines * 3 // 4])
        file.seek(max(len(head), size - most_bytes // 4))
        tail = b"\n".join(file.read(most_bytes // 4).split(b"\n")[-(most_lines // 4) :])
    return FileExcerpt(lines_of(head), lines_of(tail), size - len(head) - len(tail))


def lines_of(data: bytes) -> list[str]:
    """Splits data into lines as an audit's citations count them."""
    text = data.decode(errors="replace").removesuffix("\n")
    return [line.removesuffix("\r") for line in text.split("\n")] if text else []
