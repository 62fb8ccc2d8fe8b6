"""What an agent did, as the host recorded it: its tool calls, or the commands of a person or a gym."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from proctor.gateway.client import well_formed
from proctor.records.events import EVENTS, read_events
from proctor.records.messages import ODD_SHAPE, parts_of_reply
from proctor.records.tokens import Json
from proctor.records.usage import try_folders


def actions_of(attempt: Path) -> list[str]:
    """In order, since the agent's last fresh start. Only chosen events are read: others hold scores."""
    actions: list[str] = []
    for folder in try_folders(attempt):
        for event in read_events(folder / EVENTS):
            if event["event"] == "started" and not event.get("continued"):
                actions.clear()
            with suppress(*ODD_SHAPE):  # a provider's reply can have any shape, and so can a damaged event
                actions += _actions_in(event)
    return [well_formed(action) for action in actions]


def _actions_in(event: Json) -> Iterator[str]:
    if event["event"] == "model_reply" and event.get("reply"):
        yield from (f"[{part.tool}]\n{part.text}" for part in parts_of_reply(event["reply"]) if part.tool)
    elif event["event"] == "commanded":
        yield f"$ {event['command']}"
    elif event["event"] == "interacted" and event["typed"].strip():
        yield event["typed"].replace("\r", "\n").rstrip("\n")
