"""Converting a file in any accepted format and encoding to delimited text in UTF-8, within a limit on size."""

import codecs
import io
import json
import logging
import os
import re
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from proctor.core.encoding import Decoded, decodings
from proctor.core.errors import ProctorError
from proctor.core.text import last_lines, quoted
from proctor.core.units import format_size
from proctor.core.untrusted import describe_kind
from proctor.tables.errors import TableError

Source = Path | bytes
"""The content, or the path of a plain text file, which then need not be loaded."""


_PACKED = (b"PK\x03\x04", b"\x1f\x8b", b"PAR1", b"\xd0\xcf\x11\xe0")
# polars would unpack zlib and zstd by itself, with no limit on size, so they must never reach it.
_REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"\x93NUMPY",): "a NumPy array",
    (b"ARROW1",): "an Arrow file",
    (b"<?xml", b"<!DOCTYPE", b"<html"): "XML or HTML",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data (`git lfs pull` fetches that)",
    (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9", b"x\x01", b"x^", b"x\x9c", b"x\xda"): (
        "compressed in a way that is not accepted"
    ),
}
_JSON = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'
MAX_SIZE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
"""A table is held in memory, and a small file can unpack to any size."""
_CELL_SIZE = 16
"""The bytes that polars takes for a text cell, even an empty one."""

_log = logging.getLogger(__name__)


@dataclass
class DelimitedText:
    source: Source
    formats: list[str] = field(default_factory=list)
    """The formats that it was unpacked or converted from."""
    guesses: list[Decoded] = field(default_factory=list)
    """The encoding that was chosen, then the other candidates. Empty for Unicode."""
    sheets: list[str] = field(default_factory=list)
    tables: dict[str, int] = field(default_factory=dict)
    """The height of each sheet that holds a table. The first was read."""
    numeric: list[int] = field(default_factory=list)
    """The positions of a sheet's columns that hold typed numbers, and no text."""


def read_text(
    path: Path,
    max_size: int,
    notes: list[str],
    known: Callable[[], Iterable[str]] = tuple,
    *,
    encoding: str | None = None,
    sheet: str = "",
    keep_json: bool = False,
) -> DelimitedText:
    """Unpack and decode a table. `known` gives texts that it is likely to hold, which help to choose the encoding."""
    info = path.stat()
    if not stat.S_ISREG(info.st_mode):
        raise TableError(f"It is {describe_kind(info.st_mode)}, not a plain file.")
    if info.st_size > max_size:
        raise _too_large(max_size, f"is {format_size(info.st_size)}, which is")
    text = DelimitedText(path if str(path).isprintable() else path.read_bytes())  # polars takes only UTF-8 paths
    if head_of(path).startswith(_PACKED):
        text = unpack(text.source, max_size, sheet)
    _refuse_other_formats(text.source)
    if (encoding and not text.sheets) or not _is_utf8(text.source):
        _decode(text, encoding, known, notes)
        _refuse_other_formats(text.source)
    if text.guesses:
        _log.info("%s is not Unicode, so its encoding was guessed as %s", path, text.guesses[0].encoding)
    head = head_of(text.source)
    if b"\0" in head:
        raise TableError("The file holds binary data, or damaged UTF-16. Save the table as CSV, in UTF-8.")
    if re.match(_JSON, head) and not keep_json:
        text.source = unpack(content_of(text.source).removeprefix(codecs.BOM_UTF8), max_size).source
        text.formats.append("JSON")
    elif re.match(rb"[^\r\n]*+\r(?!\n)", head):
        text.source = re.sub(rb"\r\r?\n?", b"\n", content_of(text.source))
        notes.append("Read old Mac or doubled line ends.")
    notes += [f"Read a {name} file." for name in text.formats]
    return text


def non_ascii_words(texts: Iterable[str]) -> set[str]:
    """Return the words that read differently in different encodings."""
    foreign = (text.casefold() for text in texts if not text.isascii())
    return {word for text in foreign for word in re.split(r'[\s,;|"]', text) if not word.isascii()}


def opened(source: Source) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def head_of(source: Source, size: int = 2**20) -> bytes:
    """Return the first bytes. A table's header must end within the default size."""
    with opened(source) as file:
        return file.read(size)


def content_of(source: Source) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def blocks_of(source: Source, above: int = 0) -> Iterator[bytes]:
    """Yield blocks of whole lines, skipping the first `above` lines."""
    with opened(source) as file:
        for _ in range(above):
            file.readline()
        while block := file.read(2**18) + file.readline():
            yield block


def require_room_for(rows: int, columns: int) -> None:
    if rows * columns * _CELL_SIZE > MAX_SIZE:
        raise TableError(
            f"Its {rows:,} rows of {columns:,} cells would take over {format_size(MAX_SIZE)}, "
            "half of this machine's memory. Remove some, or use a larger machine."
        )


def _too_large(max_size: int, found: str = "unpacks to a size") -> TableError:
    return TableError(f"The file {found} too large: the limit is {format_size(max_size)}.")


def _refuse_other_formats(source: Source) -> None:
    head = head_of(source)
    for marks, kind in _REFUSED.items():
        if head.startswith(marks):
            raise TableError(f"The file is {kind}. Save the table as CSV.")


def _is_utf8(source: Source) -> bool:
    if b"\0" in head_of(source, 16):
        return False
    try:
        return all(block.isascii() or block.decode() for block in blocks_of(source))
    except UnicodeDecodeError:
        return False


def _decode(text: DelimitedText, encoding: str | None, known: Callable[[], Iterable[str]], notes: list[str]) -> None:
    content = content_of(text.source)
    if not encoding:
        ways = decodings(content)
        if ways[0].is_guessed:
            words = non_ascii_words(known())
            # The excerpt has lost parts of long words, so the known words are looked for in the whole.
            lines = {way: io.TextIOWrapper(io.BytesIO(content), way.encoding, "replace") for way in ways}
            text.guesses = ways = sorted(ways, key=lambda way: -len(words and words & non_ascii_words(lines[way])))
        encoding = ways[0].encoding
        notes.append(f"Read the text as {encoding.upper().replace('_', '-')}.")
    try:
        text.source = content.decode(encoding).encode()
    except LookupError:
        raise TableError(f"The encoding {quoted(encoding)} is unknown. Give a name such as cp1252.") from None
    except UnicodeError:
        raise TableError(f"The file is not {encoding} text. Save it as UTF-8.") from None


def unpack(source: Source, max_size: int, sheet: str = "") -> DelimitedText:
    """Unpack zip or gzip, and convert a workbook's sheet, Parquet or JSON to CSV. `sheet` is a name or a number."""
    memory, seconds = 2**31 + min(8 * max_size, MAX_SIZE), 20 + max_size // 2**22
    script = Path(__file__).with_name("converter.py")
    _log.info("Unpacking a table in a child process")
    try:
        done = subprocess.run(
            [sys.executable, "-P", script, sheet.strip().casefold(), *map(str, (max_size, memory, seconds))],
            input=content_of(source),
            capture_output=True,
            env=os.environ | {"POLARS_MAX_THREADS": "2"},  # each takes memory
            start_new_session=True,  # or Ctrl-C would reach it first
            timeout=15 * seconds,  # loose, since a busy machine is no fault of the file's
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise _too_large(max_size) from None
    if done.returncode in (2, -signal.SIGABRT, -signal.SIGSEGV, -signal.SIGXCPU):
        raise _too_large(max_size)
    if done.returncode:  # no fault of the file's
        said = last_lines(done.stderr.decode(errors="replace"))
        raise ProctorError(f"The process that unpacks tables ended with status {done.returncode}. Try again.\n{said}")
    found = json.loads(done.stderr.splitlines()[-1])
    if "problem" in found:
        raise TableError(found["problem"])
    return DelimitedText(done.stdout, **found)
