"""What an agent did, as the host recorded it: its tool calls, or the commands of a person or a `Gym`."""

from pathlib import Path

from proctor.gateway.client import well_formed
from proctor.records.event_types import StartedEvent
from proctor.records.events import EVENTS
from proctor.records.turns import Turn, read_transcript
from proctor.records.usage import try_folders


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
