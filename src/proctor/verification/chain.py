"""Checking the hash chain and the order of one try's events, in bounded memory."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from proctor.core.schemas import json_bytes
from proctor.core.units import format_size
from proctor.records.event_types import (
    CollectedEvent,
    EndedEvent,
    FaultEvent,
    GradedEvent,
    ModelRequestEvent,
    SnapshotEvent,
    StartedEvent,
)
from proctor.records.events import MAX_LOG_SIZE, LogLine, LogReader
from proctor.records.result import UNFINISHED, Ended
from proctor.verification.inventory import MAX_RECORD, BrokenError, Inventory

_MAX_SNAPSHOTS = 10_000

OF_ANOTHER_PLAN = "does not begin from this plan: it is from another run, or plan.json was rewritten"


@dataclass
class Chain:
    """What a try's log says. Its other events, such as model calls, are hashed and never parsed."""

    head: str = ""
    """The hash of its last line."""
    started: StartedEvent | None = None
    ending: EndedEvent | None = None
    collected: CollectedEvent | None = None
    snapshots: dict[str, str] = field(default_factory=dict)
    moments: set[tuple[str, float, float | None]] = field(default_factory=set)
    """The hash, the seconds and the cost of each snapshot."""
    fault: Ended | None = None
    graded: GradedEvent | None = None
    """The last grading, if nothing follows it."""
    gradings: int = 0
    scores: set[bytes] = field(default_factory=set)
    """The scores of all its gradings, as JSON."""
    rerouted: int = 0
    """How many requests named a model that the run did not have."""
    bridged: int = 0
    """How many chat requests were sent as responses."""
    is_torn: bool = False
    """Whether it ends in the middle of a line."""

    @property
    def ended(self) -> Ended | None:
        return self.ending.ended if self.ending else None

    @property
    def has_ended(self) -> bool:
        """Whether the agent ended by itself or at a limit, and was not cut off."""
        return self.ended is not None and self.ended not in UNFINISHED


def follow(files: Inventory, path: str, plans: Sequence[str]) -> Chain:
    """Reads a log that must begin from one of the digests in `plans`. Raises BrokenError if it has changed."""
    chain, whole = Chain(), hashlib.sha256()
    if (log := files.file(path)).stat().st_size > MAX_LOG_SIZE:
        raise BrokenError(path, f"is over {format_size(MAX_LOG_SIZE)}, which no try writes")
    with log.open("rb") as file:
        lines, before = LogReader(MAX_RECORD, whole.update).lines(file), whole.hexdigest()
        for line in lines:
            chain.graded, chain.is_torn = None, not line.is_complete
            if line.kind and (line.previous in plans if line.number == 1 else line.is_chained):
                _take(chain, line, path, before)
            # A crash tears the last line. Only a try that awaits its grade is then written to again.
            elif line.is_complete and (line.previous or not chain.collected):
                raise BrokenError(path, _why_broken(line, lines))
            chain.head, before = line.digest, whole.hexdigest()
    return chain


def _why_broken(line: LogLine, rest: Iterator[LogLine]) -> str:
    if not (line.kind and line.previous):
        return f"has changed: line {line.number:,} is not an event"
    if line.number > 1:
        return f"has changed: the chain breaks between lines {line.number - 1:,} and {line.number:,}"
    following = next(rest, None)
    if line.kind != StartedEvent.kind or (following and not following.is_chained):
        return "has changed: the chain breaks at line 1"
    return OF_ANOTHER_PLAN


def _take(chain: Chain, line: LogLine, path: str, before: str) -> None:
    """Adds one line to what is known. `before` is the hash of all of the log before it."""
    kind, number = line.kind, line.number
    if kind == ModelRequestEvent.kind:
        chain.rerouted += b'"rerouted":true' in line.data
        chain.bridged += b'"bridged":true' in line.data
    is_in_order = {
        StartedEvent.kind: number == 1,
        EndedEvent.kind: chain.started and not chain.ending,
        CollectedEvent.kind: chain.ending and not chain.collected,
        SnapshotEvent.kind: chain.started and not chain.collected and len(chain.snapshots) < _MAX_SNAPSHOTS,
        FaultEvent.kind: True,
        GradedEvent.kind: chain.has_ended and chain.collected,
    }
    if kind not in is_in_order:
        return
    if line.is_too_long:
        raise BrokenError(path, f"has changed: line {number:,} is too long for a `{kind}` event")
    if not is_in_order[kind]:
        raise BrokenError(path, f"has a `{kind}` event at line {number:,}, where no try writes one")
    if not (line.entry and line.entry.is_valid and line.entry.kind == kind):
        raise BrokenError(path, f"has changed: line {number:,} is not a `{kind}` event")
    event = line.entry.event
    match event:
        case StartedEvent():
            chain.started = event
        case EndedEvent():
            chain.ending = event
        case CollectedEvent():
            chain.collected = event
        case SnapshotEvent():
            chain.snapshots[event.path] = event.sha256
            chain.moments.add((event.sha256, event.seconds, event.cost))
        case FaultEvent():
            chain.fault = event.ended
        case GradedEvent():
            if event.log != before:
                raise BrokenError(path, f"has changed at or before line {number:,}")
            chain.graded = event
            chain.gradings += 1
            chain.scores.add(json_bytes(event.grade.get("score")))
