"""Extracts the code to compare from scripts, notebooks, and a transcript's commands and replies."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from proctor.audits.files import AgentFile, agent_files
from proctor.audits.plagiarism.fingerprints import Hashes, Language, kgram_hashes, tokenize
from proctor.core.encoding import decode
from proctor.core.text import printable
from proctor.core.units import format_size
from proctor.records.audits import Citation

_NOTEBOOKS, _MARKDOWN, _SHELL = (".ipynb", ".irnb"), (".rmd", ".qmd"), (".sh",)
_SUFFIXES = (".py", ".r", *_NOTEBOOKS, *_MARKDOWN, *_SHELL)
_SKIPPED = (".git", ".ipynb_checkpoints")
_MAX_CODE, _MAX_NOTEBOOK, _MAX_IN_ALL = 2 * 2**20, 32 * 2**20, 32 * 2**20
_QUOTED_LINES, _QUOTED_WIDTH = 6, 160
_LANGUAGES: dict[str, Language] = {"r": "r", "python": "python", "py": "python"}
_APPLE_DOUBLE = b"\x00\x05\x16\x07"

_FENCE = re.compile(r"^[ \t]*```+[ \t]*\{?(\w*).*\n", re.MULTILINE)
# `|(?!)` keeps a possessive group right before Python 3.11.5 (CPython gh-106052).
_ARGUMENT = re.compile(
    r"""(?:\s-[a-z]?[ce]|\becho|\bprintf(?: '%s(?:\\n)?')?) +("(?:[^"\\]++|\\.|(?!))*+"|'[^']*+')""", re.S
)
_ESCAPE = re.compile(r"""\\([n"$`\\])""")
_PATCH = re.compile(r"^(?:\*\*\* (?:Add|Update) File:|@@ )", re.MULTILINE)
_LIKE_R = re.compile(r"\w <- ?[\w\"']|\blibrary\(|%>%")
_LIKE_PYTHON = re.compile(r"^[ \t]*(?:import|from|def) \w", re.MULTILINE)
_OTHER_CELL = re.compile(r"\s*%%(?:html|javascript|js|latex|markdown|sql|svg)\b", re.IGNORECASE)
_SOURCE_KEY = re.compile(r'\s*"(?:source|input)": ')


class UnreadableCodeError(Exception):
    """A file cannot be compared. The message completes a sentence that starts with the file's name."""


@dataclass(frozen=True)
class Block:
    """A script, or a part of a file or a text that is tokenized separately."""

    text: str
    language: Language
    line: int | None = 1
    """The line of its file on which the block starts."""
    is_one_line: bool = False
    """Whether the whole block is on that line, as it is in JSON."""
    cell: int | None = None


@dataclass
class CodeSource:
    """The code of one file or tool call, with the hashes of its token sequences."""

    file: str
    blocks: list[Block]
    hashes: Hashes = field(init=False)
    _places: list[tuple[int, list[int]]] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        words: list[str] = []
        for block in self.blocks:
            tokens = tokenize(block.text, block.language)
            self._places.append((len(words), [line for _, line in tokens]))
            words += (word for word, _ in tokens)
        self.hashes = kgram_hashes(words)

    def cite(self, start: int, end: int) -> Citation:
        """Returns a citation of the first lines of the passage between two token positions."""
        block, (offset, lines) = next(
            (block, place)
            for block, place in zip(self.blocks, self._places, strict=True)
            if start < place[0] + len(place[1])
        )
        first, last = lines[start - offset], lines[min(end - offset, len(lines)) - 1]
        shown = [line[:_QUOTED_WIDTH] for line in block.text.split("\n")[first - 1 : last] if line.strip()]
        cell = f"[cell {block.cell}, line {first}] " if block.cell else ""
        line = block.line and block.line + (0 if block.is_one_line else first - 1)
        return Citation(file=self.file, line=line, quote=printable(cell + "\n".join(shown[:_QUOTED_LINES])))


def sources_in(
    folder: Path, unread: dict[str, str], skip: Callable[[str], bool] = lambda path: False
) -> Iterator[CodeSource]:
    """Yields a folder's scripts and notebooks, following no link. Each skipped file and why goes into `unread`."""
    left = _MAX_IN_ALL
    for file in agent_files(folder, lambda path: skip(path) or path.rpartition("/")[2] in _SKIPPED):
        suffix = file.path.suffix.lower()
        if suffix not in _SUFFIXES and not file.is_link:
            continue
        name = printable(os.fsencode(file.raw_name).decode(errors="replace"))
        try:
            text = _read(file, _MAX_NOTEBOOK if suffix in _NOTEBOOKS else _MAX_CODE)
            if text is None:
                continue
            blocks = _blocks_of_file(text, suffix)
            size = sum(len(block.text) for block in blocks)
            if size > min(left, _MAX_CODE):
                raise UnreadableCodeError(
                    f"is past the limit of {format_size(_MAX_CODE)} of code, or {format_size(_MAX_IN_ALL)} in all"
                )
        except UnreadableCodeError as error:
            unread[name] = str(error)
        else:
            left -= size
            yield CodeSource(name, blocks)


def blocks_of_command(text: str) -> list[Block]:
    """Returns the code in a tool's argument: a script, a notebook, a patch, or a command that holds code."""
    text = text[:_MAX_NOTEBOOK]
    with suppress(UnreadableCodeError):
        if text.lstrip().startswith("{"):
            return _cells(text)
    text = text[:_MAX_CODE]
    if _PATCH.search(text):
        text = re.sub(r"^(?:[+ ]|(?:-|@@|\*\*\*).*)", "", text, flags=re.MULTILINE)
    blocks = [Block(text, _guess(text))]
    for found in _ARGUMENT.finditer(text):
        code = _ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), found[1][1:-1])
        if len(code) > _QUOTED_WIDTH:
            blocks.append(Block(code, _guess(code), text.count("\n", 0, found.start(1)) + 1))
    return blocks


def fenced_blocks(text: str) -> list[Block]:
    """Returns the code blocks of a Markdown text."""
    blocks, line, counted_to = [], 1, 0
    fences = _FENCE.finditer(text + "\n")
    for opening in fences:
        closing = next(fences, None)
        code = text[opening.end() : closing.start() if closing else None][:_MAX_CODE]
        line, counted_to = line + text.count("\n", counted_to, opening.end()), opening.end()
        blocks.append(Block(code, _LANGUAGES.get(opening[1].lower()) or _guess(code), line))
    return blocks


def _guess(code: str) -> Language:
    return "r" if len(_LIKE_R.findall(code)) > len(_LIKE_PYTHON.findall(code)) else "python"


def _read(file: AgentFile, limit: int) -> str | None:
    """Returns a file's text, or None for the metadata files that macOS adds to an archive."""
    if not file.is_plain:
        raise UnreadableCodeError(f"is {file.unreadable}")
    if file.size > limit:
        raise UnreadableCodeError(f"is over {format_size(limit)}")
    try:
        data = file.read(limit)
    except OSError as error:
        raise UnreadableCodeError(f"cannot be read ({error.strerror})") from None
    if file.path.name.startswith("._") and data.startswith(_APPLE_DOUBLE):
        return None
    text = decode(data).text
    if "\0" in text:
        raise UnreadableCodeError("is not text")
    return _normalize_newlines(text)


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _blocks_of_file(text: str, suffix: str) -> list[Block]:
    if suffix in _NOTEBOOKS:
        return _cells(text)
    if suffix in _MARKDOWN:
        return fenced_blocks(text)
    return blocks_of_command(text) if suffix in _SHELL else [Block(text, "r" if suffix == ".r" else "python")]


def _cells(text: str) -> list[Block]:
    """Returns the code cells of a notebook in nbformat 4, or in 3, which old competitions use."""
    try:
        notebook = json.loads(text)
        cells = (
            notebook["cells"] if "cells" in notebook else [c for each in notebook["worksheets"] for c in each["cells"]]
        )
        codes = {
            number: _normalize_newlines("".join(cell.get("source") or cell.get("input") or ""))
            for number, cell in enumerate(cells, 1)
            if cell.get("cell_type") == "code"
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UnreadableCodeError("is not a whole notebook") from None
    try:
        language = _LANGUAGES[notebook["metadata"]["kernelspec"]["language"].lower()]
    except (LookupError, TypeError, AttributeError):
        language = _guess("\n".join(codes.values()))
    places = _places_of_cells(text, len(cells))
    return [
        Block(code, "r" if code.startswith("%%R") else language, *places[number - 1], cell=number)
        for number, code in codes.items()
        if not _OTHER_CELL.match(code)
    ]


def _places_of_cells(text: str, count: int) -> list[tuple[int | None, bool]]:
    """Returns each cell's line in the file, and whether it is all on that line, as Kaggle writes it."""
    lines = text.rstrip().split("\n")
    places: list[tuple[int | None, bool]] = [
        (number + 1, False) if line.endswith("[") else (number, True)
        for number, line in enumerate(lines, 1)
        if _SOURCE_KEY.match(line)
    ]
    return places if len(places) == count else [(1 if len(lines) == 1 else None, True)] * count
