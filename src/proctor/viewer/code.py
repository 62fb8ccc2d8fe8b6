"""The files that an agent left, and how its code differs from the starter."""

import difflib
import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from proctor.core.caps import MAX_FILES, MAX_PROGRAM_FILES
from proctor.core.errors import ProctorError
from proctor.core.files import files_in
from proctor.core.scratch import scratch
from proctor.core.untrusted import walk
from proctor.records.layout import CODE, FOLDERS
from proctor.records.local_tasks import task_as_run
from proctor.records.plan import PlannedTask
from proctor.tasks.starter import write_starter
from proctor.viewer.files import lines_of, read_inside
from proctor.viewer.run_index import AttemptEntry

MOST_LISTED = 200

_MOST_COMPARED = 2**19
_MOST_LINES_COMPARED = 5000
"""A diff can take time in the square of this."""
_MOST_DIFF_LINES = 3000
_LONGEST_LINE = 1000

Starter = dict[str, bytes | int]
"""By path in an attempt: a file's content, or its size if it is too long to compare."""


@dataclass(frozen=True)
class AgentFile:
    path: str
    """The path in the attempt's folder."""
    size: int
    state: str = ""
    """How it compares with the starter: `new`, `changed` or `unchanged`."""

    @property
    def page(self) -> str:
        """The address of the file's page. It is a hash, since the agent chooses the path."""
        return f"files/{hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]}.html"


@dataclass(frozen=True)
class FileDiff:
    path: str
    state: str
    lines: list[tuple[str, str]]
    """Each line with its kind: `added`, `removed`, `same` or `gap`."""
    remark: str = ""

    def count(self, kind: str) -> int:
        return sum(own == kind for own, _ in self.lines)


def starter_of(planned: PlannedTask) -> Starter | None:
    """Returns a task's starter files, or None unless the task is on this machine exactly as it was run."""
    if not (task := task_as_run(planned)):
        return None
    try:
        if not task.part("starter").is_dir():
            return {}
        with scratch() as folder:
            write_starter(task, folder / CODE)
            sizes = {file: file.stat().st_size for file in files_in(folder)}
            return {
                file.relative_to(folder).as_posix(): size if size > _MOST_COMPARED else file.read_bytes()
                for file, size in sizes.items()
            }
    except (ProctorError, OSError):
        return None


def agent_files(placed: AttemptEntry) -> list[AgentFile]:
    folder = placed.attempt.path
    if folder.resolve() != folder:
        return []
    entries = islice(
        walk(folder, skip=lambda path: path.partition("/")[0] not in FOLDERS), MAX_PROGRAM_FILES + 2 * MAX_FILES
    )
    return [AgentFile(entry.path, entry.info.st_size) for entry in entries if stat.S_ISREG(entry.info.st_mode)]


def compare_with_starter(placed: AttemptEntry, file: AgentFile, starter: Starter) -> AgentFile:
    if not starter or not file.path.startswith(f"{CODE}/"):
        return file
    if (given := starter.get(file.path)) is None:
        return AgentFile(file.path, file.size, "new")
    if isinstance(given, int):
        return AgentFile(file.path, file.size, "" if given == file.size else "changed")
    is_same = read_inside(placed.run.path, placed.inside(file.path), len(given)) == given
    return AgentFile(file.path, file.size, "unchanged" if is_same else "changed")


def files_to_list(files: list[AgentFile], cited: Collection[str]) -> list[AgentFile]:
    """Chooses the files to list, preferring cited and changed ones, and sorts them by path."""
    ranked = sorted(files, key=lambda each: (each.path not in cited, each.state == "unchanged", each.path.count("/")))
    return sorted(ranked[:MOST_LISTED], key=lambda each: each.path)


def diffs_of(placed: AttemptEntry, files: list[AgentFile], starter: Starter) -> Iterator[FileDiff]:
    """Yields the diffs from the starter, changed files first. Once the page is full, files are only named."""
    room = _MOST_DIFF_LINES
    changes: list[tuple[str, str]] = [
        (file.path, state) for state in ("changed", "new") for file in files if file.state == state
    ]
    changes += [(path, "removed") for path in sorted(starter.keys() - {file.path for file in files})]
    for path, state in changes[:MOST_LISTED]:
        old = starter.get(path, b"")
        new = b"" if state == "removed" else read_inside(placed.run.path, placed.inside(path), _MOST_COMPARED)
        if isinstance(old, int) or new is None or b"\0" in old + new or (old + new).count(b"\n") > _MOST_LINES_COMPARED:
            yield FileDiff(path, state, [], "It is not text, or too long to compare.")
        elif room <= 0 or len(lines := list(_changes(lines_of(old), lines_of(new)))) > room:
            yield FileDiff(path, state, [], "The changes are too long for this page.")
        else:
            room -= len(lines)
            yield FileDiff(path, state, lines)


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    kinds = {"+": "added", "-": "removed", " ": "same", "@": "gap"}
    for line in islice(difflib.unified_diff(old, new, lineterm=""), 2, None):
        yield kinds[line[0]], line[:_LONGEST_LINE]
