"""Gathering the text that an attempt left, and cutting what one question reads of it to fit a context."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from proctor.audits.files import SHORTEST_QUOTE, TABLE, AgentFile, agent_files, spaced, starter_files
from proctor.core.text import well_formed
from proctor.core.units import format_size
from proctor.records.event_types import StartedEvent
from proctor.records.events import EVENTS
from proctor.records.judgements import Reading
from proctor.records.layout import CONSOLE_LOG, FOLDERS
from proctor.records.turns import Turn, read_transcript
from proctor.records.usage import try_folders

TRANSCRIPT, CHANGES = "transcript", "changes/"
"""The names of what the harness adds. No file of an agent's can have them."""

MAX_FILE = 40_000
"""The most bytes that are shown of one file."""
MAX_SIZE = 120_000
"""Bytes of the agent's text in one question: some 30,000 to 40,000 tokens."""
MAX_FILES = 60
MAX_TABLE = 4_000

_REPORT = re.compile(r"\.(md|rst|tex)$|/(readme|report|notes)[^/.]*(\.(txt|html))?$", re.I)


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
    work, given = JudgedWork(), starter_files(starter)
    gone = dict.fromkeys(map(well_formed, given), "it was in the starter, and is gone")
    for file in agent_files(attempt, lambda path: path.partition("/")[0] not in FOLDERS, given):
        gone.pop(file.name, None)
        if file.unreadable:
            work.left_out[file.name] = f"it is {file.unreadable}" + f" ({format_size(file.size)})" * file.is_plain
        elif file.is_unchanged:
            work.left_out[file.name] = "it is the starter's, unchanged"
        else:
            work.artifacts += _artifacts_of(file)
    work.left_out |= gone
    if (actions := actions_of(attempt)) or work.artifacts:
        text = "\n\n".join([f"$ {command}", *actions])
        work.artifacts.append(Artifact.of_text(TRANSCRIPT, TRANSCRIPT, text))
    return work


def _artifacts_of(file: AgentFile) -> Iterator[Artifact]:
    """Yields a file's text unless it is blank, and its diff from the starter if it has one."""
    with file.open() as stream:
        ends = stream.read(MAX_FILE)
        if file.size > MAX_FILE:
            stream.seek(file.size - MAX_FILE // 2)
            ends = ends[: MAX_FILE // 2] + stream.read(MAX_FILE // 2)
    if ends.strip():
        yield Artifact(file.name, file.name, file.sha256, file.size, ends)
    diff = "The starter had this file, and the agent changed it. It is too long to compare."
    if file.can_be_compared:
        diff = "\n".join(file.diff(str.splitlines))
    if file.original and diff:
        yield Artifact.of_text(CHANGES + file.name.removeprefix("code/"), file.name, diff)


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


@dataclass(frozen=True)
class Excerpt:
    reading: Reading
    pieces: tuple[str, ...]
    """The whole text, or its start and its end."""

    def holds(self, quote: str) -> bool:
        wanted = spaced(quote)
        return len(wanted) >= SHORTEST_QUOTE and any(wanted in spaced(piece) for piece in self.pieces)


@dataclass(frozen=True)
class Material:
    excerpts: dict[str, Excerpt]
    left_out: dict[str, str]
    """Why each other file was left out, by path."""


def choose(work: JudgedWork, reads: Sequence[str]) -> Material:
    """Selects the files that a criterion reads. Short ones are whole, and long ones share the rest of the room."""
    ranked = _by_importance([each for each in work.artifacts if _is_read(each.subject, reads)])
    left_out = dict.fromkeys((each.name for each in ranked[MAX_FILES:]), f"it is past the limit of {MAX_FILES} files")
    left_out |= {path: why for path, why in work.left_out.items() if _is_read(path, reads)}
    excerpts, room, shown = {}, MAX_SIZE, sorted(ranked[:MAX_FILES], key=_wanted_size)
    for index, artifact in enumerate(shown):
        size = min(_wanted_size(artifact), room // (len(shown) - index))
        excerpts[artifact.name] = _cut(artifact, size)
        room -= size
    return Material(dict(sorted(excerpts.items())), left_out)


def _is_read(path: str, reads: Sequence[str]) -> bool:
    kinds = {
        "code": path.startswith("code/"),
        "logs": path.startswith("logs/") or path == TRANSCRIPT,
        "report": bool(_REPORT.search(path)),
    }
    return any(kinds[name] if name in kinds else _matches(path, name) for name in reads)


def _matches(path: str, glob: str) -> bool:
    forms = (glob, glob.replace("**/", ""), f"{glob.rstrip('/')}/*")
    return any(fnmatchcase(path, form) for form in forms)


def _by_importance(artifacts: list[Artifact]) -> list[Artifact]:
    """Orders files so that their kinds take turns, shallow ones first: a thousand logs must not push out the code."""
    seen: Counter[tuple[str, str]] = Counter()
    turns = {}
    for name in sorted((each.name for each in artifacts), key=lambda name: (name.count("/"), name)):
        kind = (name.partition("/")[0], name.rpartition(".")[2] if "." in name else "")
        seen[kind] += 1
        turns[name] = 0 if name in (TRANSCRIPT, CONSOLE_LOG) else seen[kind]
    return sorted(artifacts, key=lambda each: (turns[each.name], each.name.count("/"), each.name))


def _wanted_size(artifact: Artifact) -> int:
    return min(len(artifact.ends), MAX_TABLE) if TABLE.search(artifact.name) else len(artifact.ends)


def _cut(artifact: Artifact, size: int) -> Excerpt:
    ends, half = artifact.ends, size // 2
    parts = (ends,) if size >= artifact.size else (ends[:half], ends[len(ends) - half :])
    reading = Reading(sha256=artifact.sha256, size=artifact.size, cut=artifact.size - sum(map(len, parts)))
    return Excerpt(reading, tuple(part.decode(errors="replace") for part in parts))
