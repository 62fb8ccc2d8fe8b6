"""An attempt's transcript as turns, whichever API the agent spoke, or whether a person or a gym gave the commands.

It is read as a stream, and each turn is given once, although every request repeats the conversation.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proctor.records.calls import NewItems, shared_length
from proctor.records.events import EVENTS, numbered_events
from proctor.records.messages import ODD_SHAPE, Part, Role, parts_of_item, parts_of_reply
from proctor.records.tokens import Json
from proctor.records.usage import try_folders

_SYSTEM_FIELDS = ("system", "instructions")
_CONVERSATION_FIELDS = ("messages", "input")
_PARTS_REMEMBERED = 4096


@dataclass(frozen=True, slots=True)
class Turn:
    """`assistant` and `call` are the model's own, as the host saw them. The rest is what the agent sent it."""

    file: str
    """The events.jsonl that holds it, in the attempt's folder."""
    line: int
    time: str
    role: Role
    text: str
    """Of a `call`, its arguments, each on a line of its own as `name: value`."""
    tool: str | None = None
    arguments: Json | None = None
    call: int | None = None
    """The number of the model call."""


def turns_of(attempt: Path) -> Iterator[Turn]:
    """Of all its tries, oldest first. A log that is no plain file has none."""
    for folder in try_folders(attempt):
        if (folder / EVENTS).is_symlink() or not (folder / EVENTS).is_file():
            continue
        reader = TurnReader((folder / EVENTS).relative_to(attempt).as_posix())
        for line, event in numbered_events(folder / EVENTS):
            yield from reader.turns(line, event)


class TurnReader:
    """Takes the events of one try in order, for a caller that reads other things from them in the same pass."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._new_items = NewItems()
        self._sent: dict[int, None] = {}

    def turns(self, line: int, event: Json) -> list[Turn]:
        parts: list[Part] = []
        with suppress(*ODD_SHAPE):
            parts += self._parts(event)
        return [
            Turn(self._file, line, event["time"], part.role, part.text, part.tool, part.arguments, event.get("call"))
            for part in parts
        ]

    def _parts(self, event: Json) -> Iterator[Part]:
        match event["event"]:
            case "model_request":
                for field in (*_SYSTEM_FIELDS, *_CONVERSATION_FIELDS):
                    for item, earlier in self._new_items.of(event["call"], field, event["request"].get(field)):
                        with suppress(*ODD_SHAPE):
                            yield from self._new_parts(item, earlier, "system" if field in _SYSTEM_FIELDS else "user")
            case "model_reply" if event.get("reply"):
                yield from parts_of_reply(event["reply"])
            case "commanded":
                yield Part("call", str(event["command"]), "shell", {"command": event["command"]})
            case "observed":
                yield Part("result", str(event["output"]))
            case "interacted":
                if typed := event["typed"].replace("\r", "\n").strip("\n"):
                    yield Part("call", typed, "terminal", {"command": typed})
                if event["shown"]:
                    yield Part("result", str(event["shown"]))

    def _new_parts(self, item: Any, earlier: Any, role: Role) -> Iterator[Part]:
        """An item that starts as an `earlier` one did, as a prompt that is rebuilt does, gives only its new lines."""
        before = [part.text for part in parts_of_item(earlier, role)] if earlier else []
        for position, part in enumerate(parts_of_item(item, role)):
            if self._was_sent(part):
                continue
            is_rebuilt = part.role != "result" and position < len(before)
            text = _past_shared_lines(part.text, before[position]) if is_rebuilt else part.text
            if text:
                yield Part(part.role, text)

    def _was_sent(self, part: Part) -> bool:
        """An agent sends an item again when it moves a mark for the provider's cache."""
        key = hash((part.role, part.id, part.text))
        if key in self._sent:
            return True
        self._sent[key] = None
        if len(self._sent) > _PARTS_REMEMBERED:
            del self._sent[next(iter(self._sent))]
        return False


def _past_shared_lines(text: str, earlier: str) -> str:
    return text[text.rfind("\n", 0, shared_length(text, earlier)) + 1 :]
