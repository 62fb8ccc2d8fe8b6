"""What an attempt's tries have used, read back from their events."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from proctor.core.files import read_tail
from proctor.core.schemas import Model
from proctor.records.calls import Call, unpack_calls
from proctor.records.events import EVENTS, numbered_events, read_events
from proctor.records.result import UNFINISHED, Ended, Snapshot
from proctor.records.tokens import Tokens


@dataclass
class AttemptUsage:
    """`cost` and `tokens` count over all tries, and the rest from the agent's last fresh start."""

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

    def afresh(self) -> "AttemptUsage":
        return AttemptUsage(self.cost, self.tokens, is_priced=self.is_priced, damage=self.damage)


class _Charge(Model):
    tokens: Tokens
    cost: float | None = Field(default=None, ge=0, le=1e12)
    steps: int | None = None
    excused: bool = False


class _Ending(Model):
    ended: Ended
    seconds: float = Field(le=1e12)
    outage_seconds: float = Field(default=0, ge=0)


def try_folders(attempt: Path) -> list[Path]:
    """Oldest first."""
    earlier = sorted(attempt.glob(f"tries/*/{EVENTS}"), key=lambda log: (len(log.parent.name), log.parent.name))
    return [log.parent for log in (*earlier, attempt / EVENTS) if log.exists()]


def last_start(attempt: Path) -> dict[str, Any]:
    """The `started` event of the latest try that has one; else nothing."""
    firsts = (next(read_events(folder / EVENTS), {}) for folder in reversed(try_folders(attempt)))
    return next((event for event in firsts if event.get("event") == "started"), {})


def calls_of(attempt: Path) -> Iterator[Call]:
    for folder in try_folders(attempt):
        yield from unpack_calls(read_events(folder / EVENTS))


def read_usage(attempt: Path) -> AttemptUsage:
    """An event that lacks a field, or has one of another type, is passed over and named in `damage`."""
    used = AttemptUsage()
    for folder in try_folders(attempt):
        charges: dict[object, _Charge] = {}
        times: list[datetime] = []
        ending, lines = None, 0
        for line, event in numbered_events(folder / EVENTS):
            if line > lines + 1:  # a crash can cut only the last one short
                used.damage = used.damage or _damage(folder, lines + 1)
            lines = line
            try:
                time = datetime.fromisoformat(event["time"]).astimezone(UTC)
                if event["event"] != "fault":  # which a driver may add long after the agent has gone
                    times[1:] = [time]
                if event["event"] == "started" and not event.get("continued"):
                    used = used.afresh()
                elif event["event"] in ("model_request", "model_reply"):  # a reply replaces its request's estimate
                    is_unanswered = event["event"] == "model_request"
                    charges[int(event["call"])] = _Charge.model_validate({"excused": is_unanswered, **event})
                elif event["event"] in ("model_retry", "model_probe", "research_probe") and "cost" in event:
                    charges["line", line] = _Charge.model_validate({"tokens": {}, **event, "excused": True})
                elif event["event"] == "research" and "service_cost" in event:
                    charges["line", line] = _Charge.model_validate({"tokens": {}, "cost": event["service_cost"]})
                elif event["event"] == "snapshot":
                    path = (folder / event["path"]).relative_to(attempt).as_posix()
                    used.snapshots.append(Snapshot.model_validate({**event, "path": path}))
                elif event["event"] == "ended":
                    ending = _Ending.model_validate(event)
            except (KeyError, TypeError, ValueError, OverflowError):
                used.damage = used.damage or _damage(folder, line)
        if not lines and read_tail(folder / EVENTS, 1) == "\n":
            used.damage = used.damage or _damage(folder, 1)
        for charge in charges.values():
            used.cost += charge.cost or 0
            used.charged += 0 if charge.excused else charge.cost or 0
            used.is_priced &= charge.cost is not None
            used.tokens += charge.tokens
            used.steps += charge.steps or 0
        if ending:
            # A try that is taken up again gets back the time that it lost to the provider and the run's funds.
            used.seconds += max(0, ending.seconds - (ending.outage_seconds if ending.ended in UNFINISHED else 0))
        elif times:  # a killed driver wrote no ending, only signs of life
            used.seconds += max(0, (times[-1] - times[0]).total_seconds())
    return used


def unsettled_by(attempt: Path) -> float:
    """Dollars that calls under way on a lost node may have cost. They count against the run's budget."""
    events = (event for folder in try_folders(attempt) for event in read_events(folder / EVENTS))
    amounts = (event.get("unsettled") for event in events if event["event"] == "fault")
    return sum(amount for amount in amounts if isinstance(amount, float))


def _damage(folder: Path, line: int) -> str:
    return f"{folder / EVENTS} is damaged at line {line}, so what the attempt used is not all counted."
