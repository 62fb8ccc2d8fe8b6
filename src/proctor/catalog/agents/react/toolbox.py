"""The tools for commands, files and research. Their docstrings are what the model reads."""

import itertools
import json
import sys
import tempfile
from pathlib import Path

from proctor_agent import Tool, clip, research, run_command, setting

TIMEOUT = setting("COMMAND_TIMEOUT", float, 1)
OUTPUT_LIMIT = setting("OUTPUT_LIMIT", int, 200)
_ROOM = OUTPUT_LIMIT - 100  # the rest is for the exit code, so that a result is clipped only once


def shell(command: str) -> str:
    """Run a command in a fresh shell in the working folder, and wait for it. For slow ones use start_job."""
    return str(run_command(command, timeout=TIMEOUT, limit=_ROOM))


def python(code: str) -> str:
    """Run Python code in a fresh process in the working folder. No variable outlives it; print what you need."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "snippet.py")
        script.write_text(code, encoding="utf-8")
        return str(run_command([sys.executable, script], timeout=TIMEOUT, limit=_ROOM, env={"PYTHONPATH": "."}))


def read_file(path: str, first_line: int = 1, lines: int = 200) -> str:
    """Show some lines of a text file, with their numbers."""
    if first_line < 1 or lines < 1:
        raise ValueError("first_line and lines must be 1 or more.")
    if not Path(path).is_file():
        raise ValueError(f"{path} is not a file.")
    with Path(path).open(encoding="utf-8", errors="replace") as file:
        chosen = itertools.islice(file, first_line - 1, first_line - 1 + min(lines, OUTPUT_LIMIT))
        shown = [f"{number}\t{clip(line.rstrip(), 2000)}" for number, line in enumerate(chosen, first_line)]
        return "\n".join([*shown, "[The file goes on.]" if file.read(1) else "[End of the file.]"])


def search_files(pattern: str, path: str = ".") -> str:
    """Find the lines that match an extended regular expression, in a file or in all the files under a folder."""
    command = ["grep", "-rnIHE", "--exclude-dir=.git", "--max-count=100", "-e", pattern, "--", path]
    found = run_command(command, timeout=TIMEOUT, limit=_ROOM)
    return "Nothing matches." if found.exit_code == 1 else str(found)


def write_file(path: str, content: str) -> str:
    """Create a file, or overwrite it. Missing folders are made."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")
    return f"Wrote {len(content)} characters to {path}."


def replace(path: str, old: str, new: str) -> str:
    """Replace a piece of a file's text. `old` must occur exactly once."""
    text = Path(path).read_bytes().decode()  # bytes keep its line endings
    if (count := text.count(old)) != 1:
        raise ValueError(f"`old` occurs {count} times in {path}. Quote it exactly, with enough around it to be unique.")
    Path(path).write_bytes(text.replace(old, new).encode())
    return f"Changed {path}."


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
