"""The tools for commands, files and research. Their docstrings are what the model reads."""

import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from proctor_agent import Tool, clip, research, run_command, setting
from proctor_agent.files import read_lines, replace_text, write_text

TIMEOUT = setting("COMMAND_TIMEOUT", float, 1)
OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
_ROOM = OUTPUT_LIMIT - 120  # the rest is for the exit code, so that a result is clipped only once


def _with_limits(tool: Tool) -> Tool:
    tool.__doc__ = (
        f"{tool.__doc__} It is killed after {TIMEOUT:g} seconds, so use start_job for anything slower. "
        f"Of output over {OUTPUT_LIMIT} characters you see the start and the end."
    )
    return tool


def _run(command: str | Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
    finished = run_command(command, timeout=TIMEOUT, limit=_ROOM, env=env)
    return f"{finished} Use start_job for it." if finished.exit_code is None else str(finished)


@_with_limits
def shell(command: str) -> str:
    """Run a command in a fresh shell in the working folder, and wait for it. No `cd` or variable outlives it."""
    return _run(command)


@_with_limits
def python(code: str) -> str:
    """Run Python code in a fresh process in the working folder. No variable outlives it; print what you need."""
    path = os.pathsep.join(filter(None, [str(Path.cwd()), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "snippet.py")
        script.write_text(code, encoding="utf-8")
        return _run([sys.executable, script], {"PYTHONPATH": path})


def read_file(path: str, first_line: int = 1, lines: int = 200) -> str:
    """Show some lines of a text file, with their numbers: by default the first 200."""
    return read_lines(path, first_line, lines, _ROOM, numbered=True)


@_with_limits
def search_files(pattern: str, path: str = ".") -> str:
    """Find the lines that match an extended regular expression, in a file or under a folder: 100 for each file."""
    command = ["grep", "-rnIHE", "--exclude-dir=.git", "--max-count=100", "-e", pattern, "--", path]
    found = run_command(command, timeout=TIMEOUT, limit=_ROOM)
    return "Nothing matches." if found.exit_code == 1 else str(found)


def write_file(path: str, content: str) -> str:
    """Create a file, or overwrite it. Missing folders are made."""
    return write_text(path, content)


def replace(path: str, old: str, new: str) -> str:
    """Replace a piece of a file's text. `old` must occur exactly once."""
    return replace_text(path, old, new)


def web_search(query: str) -> str:
    """Search the web."""
    return _listed("web_search", query=query)


def paper_search(query: str) -> str:
    """Search for research papers."""
    return _listed("paper_search", query=query)


def paper_citations(paper_id: str) -> str:
    """List the papers that cite one that paper_search found."""
    return _listed("paper_citations", paper_id=paper_id)


def _listed(tool: str, **arguments: str) -> str:
    results = research(tool, **arguments)
    # Each gets its share, or a few long pages would crowd out the rest.
    shortened = [{**each, "text": clip(each.get("text") or "", _ROOM // (2 * len(results)))} for each in results]
    return "\n".join(json.dumps(each, ensure_ascii=False) for each in shortened) or "Nothing was found."


WORK_TOOLS: list[Tool] = [shell, python, read_file, search_files, write_file, replace]
RESEARCH_TOOLS: list[Tool] = [web_search, paper_search, paper_citations]
