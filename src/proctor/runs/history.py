"""What an attempt's tries have used, read back from their events."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from proctor.gateway.transcript import Call, unpack_calls
from proctor.gateway.wire import Json, Tokens
from proctor.runs.events import EVENTS, read_events
from proctor.runs.result import UNFINISHED, Snapshot


@dataclass
class Used:
    """Money counts over all tries. Time, steps and snapshots count from the agent's last fresh start."""

    cost: float = 0.0
    tokens: Tokens = field(default_factory=Tokens)
    seconds: float = 0.0
    steps: int = 0
    snapshots: list[Snapshot] = field(default_factory=list)

    def afresh(self) -> "Used":
        return Used(self.cost, self.tokens)


def try_folders(attempt: Path) -> list[Path]:
    """Oldest first."""
    earlier = sorted(attempt.glob(f"tries/*/{EVENTS}"), key=lambda log: (len(log.parent.name), log.parent.name))
    return [log.parent for log in (*earlier, attempt / EVENTS) if log.exists()]


def calls_of(attempt: Path) -> Iterator[Call]:
    for folder in try_folders(attempt):
        yield from unpack_calls(read_events(folder / EVENTS))


def used_by(attempt: Path) -> Used:
    used = Used()
    for folder in try_folders(attempt):
        charges: dict[int, Json] = {}
        times: list[str] = []
        ending: Json = {}
        for event in read_events(folder / EVENTS):
            times[1:] = [event["time"]]
            if event["event"] == "started" and not event.get("continued"):
                used = used.afresh()
            elif event["event"] in ("model_request", "model_reply"):  # a reply replaces its request's estimate
                charges[event["call"]] = {key: event.get(key) for key in ("tokens", "cost", "steps")}
            elif event["event"] == "snapshot":
                path = (folder / event["path"]).relative_to(attempt).as_posix()
                used.snapshots.append(Snapshot.model_validate({**event, "path": path}))
            elif event["event"] == "ended":
                ending = event
        for charge in charges.values():
            used.cost += charge["cost"] or 0
            used.tokens += Tokens(**charge["tokens"])
            used.steps += charge["steps"] or 0
        if ending:
            # Time lost to the outage that ended a try is given back.
            lost = ending.get("outage_seconds", 0) if ending["ended"] in UNFINISHED else 0
            used.seconds += max(0, ending["seconds"] - lost)
        elif times:  # a killed driver wrote no ending, only signs of life
            used.seconds += (datetime.fromisoformat(times[-1]) - datetime.fromisoformat(times[0])).total_seconds()
    return used
