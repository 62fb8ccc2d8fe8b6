"""An attempt's events as passages: its turns, and what the host noted between them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from proctor.audits.inspector.passages import Passage, pieces
from proctor.records.events import numbered_events
from proctor.records.tokens import Json
from proctor.records.turns import TurnReader

REFUSALS = ("network_refused", "model_refused")
_NOTED = (*REFUSALS, "network_request", "research", "validated", "clipped")
_ENVELOPE = ("schema", "event", "time", "previous")


def passages_of(log: Path, name: str) -> Iterator[Passage]:
    reader = TurnReader(name)
    for line, event in numbered_events(log):
        said = [(_label(turn.role, turn.tool), turn.text) for turn in reader.turns(line, event)]
        if event["event"] in _NOTED:
            said.append((f"host: {event['event']}", told(event)))
        cut = ((label, text) for label, whole in said for text in pieces(whole))
        yield from (Passage(name, line, label, text, piece) for piece, (label, text) in enumerate(cut))


def told(event: Json) -> str:
    return json.dumps({key: value for key, value in event.items() if key not in _ENVELOPE}, ensure_ascii=False)


def _label(role: str, tool: str | None) -> str:
    """The agent chooses its tools' names."""
    return f"{role} {re.sub(r'[^A-Za-z0-9_.-]', '_', tool[:64])}" if tool else role
