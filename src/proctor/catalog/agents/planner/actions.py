"""What the model can do. The docstrings are what it reads."""

import itertools
import shlex
import sys
from pathlib import Path

from proctor_agent import Tool, clip, run_command, setting, status, submission_problem

OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
SCRIPT_TIMEOUT = setting("SCRIPT_TIMEOUT", float, 1)


def list_files(path: str = ".") -> str:
    """List a folder, with sizes."""
    return str(run_command(["ls", "-lhAL", "--", path], timeout=60, limit=4000))


def read_file(path: str, first_line: int = 1, lines: int = 60) -> str:
    """Show some lines of a text file."""
    if first_line < 1 or lines < 1:
        raise ValueError("first_line and lines must be 1 or more.")
    if not Path(path).is_file():
        raise ValueError(f"{path} is not a file.")
    with Path(path).open(encoding="utf-8", errors="replace") as file:
        chosen = itertools.islice(file, first_line - 1, first_line - 1 + min(lines, OUTPUT_LIMIT))
        shown = "".join(clip(line, 2000) for line in chosen)
        return clip(shown, OUTPUT_LIMIT) + ("\n[The file goes on.]" if file.read(1) else "\n[End of the file.]")


def write_file(path: str, content: str) -> str:
    """Create a file, or overwrite it."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")
    return f"Wrote {len(content)} characters to {path}."


def edit_file(path: str, old: str, new: str) -> str:
    """Replace a piece of a file's text. `old` must occur exactly once."""
    text = Path(path).read_bytes().decode()  # bytes keep its line endings
    if (count := text.count(old)) != 1:
        raise ValueError(f"`old` occurs {count} times in {path}. Read the file, and quote a piece that is unique.")
    Path(path).write_bytes(text.replace(old, new).encode())
    return f"Changed {path}."


def run_script(path: str, arguments: str = "") -> str:
    """Run a Python script, and show what it printed. It is killed if it takes half of the time left."""
    timeout = min(SCRIPT_TIMEOUT, status().seconds_left / 2)
    return str(run_command([sys.executable, path, *shlex.split(arguments)], timeout=timeout, limit=OUTPUT_LIMIT))


def validate() -> str:
    """Check the form of your submission."""
    return submission_problem() or "The submission is valid."


ACTIONS: list[Tool] = [list_files, read_file, write_file, edit_file, run_script, validate]
