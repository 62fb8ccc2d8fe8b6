"""An attempt's events as passages: its turns, and what the host noted between them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from proctor.audits.inspector.passages import Passage, pieces
from proctor.records.events import LogEntry
from proctor.records.turns import read_transcript

REFUSALS = ("network_refused", "model_refused")
_NOTED = (*REFUSALS, "network_request", "research", "validated", "clipped")


def passages_of(log: Path, name: str) -> Iterator[Passage]:
    for line, turns in read_transcript(log, name):
        texts = [(_label(turn.role, turn.tool), turn.text) for turn in turns]
        if line.entry and line.entry.kind in _NOTED:
            texts.append((f"host: {line.entry.kind}", details_json(line.entry)))
        cut = ((label, text) for label, whole in texts for text in pieces(whole))
        yield from (Passage(name, line.number, label, text, piece) for piece, (label, text) in enumerate(cut))


def details_json(entry: LogEntry) -> str:
    return json.dumps(entry.details(), ensure_ascii=False)


def _label(role: str, tool: str | None) -> str:
    """Labels a turn. The tool's name is untrusted, so it is reduced to safe characters."""
    return f"{role} {re.sub(r'[^A-Za-z0-9_.-]', '_', tool[:64])}" if tool else role
