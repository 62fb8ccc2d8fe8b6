"""What the model can do. The docstrings are what it reads."""

import shlex
import sys

from summaries import SUMMARISE_OVER

from proctor_agent import Tool, run_command, setting, status, submission_problem
from proctor_agent.files import read_lines, replace_text, write_text

OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
SCRIPT_TIMEOUT = setting("SCRIPT_TIMEOUT", float, 1)


def list_files(path: str = ".") -> str:
    """List a folder, with sizes."""
    return str(run_command(["ls", "-lhAL", "--", path], timeout=60, limit=4000))


def read_file(path: str, first_line: int = 1, lines: int = 200) -> str:
    """Show some lines of a text file, exactly: as many as fit in one observation."""
    return read_lines(path, first_line, lines, min(OUTPUT_LIMIT, SUMMARISE_OVER) - 50)


def write_file(path: str, content: str) -> str:
    """Create a file, or overwrite it."""
    return write_text(path, content)


def edit_file(path: str, old: str, new: str) -> str:
    """Replace a piece of a file's text. `old` must occur exactly once."""
    return replace_text(path, old, new)


def run_script(path: str, arguments: str = "") -> str:
    timeout = min(SCRIPT_TIMEOUT, status().seconds_left / 2)
    return str(run_command([sys.executable, path, *shlex.split(arguments)], timeout=timeout, limit=OUTPUT_LIMIT))


run_script.__doc__ = (
    "Run a Python script, and show what it printed. "
    f"It is killed after {SCRIPT_TIMEOUT:g} seconds, or after half of the time left if that is less."
)


def validate() -> str:
    """Check the form of your submission. This runs validate_submission.sh for you."""
    return submission_problem() or "The submission is valid."


ACTIONS: list[Tool] = [list_files, read_file, write_file, edit_file, run_script, validate]
