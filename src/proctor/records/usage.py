"""What an attempt's tries have used, read back from their events."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from proctor.records.calls import Call, call_events, unpack_calls
from proctor.records.event_types import (
    EndedEvent,
    Event,
    FaultEvent,
    ModelProbeEvent,
    ModelReplyEvent,
    ModelRequestEvent,
    ModelRetryEvent,
    ResearchEvent,
    ResearchProbeEvent,
    SnapshotEvent,
    StartedEvent,
)
from proctor.records.events import EVENTS, read_entries, read_lines
from proctor.records.result import UNFINISHED, Snapshot
from proctor.records.tokens import Tokens


@dataclass
class AttemptUsage:
    """What an attempt has used: `cost` and `tokens` in all tries, the rest since the agent last began from scratch."""

    cost: float = 0.0
    tokens: Tokens = field(default_factory=Tokens)
    charged: float = 0.0
    """The dollars that count against its budget."""
    seconds: float = 0.0
    steps: int = 0
    snapshots: list[Snapshot] = field(default_factory=list)
    is_priced: bool = True
    """Whether the price of each call was known."""
    damage: str | None = None

    def restarted(self) -> "AttemptUsage":
        return AttemptUsage(self.cost, self.tokens, is_priced=self.is_priced, damage=self.damage)


class _Charge(NamedTuple):
    tokens: Tokens
    cost: float | None
    steps: int = 0
    excused: bool = True
    """Whether only the run's funds pay for it, and not the agent's budget."""


def try_folders(attempt: Path) -> list[Path]:
    """Returns the folders of the attempt's tries that have a log, oldest first."""
    earlier = sorted(attempt.glob(f"tries/*/{EVENTS}"), key=lambda log: (len(log.parent.name), log.parent.name))
    return [log.parent for log in (*earlier, attempt / EVENTS) if log.exists()]


def last_start(attempt: Path) -> StartedEvent | None:
    """Returns the `started` event of the latest try that has one."""
    for folder in reversed(try_folders(attempt)):
        first = next(read_entries(folder / EVENTS), None)
        if first and isinstance(first.event, StartedEvent):
            return first.event
    return None


def calls_of(attempt: Path) -> Iterator[Call]:
    """Yields the model calls of all tries, oldest first. Raises one of `SHAPE_ERRORS` if their events are damaged."""
    for folder in try_folders(attempt):
        yield from unpack_calls(call_events(read_entries(folder / EVENTS)))


def read_usage(attempt: Path) -> AttemptUsage:
    """Adds up the events of all tries. A damaged line is skipped, and the first is named in `damage`."""
    used = AttemptUsage()
    for folder in try_folders(attempt):
        used = _add_try(used, attempt, folder)
    return used


def _add_try(used: AttemptUsage, attempt: Path, folder: Path) -> AttemptUsage:
    charges: dict[tuple[str, int], _Charge] = {}
    times: list[datetime] = []
    ending = None
    for line in read_lines(folder / EVENTS):
        if line.entry and line.entry.kind != FaultEvent.kind:  # a driver may add a fault long after the agent has gone
            times[1:] = [line.entry.time]
        is_damaged = line.is_damaged
        event = line.entry.event if line.entry and not is_damaged else None
        match event:
            case StartedEvent(continued=False):
                used = used.restarted()
            case ModelRequestEvent(tokens=Tokens() as tokens):
                charges["call", event.call] = _Charge(tokens, event.cost)
            case ModelReplyEvent(tokens=Tokens() as tokens):  # it replaces its request's estimate
                charges["call", event.call] = _Charge(tokens, event.cost, event.steps, event.excused)
            case ModelRequestEvent() | ModelReplyEvent():
                is_damaged = True
            case SnapshotEvent() if (folder / event.path).is_relative_to(attempt):
                path = (folder / event.path).relative_to(attempt).as_posix()
                used.snapshots.append(Snapshot(path=path, sha256=event.sha256, seconds=event.seconds, cost=event.cost))
            case SnapshotEvent():
                is_damaged = True
            case EndedEvent():
                ending = event
            case Event() if charge := _other_charge(event):
                charges["line", line.number] = charge
        if is_damaged and not used.damage:
            used.damage = (
                f"{folder / EVENTS} is damaged at line {line.number}, so what the attempt used is not all counted."
            )
    for charge in charges.values():
        used.cost += charge.cost or 0
        used.charged += 0 if charge.excused else charge.cost or 0
        used.is_priced &= charge.cost is not None
        used.tokens += charge.tokens
        used.steps += charge.steps
    if ending:
        # A try that is resumed gets back the time that it lost to outages and to waiting for the run's funds.
        used.seconds += max(0, ending.seconds - (ending.outage_seconds if ending.ended in UNFINISHED else 0))
    elif times:  # a killed driver wrote no ending, only heartbeats
        used.seconds += max(0, (times[-1] - times[0]).total_seconds())
    return used


def _other_charge(event: Event) -> _Charge | None:
    match event:
        case ModelRetryEvent() | ModelProbeEvent() if event.tokens is not None:  # format 1 did not charge these
            return _Charge(event.tokens, event.cost)
        case ResearchProbeEvent():
            return _Charge(Tokens(), event.cost)
        case ResearchEvent() if event.service_cost is not None:
            return _Charge(Tokens(), event.service_cost, excused=False)
    return None


def unsettled_by(attempt: Path) -> float:
    """Returns the dollars that calls under way on a lost node may have cost. They count against the run's budget."""
    events = (entry.event for folder in try_folders(attempt) for entry in read_entries(folder / EVENTS))
    return sum(event.unsettled or 0 for event in events if isinstance(event, FaultEvent))
