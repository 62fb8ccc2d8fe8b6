"""Reading and changing text files for a model. Each function gives the text that the model is shown."""

import itertools
import re
from pathlib import Path

from proctor_agent.commands import clip

_LONGEST_LINE = 2000


def read_lines(path: str, first_line: int, lines: int, limit: int, *, numbered: bool = False) -> str:
    """Gives whole lines, about `limit` characters at most, and says where to read on."""
    if first_line < 1 or lines < 1:
        raise ValueError("first_line and lines must be 1 or more.")
    if not Path(path).is_file():
        raise ValueError(f"{path} is not a file.")
    shown: list[str] = []
    size = 0
    with Path(path).open(encoding="utf-8", errors="replace") as file:
        for number, line in enumerate(itertools.islice(file, first_line - 1, None), first_line):
            if "\0" in line:
                raise ValueError(f"{path} is not a text file.")
            text = (f"{number}\t" if numbered else "") + clip(line.rstrip("\n"), min(_LONGEST_LINE, limit // 2))
            size += len(text) + 1
            if len(shown) == lines or (shown and size > limit):
                return "\n".join([*shown, f"[The file goes on at line {number}.]"])
            shown.append(text)
    return "\n".join([*shown, "[End of the file.]"])


def write_text(path: str, content: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")
    return f"Wrote {len(content)} characters to {path}."


def replace_text(path: str, old: str, new: str) -> str:
    text = Path(path).read_bytes().decode()  # bytes keep its line endings
    if "\r\n" in text and old not in text:  # read_lines shows every line ending as \n
        old, new = (re.sub(r"\r?\n", "\r\n", piece) for piece in (old, new))
    if (count := text.count(old)) != 1:
        raise ValueError(f"`old` occurs {count} times in {path}. Quote it exactly, with enough around it to be unique.")
    Path(path).write_bytes(text.replace(old, new).encode())
    return f"Changed {path}."
