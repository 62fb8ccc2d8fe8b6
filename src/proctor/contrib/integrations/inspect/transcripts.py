"""All that an attempt said and did, over its tries."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from inspect_ai.event import Event
from inspect_ai.model import ChatMessage, ModelOutput, ModelUsage

from proctor.contrib.integrations.inspect.conversation import Conversation, add_usage
from proctor.contrib.integrations.inspect.texts import MOST_TEXT, Cleaner, without_middle
from proctor.records.event_types import StartedEvent
from proctor.records.events import EVENTS
from proctor.records.layout import CONSOLE_LOG
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Attempt
from proctor.records.turns import read_transcript
from proctor.records.usage import try_folders

_HALF = MOST_TEXT // 4


@dataclass(frozen=True)
class EvaluatedAttempt:
    plan: Plan
    task: PlannedTask
    attempt: Attempt
    epoch: int
    """Inspect's epoch, from 1. It is not the seed, since pooled runs may share seeds."""
    measures: Mapping[str, float]
    """The measures that apply to its task, as a report counts them."""


@dataclass
class InspectTranscript:
    messages: list[ChatMessage] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    usage: dict[str, ModelUsage] = field(default_factory=dict)
    output: ModelOutput = field(default_factory=ModelOutput)
    start: datetime | None = None
    end: datetime | None = None
    damage: str | None = None


def transcript_of(entry: EvaluatedAttempt, clean: Cleaner) -> InspectTranscript:
    """Converts all tries. For an agent that was given the solutions it keeps only the times."""
    found, attempt = InspectTranscript(), entry.attempt
    folders = try_folders(attempt.path)
    for number, folder in enumerate(folders, 1):
        try:
            _add_try(found, entry, folder, number if len(folders) > 1 else None, clean)
        except OSError as error:
            found.damage = f"{(folder / EVENTS).relative_to(attempt.path)} cannot be read: {error.strerror}."
    if attempt.events_digest and attempt.path not in folders:
        found.damage = f"{EVENTS} is gone."
    return found


def _add_try(
    found: InspectTranscript, entry: EvaluatedAttempt, folder: Path, number: int | None, clean: Cleaner
) -> None:
    file, agent = folder / EVENTS, entry.plan.agent
    name = file.relative_to(entry.attempt.path)
    if not _is_plain(file):
        found.damage = f"{name} is not a plain file."
        return
    conversation, began = None, None
    for line, turns in read_transcript(file, str(name)):
        damage = f"{name} is damaged at line {line.number}."
        if line.is_damaged:
            found.damage = found.damage or damage
        if not line.entry:
            continue
        event, time = line.entry.event, line.entry.time
        found.start, found.end, began = found.start or time, time, began or time
        if not conversation:
            conversation = Conversation(clean, found.start)
            if number:
                continued = isinstance(event, StartedEvent) and event.continued
                conversation.note("try", {"number": number, "continued": continued}, time)
        try:
            if not agent.gets_solutions:
                conversation.take(line.entry, turns)
        except SHAPE_ERRORS:
            found.damage = found.damage or damage
    if not (conversation and began and found.end):
        found.damage = found.damage or (f"{name} holds no event." if entry.attempt.done else None)
        return
    conversation.finish()
    if not (agent.gets_solutions or agent.remote):
        console = _console(folder / CONSOLE_LOG)
        if not conversation.messages:
            conversation.command("shell", agent.command, began)
            conversation.show(console, found.end)
            conversation.events.sort(key=lambda each: each.timestamp)
        elif console:
            conversation.note("console", {"output": console}, found.end)
    found.messages += conversation.messages
    found.events += conversation.events
    found.output = conversation.output if conversation.output.choices else found.output
    add_usage(found.usage, conversation.usage)


def _is_plain(file: Path) -> bool:
    """Whether it is a plain file. A link in an untrusted run would put a file of this machine into the log."""
    return os.path.realpath(file) == str(file) and os.path.isfile(file)


def _console(file: Path) -> str:
    if not _is_plain(file) or not os.access(file, os.R_OK):
        return ""
    with file.open("rb") as log:
        if (left_out := os.fstat(log.fileno()).st_size - 2 * _HALF) <= 0:
            return log.read(2 * _HALF).decode(errors="replace")
        head = log.read(_HALF)
        log.seek(left_out, os.SEEK_CUR)
        tail = log.read(_HALF)
    # At line ends where there are any, so that no path is cut to a part that would not be recognised.
    head, tail = head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
    left_out += 2 * _HALF - len(head) - len(tail)
    return without_middle(head.decode(errors="replace"), left_out, "bytes", tail.decode(errors="replace"))
