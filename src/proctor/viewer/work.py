"""What an attempt's page shows beyond its result: its verdicts, files, changes from the starter, and search."""

import difflib
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from proctor.core.caps import MAX_FILES, MAX_PROGRAM_FILES
from proctor.core.errors import ProctorError, explain
from proctor.core.files import files_in
from proctor.core.scratch import scratch
from proctor.core.untrusted import walk
from proctor.records.audits import latest_audit
from proctor.records.events import EVENTS
from proctor.records.judgements import latest_judgement
from proctor.records.layout import CODE, CONSOLE_LOG, FOLDERS
from proctor.records.local_tasks import task_as_run
from proctor.records.plan import PlannedTask
from proctor.records.usage import try_folders
from proctor.tasks.starter import write_starter
from proctor.viewer.files import excerpt_of, first_special_file, lines_of
from proctor.viewer.run_index import AttemptEntry
from proctor.viewer.trees import MOST_BYTES, STATE, Tree, tree_of
from proctor.viewer.watcher import RECORDS

_MOST_LISTED = 200
_MOST_COMPARED = 2**19
_MOST_LINES_COMPARED = 5000
"""A diff can take time in the square of this."""
_MOST_DIFF_LINES = 3000
_LONGEST_LINE = 1000

Starter = dict[str, bytes | int]
"""By path in an attempt: a file's content, or its size if it is too long to compare."""
_CONSOLE_BYTES, _CONSOLE_LINES = 2**14, 15

_Record = TypeVar("_Record")


@dataclass(frozen=True)
class ListedFile:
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


def _agent_files(placed: AttemptEntry) -> list[ListedFile]:
    if placed.is_behind_link:
        return []
    entries = walk(placed.attempt.path, skip=lambda path: path.partition("/")[0] not in FOLDERS)
    entries = islice(entries, MAX_PROGRAM_FILES + 2 * MAX_FILES)
    return [ListedFile(entry.path, entry.info.st_size) for entry in entries if stat.S_ISREG(entry.info.st_mode)]


def _state(placed: AttemptEntry, file: ListedFile, starter: Starter | None) -> str:
    if not starter or not file.path.startswith(f"{CODE}/"):
        return ""
    given = starter.get(file.path)
    if given is None:
        return "new"
    if isinstance(given, int):
        return "" if given == file.size else "changed"
    return "unchanged" if placed.read(file.path, len(given)) == given else "changed"


def _diffs(placed: AttemptEntry, files: list[ListedFile], starter: Starter) -> Iterator[FileDiff]:
    """Yields the diffs from the starter, changed files first. Once the page is full, files are only named."""
    room = _MOST_DIFF_LINES
    changes = [(file.path, file.state) for state in ("changed", "new") for file in files if file.state == state]
    changes += [(path, "removed") for path in sorted(starter.keys() - {file.path for file in files})]
    for path, state in changes[:_MOST_LISTED]:
        old = starter.get(path, b"")
        new = b"" if state == "removed" else placed.read(path, _MOST_COMPARED)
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


def has_transcript(placed: AttemptEntry, *, public: bool) -> bool:
    is_withheld = public and placed.run.plan.agent.gets_solutions
    return not is_withheld and not placed.is_behind_link and bool(try_folders(placed.attempt.path))


class WorkView:
    """All that is read from an attempt's folder for its page."""

    def __init__(
        self, placed: AttemptEntry, starters: Callable[[PlannedTask], Starter | None], *, public: bool
    ) -> None:
        self._placed, self._public = placed, public
        self.problems: list[str] = []
        self.withheld = public and placed.run.plan.agent.gets_solutions
        self.has_transcript = has_transcript(placed, public=public)
        self.audit, self.judgement = self._record(latest_audit), self._record(latest_judgement)
        kept = [] if self.withheld else _agent_files(placed)
        has_code = any(file.path.startswith(f"{CODE}/") for file in kept)
        self.starter = starters(placed.task) if has_code else {}
        kept = [replace(file, state=_state(placed, file, self.starter)) for file in kept]
        findings = self.audit.findings if self.audit else []
        cited = self._cited = {each.file for finding in findings for each in finding.citations}
        ranked = sorted(
            kept, key=lambda each: (each.path not in cited, each.state == "unchanged", each.path.count("/"))
        )
        self.files = sorted(ranked[:_MOST_LISTED], key=lambda each: each.path)
        self.unlisted = len(kept) - len(self.files)
        self.diffs = list(_diffs(placed, kept, self.starter)) if self.starter else []
        paths = {file.path for file in kept}
        self.console = self._console() if CONSOLE_LOG in paths else ""
        self.tree = self._tree() if STATE in paths else None

    def has_page(self, file: ListedFile) -> bool:
        """Whether a file gets a page. A public site has no predictions, which may be near the answers, nor starter."""
        is_spare = file.state == "unchanged" and file.path not in self._cited
        return not (self._public and (is_spare or file.path.startswith("submission/")))

    def link_to(self, path: str, line: int | None) -> str | None:
        """Returns a link from the attempt's page to a file's line, or None if the file is not shown."""
        if self.has_transcript and path in (EVENTS, f"tries/{Path(path).parent.name}/{EVENTS}"):
            return f"#at={quote(path)}:{line or 1}"
        file = next((each for each in self.files if each.path == path and self.has_page(each)), None)
        return file.page + (f"#L{line}" if line else "") if file else None

    def _record(self, read: Callable[[Path], _Record | None]) -> _Record | None:
        folder = self._placed.attempt.path
        if self._placed.is_behind_link or first_special_file(str(folder), RECORDS):
            return None
        try:
            return read(folder)
        except (ProctorError, OSError) as error:
            self.problems.append(explain(error).partition("\n")[0])
            return None

    def _console(self) -> str:
        with suppress(OSError):
            path = self._placed.inside(CONSOLE_LOG)
            if excerpt := excerpt_of(self._placed.run.path, path, _CONSOLE_BYTES, 4 * _CONSOLE_LINES):
                return "\n".join((excerpt.tail or excerpt.head)[-_CONSOLE_LINES:]).strip("\n")
        return ""

    def _tree(self) -> Tree | None:
        data = self._placed.read(STATE, MOST_BYTES)
        tree = tree_of(data, self._placed.task.direction) if data else None
        if not tree and self._placed.run.plan.agent.name == "tree":
            self.problems.append(f"{STATE} is damaged or too long, so the search tree cannot be shown.")
        return tree
