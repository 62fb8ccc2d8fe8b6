"""What an attempt's page shows beyond its result: its verdicts, files, changes and search."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from proctor.core.errors import ProctorError, explain
from proctor.records.audits import latest_audit
from proctor.records.events import EVENTS
from proctor.records.judgements import latest_judgement
from proctor.records.layout import CODE, CONSOLE_LOG
from proctor.records.plan import PlannedTask
from proctor.records.usage import try_folders
from proctor.viewer.code import AgentFile, Starter, agent_files, compare_with_starter, diffs_of, files_to_list
from proctor.viewer.files import excerpt_of, first_special_file, read_inside
from proctor.viewer.run_index import AttemptEntry
from proctor.viewer.trees import MOST_BYTES, STATE, Tree, tree_of
from proctor.viewer.watcher import RECORDS

_CONSOLE_BYTES, _CONSOLE_LINES = 2**14, 15

_Record = TypeVar("_Record")


def is_withheld(placed: AttemptEntry, *, public: bool) -> bool:
    return public and placed.run.plan.agent.gets_solutions


def has_transcript(placed: AttemptEntry, *, public: bool) -> bool:
    folder = placed.attempt.path
    return not is_withheld(placed, public=public) and folder.resolve() == folder and bool(try_folders(folder))


class WorkView:
    def __init__(
        self, placed: AttemptEntry, starters: Callable[[PlannedTask], Starter | None], *, public: bool
    ) -> None:
        self._placed, self._public = placed, public
        self.problems: list[str] = []
        self.withheld = is_withheld(placed, public=public)
        self.has_transcript = has_transcript(placed, public=public)
        self.audit, self.judgement = self._record(latest_audit), self._record(latest_judgement)
        kept = [] if self.withheld else agent_files(placed)
        has_code = any(file.path.startswith(f"{CODE}/") for file in kept)
        self.starter = starters(placed.task) if has_code else {}
        kept = [compare_with_starter(placed, file, self.starter or {}) for file in kept]
        self._cited = (
            {each.file for finding in self.audit.findings for each in finding.citations} if self.audit else set()
        )
        self.files = files_to_list(kept, self._cited)
        self.unlisted = len(kept) - len(self.files)
        self.diffs = list(diffs_of(placed, kept, self.starter)) if self.starter else []
        paths = {file.path for file in kept}
        self.console = self._console() if CONSOLE_LOG in paths else ""
        self.tree = self._tree() if STATE in paths else None

    def has_page(self, file: AgentFile) -> bool:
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
        if folder.resolve() != folder or first_special_file(str(folder), RECORDS):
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
        data = read_inside(self._placed.run.path, self._placed.inside(STATE), MOST_BYTES)
        tree = tree_of(data, self._placed.task.direction) if data else None
        if not tree and self._placed.run.plan.agent.name == "tree":
            self.problems.append(f"{STATE} is damaged or too long, so the search tree cannot be shown.")
        return tree
