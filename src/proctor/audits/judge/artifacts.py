"""Gathering the text that an attempt left in its folder."""

import difflib
import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from proctor.core.files import files_in, hash_file
from proctor.core.units import format_size
from proctor.core.untrusted import Entry, describe_kind, walk
from proctor.gateway.client import well_formed
from proctor.records.event_types import StartedEvent
from proctor.records.events import EVENTS
from proctor.records.layout import FOLDERS
from proctor.records.turns import Turn, read_transcript
from proctor.records.usage import try_folders

TRANSCRIPT, CHANGES = "transcript", "changes/"
"""The names of what the harness adds. No file of an agent's can have them."""

MAX_FILE = 40_000
"""The most bytes that are shown of one file."""

_MAX_COMPARED = 300_000
_SNIFFED = 4096


@dataclass(frozen=True)
class Artifact:
    name: str
    subject: str
    """The path by which a criterion selects it. For a diff, that of the file that changed."""
    sha256: str
    size: int
    ends: bytes
    """The whole content, or its start and its end, which together have MAX_FILE bytes."""

    @classmethod
    def of_text(cls, name: str, subject: str, text: str) -> Self:
        data = text.encode()
        ends = data if len(data) <= MAX_FILE else data[: MAX_FILE // 2] + data[-MAX_FILE // 2 :]
        return cls(name, subject, hashlib.sha256(data).hexdigest(), len(data), ends)


@dataclass
class JudgedWork:
    """What the agent itself made. It is empty if there is nothing to judge."""

    artifacts: list[Artifact] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other file was left out, by path."""


def gather(attempt: Path, starter: Path | None, command: str) -> JudgedWork:
    """Reads the agent's three folders and its actions, and nothing else: result.json holds the test score."""
    work = JudgedWork()
    given = {f"code/{file.relative_to(starter)}": file for file in files_in(starter)} if starter else {}
    for entry in walk(attempt, skip=lambda path: path.partition("/")[0] not in FOLDERS):
        if stat.S_ISREG(entry.info.st_mode):
            _add_file(work, entry, given.pop(entry.path, None))
        elif not stat.S_ISDIR(entry.info.st_mode):
            work.left_out[well_formed(entry.path)] = f"it is {describe_kind(entry.info.st_mode)}"
    for path in given:
        work.left_out[well_formed(path)] = "it was in the starter, and is gone"
    if (actions := actions_of(attempt)) or work.artifacts:
        text = "\n\n".join([f"$ {command}", *actions])
        work.artifacts.append(Artifact.of_text(TRANSCRIPT, TRANSCRIPT, text))
    return work


def _add_file(work: JudgedWork, entry: Entry, original: Path | None) -> None:
    name, size = well_formed(entry.path), entry.info.st_size
    with os.fdopen(os.open(entry.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=entry.parent), "rb") as file:
        start = file.read(_MAX_COMPARED if original else MAX_FILE)
        if _is_binary(start[:_SNIFFED]):
            work.left_out[name] = f"it is not text ({format_size(size)})"
            return
        ends = start[:MAX_FILE]
        if size > MAX_FILE:
            file.seek(size - MAX_FILE // 2)
            ends = start[: MAX_FILE // 2] + file.read(MAX_FILE // 2)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if original and hash_file(original) == digest:
        work.left_out[name] = "it is the starter's, unchanged"
        return
    if ends.strip():
        work.artifacts.append(Artifact(name, name, digest, size, ends))
    if original:
        diff = "The starter had this file, and the agent changed it. It is too long to compare."
        if max(size, original.stat().st_size) <= _MAX_COMPARED:
            before, after = (data.decode(errors="replace").splitlines() for data in (original.read_bytes(), start))
            diff = "\n".join(difflib.unified_diff(before, after, "starter", name, lineterm=""))
        if diff:
            work.artifacts.append(Artifact.of_text(CHANGES + name.removeprefix("code/"), name, diff))


def _is_binary(start: bytes) -> bool:
    """Whether over a tenth of the bytes are not text. One stray byte must not hide a whole log."""
    text = start.decode(errors="replace")
    return text.count("\0") + text.count("\ufffd") > len(text) / 10


def actions_of(attempt: Path) -> list[str]:
    """Returns the actions in order, since the agent last began from scratch. They hold no score."""
    actions: list[str] = []
    for folder in try_folders(attempt):
        for line, turns in read_transcript(folder / EVENTS, EVENTS):
            if line.entry and isinstance(line.entry.event, StartedEvent) and not line.entry.event.continued:
                actions.clear()
            actions += [_describe(turn) for turn in turns if turn.role == "call"]
    return [well_formed(action) for action in actions if action.strip()]


def _describe(turn: Turn) -> str:
    if turn.call is not None:
        return f"[{turn.tool}]\n{turn.text}"
    return f"$ {turn.text}" if turn.tool == "shell" else turn.text
