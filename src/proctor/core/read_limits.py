"""Reading untrusted files within limits on size and nesting."""

import errno
import os
import stat
from pathlib import Path
from typing import Any, BinaryIO

from proctor.core.errors import ProctorError
from proctor.core.units import format_size
from proctor.core.untrusted import describe_kind

MAX_NESTING = 64
"""The deepest nesting allowed in a settings file."""
MAX_ATTEMPTS = 200_000
"""The most attempts that one run may have."""

_BLOCK = 2**16


def open_plain(path: Path, max_size: int) -> BinaryIO:
    """Opens a file for streaming. Raises OSError unless it is a plain file of at most `max_size` bytes."""
    info = path.stat()
    if not stat.S_ISREG(info.st_mode):
        raise OSError(errno.EINVAL, f"It is {describe_kind(info.st_mode)}, not a plain file", str(path))
    if info.st_size > max_size:
        raise OSError(errno.EFBIG, f"It is over {format_size(max_size)}", str(path))
    return path.open("rb")


def read_limited(path: Path, max_size: int) -> bytes:
    """Reads all of a plain file, or of a pipe such as a shell's `<(...)`. Raises ProctorError if it is too large."""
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
    """Returns whether parsed JSON or TOML is nested deeper than `depth`. A list of plain values has depth 1."""
    level: list[Any] = [[value]]
    for _ in range(depth + 1):
        parts = (each.values() if type(each) is dict else each for each in level)
        level = [item for part in parts for item in part if type(item) is dict or type(item) is list]
        if not level:
            return False
    return True


def too_deep(path: Path) -> ProctorError:
    return ProctorError(f"{path} is nested over {MAX_NESTING} deep. Check that it is the file you meant.")
