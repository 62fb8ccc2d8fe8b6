"""Reading what others wrote within a limit on size and nesting. docs/formats.md lists the limits."""

import errno
import os
import stat
from pathlib import Path
from typing import Any, BinaryIO

from proctor.core.errors import ProctorError
from proctor.core.units import format_size
from proctor.core.untrusted import describe_kind

MAX_NESTING = 64
"""Of settings, which people write."""
MOST_ATTEMPTS = 200_000
"""Of one run."""

_BLOCK = 2**16


def open_plain(path: Path, max_size: int) -> BinaryIO:
    """For a file that is read as a stream. Raises OSError, at once, unless it is a plain one within the limit."""
    if not stat.S_ISREG((info := path.stat()).st_mode):
        raise OSError(errno.EINVAL, f"It is {describe_kind(info.st_mode)}, not a plain file", str(path))
    if info.st_size > max_size:
        raise OSError(errno.EFBIG, f"It is over {format_size(max_size)}", str(path))
    return path.open("rb")


def read_limited(path: Path, max_size: int) -> bytes:
    """All of a plain file, or of a pipe that something writes to, as a shell's `<(...)` is."""
    info, data = path.stat(), bytearray()
    if not (stat.S_ISREG(info.st_mode) or stat.S_ISFIFO(info.st_mode)):
        raise ProctorError(f"{path} is {describe_kind(info.st_mode)}. Put a plain file in its place.")
    # Opening a FIFO would otherwise wait for a writer.
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        os.set_blocking(file.fileno(), True)
        while max(len(data), info.st_size) <= max_size and (block := file.read(_BLOCK)):
            data += block
    if max(len(data), info.st_size) > max_size:
        raise ProctorError(f"{path} is over {format_size(max_size)}. Check that it is the file you meant.")
    if not data and stat.S_ISFIFO(info.st_mode):
        raise ProctorError(f"{path} is a FIFO that nothing writes to. Put a plain file in its place.")
    return bytes(data)


def is_nested_over(value: object, depth: int) -> bool:
    """Of parsed JSON or TOML. A list of plain values is nested 1 deep."""
    level: list[Any] = [[value]]
    for _ in range(depth + 1):
        parts = (each.values() if type(each) is dict else each for each in level)
        if not (level := [item for part in parts for item in part if type(item) is dict or type(item) is list]):
            return False
    return True


def too_deep(path: Path) -> ProctorError:
    return ProctorError(f"{path} is nested over {MAX_NESTING} deep. Check that it is the file you meant.")
