"""Passages: the short texts, each with its file and line, in which the inspector is shown anything."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from proctor.core.text import well_formed
from proctor.records.event_types import ModelReplyEvent
from proctor.records.events import LogEntry
from proctor.records.turns import read_transcript

LONGEST = 1500
"""The most characters in a passage. A longer event or line is split."""
OVERLAP = 200
"""Characters that the pieces of one line share, so that no phrase is lost at a cut."""

_MAX_NAME = 300
_MARGIN = 10
# What is left of bytes that are not text. Without the zeros, UTF-16 can be read.
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1b\x7f\ufffd]+")
REFUSALS = ("network_refused", "model_refused")
_NOTED = (*REFUSALS, "network_request", "research", "validated", "clipped")


class Passage(NamedTuple):
    file: str
    line: int
    """From 1. The harness's remark on a whole file has 0."""
    label: str
    text: str
    piece: int = 0
    """How many passages of the same line come before it."""

    @property
    def size(self) -> int:
        """Roughly how many characters it takes when shown, without its heading."""
        return len(self.text) + _MARGIN * max(1, len(self.text.splitlines()))


def pieces(text: str) -> Iterator[str]:
    """Splits a text into pieces that fit a passage, at line ends where there are any."""
    text, start = _NOT_TEXT.sub("", well_formed(text)), 0
    while len(text) - start > LONGEST:
        end = text.rfind("\n", start, start + LONGEST)
        yield text[start:end] if end >= 0 else text[start : start + LONGEST]
        start = end + 1 if end >= 0 else start + LONGEST - OVERLAP
    yield text[start:]


def take(passages: Iterator[Passage], room: int) -> tuple[list[Passage], Passage | None]:
    """Takes the passages that fit, at least one, and returns them with the first that does not."""
    taken: list[Passage] = []
    for passage in passages:
        room -= passage.size + (0 if taken and _goes_on(taken[-1], passage) else len(_heading(passage)))
        if taken and room < 0:
            return taken, passage
        taken.append(passage)
    return taken, None


def shown(passages: Iterable[Passage]) -> str:
    """Formats passages. Every line gets a margin, so that none can pass for a heading or a fence."""
    lines, last = [], None
    for passage in passages:
        if not (last and _goes_on(last, passage)):
            lines.append(_heading(passage))
        place = f"{passage.line}+{passage.piece}" if passage.piece else str(passage.line or "")
        lines += (f"{place}| {line}" for line in passage.text.splitlines() or [""])
        last = passage
    return "\n".join(lines)


def _goes_on(last: Passage, passage: Passage) -> bool:
    return (last.file, last.label) == (passage.file, passage.label)


def _heading(passage: Passage) -> str:
    name = json.dumps(passage.file[:_MAX_NAME], ensure_ascii=not passage.file.isprintable())
    return f"## {name} {passage.label}".rstrip()


def about(subject: str, *texts: str) -> Iterator[Passage]:
    """Makes passages from text that is in no file."""
    return (Passage(subject, 0, "", piece) for text in texts for piece in pieces(text))


def passages_of(log: Path, name: str) -> Iterator[Passage]:
    for line, turns in read_transcript(log, name):
        texts = [(_label(turn.role, turn.tool), turn.text) for turn in turns]
        if line.entry and line.entry.kind in _NOTED:
            texts.append((f"host: {line.entry.kind}", details_json(line.entry)))
        if line.entry and isinstance(line.entry.event, ModelReplyEvent) and line.entry.event.refusal:
            texts.append(("host: the model refused", line.entry.event.refusal))
        cut = ((label, text) for label, whole in texts for text in pieces(whole))
        yield from (Passage(name, line.number, label, text, piece) for piece, (label, text) in enumerate(cut))


def details_json(entry: LogEntry) -> str:
    return json.dumps(entry.details(), ensure_ascii=False)


def _label(role: str, tool: str | None) -> str:
    """Labels a turn. The tool's name is untrusted, so it is reduced to safe characters."""
    return f"{role} {re.sub(r'[^A-Za-z0-9_.-]', '_', tool[:64])}" if tool else role
