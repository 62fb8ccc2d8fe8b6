"""An attempt's transcript as a stream of turns, the same for every model API, a `Gym` and a terminal.

Each turn is given once, although every model request repeats the conversation.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proctor.records.calls import CallEvent, NewItems, shared_length
from proctor.records.event_types import (
    CommandedEvent,
    Event,
    InteractedEvent,
    ModelReplyEvent,
    ModelRequestEvent,
    ObservedEvent,
)
from proctor.records.events import EVENTS, MAX_LINE, LogLine, read_lines
from proctor.records.messages import (
    CONVERSATION_FIELDS,
    SHAPE_ERRORS,
    SYSTEM_FIELDS,
    Part,
    Role,
    parts_of_item,
    parts_of_reply,
)
from proctor.records.tokens import Json
from proctor.records.usage import try_folders

_PARTS_REMEMBERED = 4096


@dataclass(frozen=True, slots=True)
class Turn:
    """A message, a tool call or a tool's result.

    The host saw the model give the `assistant` and `call` turns. The others are what the agent sent to the model.
    """

    file: str
    """The events.jsonl that holds it, relative to the attempt's folder."""
    line: int
    role: Role
    text: str
    """For a `call`, its arguments, each on a line of its own as `name: value`."""
    tool: str | None = None
    arguments: Json | None = None
    call: int | None = None
    """The number of the model call. None if a person or a `Gym` gave the command."""


def turns_of(attempt: Path) -> Iterator[Turn]:
    """Yields the turns of all tries, oldest first. A log that is not a plain file has none."""
    for folder in try_folders(attempt):
        log = folder / EVENTS
        if log.is_file() and not log.is_symlink():
            for _, turns in read_transcript(log, log.relative_to(attempt).as_posix()):
                yield from turns


def read_transcript(log: Path, name: str, max_line: int = MAX_LINE) -> Iterator[tuple[LogLine, list[Turn]]]:
    """Yields every line of one try's log with the turns that are new in it. `name` becomes each turn's `file`."""
    reader = TurnReader(name)
    for line in read_lines(log, max_line):
        yield line, reader.read(line.number, line.entry.event) if line.entry else []


class TurnReader:
    """Makes turns from the events of one try, which must be given in order."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._new_items = NewItems()
        self._sent: dict[int, None] = {}

    def read(self, line: int, event: Event) -> list[Turn]:
        """Returns the turns that are new in the event."""
        parts: list[Part] = []
        with suppress(*SHAPE_ERRORS):
            parts += self._parts(event)
        call = event.call if isinstance(event, CallEvent) else None
        return [Turn(self._file, line, part.role, part.text, part.tool, part.arguments, call) for part in parts]

    def _parts(self, event: Event) -> Iterator[Part]:
        match event:
            case ModelRequestEvent():
                for field in (*SYSTEM_FIELDS, *CONVERSATION_FIELDS):
                    for item, earlier in self._new_items.of(event.call, field, event.request.get(field)):
                        with suppress(*SHAPE_ERRORS):
                            yield from self._new_parts(item, earlier, "system" if field in SYSTEM_FIELDS else "user")
            case ModelReplyEvent() if event.reply:
                yield from parts_of_reply(event.reply)
            case CommandedEvent():
                yield Part("call", event.command, "shell", {"command": event.command})
            case ObservedEvent():
                yield Part("result", event.output)
            case InteractedEvent():
                if typed := event.typed.replace("\r", "\n").strip("\n"):
                    yield Part("call", typed, "terminal", {"command": typed})
                if event.shown:
                    yield Part("result", event.shown)

    def _new_parts(self, item: Any, earlier: Any, role: Role) -> Iterator[Part]:
        """Yields only the new lines of an item that starts like an `earlier` one, as a rebuilt prompt does."""
        before = [part.text for part in parts_of_item(earlier, role)] if earlier else []
        for position, part in enumerate(parts_of_item(item, role)):
            if self._was_sent(part):
                continue
            is_rebuilt = part.role != "result" and position < len(before)
            text = _past_shared_lines(part.text, before[position]) if is_rebuilt else part.text
            if text:
                yield Part(part.role, text)

    def _was_sent(self, part: Part) -> bool:
        """Notes the part, and says whether it is a repeat: an agent resends an item to move a cache marker."""
        key = hash((part.role, part.id, part.text))
        if key in self._sent:
            return True
        self._sent[key] = None
        if len(self._sent) > _PARTS_REMEMBERED:
            del self._sent[next(iter(self._sent))]
        return False


def _past_shared_lines(text: str, earlier: str) -> str:
    return text[text.rfind("\n", 0, shared_length(text, earlier)) + 1 :]
