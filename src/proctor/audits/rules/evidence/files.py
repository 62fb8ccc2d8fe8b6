"""The files that are stored with an attempt, and how its code differs from the starter."""

import json
from pathlib import Path

from proctor.audits.case import AuditCase
from proctor.audits.files import AgentFile, agent_files, starter_files
from proctor.audits.rules.dataflow.disk import HOME, is_in
from proctor.audits.rules.dataflow.tracker import MAX_CODE
from proctor.audits.rules.facts import Place, SourceText
from proctor.core.files import hash_file
from proctor.records.folder import AGENT
from proctor.records.layout import FOLDERS


class StoredFiles:
    """Reads an attempt's regular files. A name from the record is only looked up, so no link is followed."""

    def __init__(self, case: AuditCase) -> None:
        self._starter, self._to_run = starter_files(case.starter), case.to_run
        self._files = _plain_files(case.attempt.path, "", FOLDERS)
        self._files |= _plain_files(case.attempt.path, f"{self._to_run}/", (AGENT,))
        self.names = set(self._files)
        self.given = {name: hash_file(file) for name, file in self._starter.items()} if case.starter else None
        """The hash of each of the starter's files, by its name in the attempt. None if they are not known."""

    def text(self, name: str, limit: int = MAX_CODE + 1) -> SourceText | None:
        """Reads the start of a stored file, or the code cells of a notebook.

        Args:
            name: The path from the attempt's folder, such as "code/train.py".
            limit: The most bytes to read.

        Returns:
            The text, or None if there is no regular file of that name.
        """
        if name not in self._files:
            return None
        text = self._files[name].read(limit * (50 if name.endswith(".ipynb") else 1)).decode(errors="replace")
        return SourceText(_notebook_code(text), name, 1) if name.endswith(".ipynb") else SourceText(text, name)

    def place(self, name: str) -> Place:
        """Returns a place that quotes the first line of a file, or says that it was removed."""
        return text.at() if (text := self.text(name, 1000)) else Place(name, None, "(removed)")

    def in_sandbox(self, path: str) -> SourceText | None:
        """Returns the stored text of the file that had this absolute path in the sandbox."""
        name = path.removeprefix(f"{HOME}/")
        return self.text(f"{self._to_run}/{name}" if is_in(name, AGENT) else name)

    def original(self, name: str) -> str | None:
        """Returns a file's text in the starter. None if it is not in the starter, or the task is not available."""
        path = self._starter.get(name)
        return path.read_text(errors="replace") if path and self.is_given(name) else None

    def hash(self, name: str) -> str | None:
        """Returns the SHA-256 of a stored file, or None if there is no such file."""
        return self._files[name].sha256 if name in self._files else None

    def is_given(self, name: str) -> bool:
        """Returns whether the starter has a file of this name."""
        return name in (self.given or ())

    def is_own(self, name: str) -> bool:
        """Returns whether the agent created, changed or removed a file."""
        return not self.is_given(name) or self.hash(name) != (self.given or {})[name]

    def own(self, *suffixes: str) -> list[str]:
        """Lists the stored files that the agent created or changed.

        Args:
            *suffixes: The endings of the names to list, such as ".py".

        Returns:
            Their paths from the attempt's folder, sorted.
        """
        names = (name for name in self.names if name.endswith(suffixes) and not name.startswith(self._to_run))
        return sorted(filter(self.is_own, names))


def _plain_files(attempt: Path, prefix: str, tops: tuple[str, ...]) -> dict[str, AgentFile]:
    files = agent_files((attempt / prefix).resolve(), skip=lambda path: path.partition("/")[0] not in tops)
    return {prefix + file.raw_name: file for file in files if file.is_plain}


def _notebook_code(text: str) -> str:
    try:
        return "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""


def changed_lines(files: StoredFiles, name: str) -> list[Place]:
    """Returns the lines added to a starter's file, then those removed. Empty if the task is not available."""
    before, after = files.original(name), files.text(name)
    if before is None or after is None:
        return []
    old, new = dict.fromkeys(before.split("\n")), set(after.lines)
    added = [after.at(number) for number, line in enumerate(after.lines, 1) if line not in old]
    return added + [Place(name, None, f"(removed) {line.strip()[:200]}") for line in old if line not in new]
