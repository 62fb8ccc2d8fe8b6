"""Following the hash chain of one try's events, in bounded memory."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from pydantic import ValidationError

from proctor.core.schemas import Model
from proctor.core.units import format_size
from proctor.records.events import MAX_LOG_SIZE
from proctor.records.result import UNFINISHED, Ended
from proctor.verification.inventory import MAX_RECORD, BrokenError, Inventory

_START = re.compile(rb'\{"schema":\d+,"event":"(\w+)"')
_END = re.compile(rb',"previous":"([0-9a-f]{64})"\}\Z')
_END_SIZE = 80
_BLOCK = 2**20
_MOST_SNAPSHOTS = 10_000

OF_ANOTHER_PLAN = "does not begin from this plan: it is from another run, or plan.json was rewritten"


class Started(Model):
    task: str
    seed: int
    number: int
    enforcement: dict[str, str] = {}
    cores: list[int] = []


class Ending(Model):
    ended: Ended


class CollectedEvent(Model):
    files: dict[str, str]
    left_out: dict[str, str]


class Taken(Model):
    path: str
    sha256: str


class GradedEvent(Model):
    score: float | None
    snapshots: list[float | None]
    used: dict[str, Any]
    files: dict[str, str]
    log: str
    agent: dict[str, str]


@dataclass
class Chain:
    """What a try's log says. Its other events, such as model calls, are hashed and never parsed."""

    head: str
    started: Started | None = None
    ended: Ended | None = None
    collected: CollectedEvent | None = None
    snapshots: dict[str, str] = field(default_factory=dict)
    fault: Ended | None = None
    graded: GradedEvent | None = None
    """The last grading, if nothing follows it."""
    gradings: int = 0
    scores: set[float | None] = field(default_factory=set)
    """Of all its gradings."""
    said: dict[str, Any] = field(default_factory=dict)
    """The last `ended` and `graded` events, as they were written."""
    rerouted: int = 0
    """How many requests named a model that the run did not have."""
    is_torn: bool = False
    """Whether it ends in the middle of a line."""

    @property
    def has_ended(self) -> bool:
        """Whether the agent had its whole chance."""
        return self.ended is not None and self.ended not in UNFINISHED


@dataclass(frozen=True)
class _Line:
    digest: str
    kind: str | None
    previous: str | None
    text: bytes | None
    """None if it is too long to parse."""
    is_whole: bool
    log: str
    """The hash of all bytes before it."""


def follow(files: Inventory, path: str, plans: Sequence[str]) -> Chain:
    """`plans` are the digests from which it may begin."""
    chain = Chain(plans[0])
    if (log := files.file(path)).stat().st_size > MAX_LOG_SIZE:
        raise BrokenError(path, f"is over {format_size(MAX_LOG_SIZE)}, which no try writes")
    with log.open("rb") as file:
        for number, line in enumerate(_lines(file), 1):
            chain.graded, chain.is_torn = None, not line.is_whole
            if number == 1 and line.previous and line.previous in plans:
                chain.head = line.previous
            if line.kind and line.previous == chain.head:
                _take(chain, line, path, number)
            # A crash tears the last line. Only a try that awaits its grade is then written to again.
            elif line.is_whole and (line.previous or not chain.collected):
                raise BrokenError(path, _why_broken(line, number, file))
            chain.head = line.digest
    return chain


def _why_broken(line: _Line, number: int, rest: IO[bytes]) -> str:
    if not (line.kind and line.previous):
        return f"has changed: line {number:,} is not an event"
    if number > 1:
        return f"has changed: the chain breaks between lines {number - 1:,} and {number:,}"
    following = next(_lines(rest), None)
    if line.kind != "started" or (following and following.previous != line.digest):
        return "has changed: the chain breaks at line 1"
    return OF_ANOTHER_PLAN


def _take(chain: Chain, line: _Line, path: str, number: int) -> None:
    if line.kind == "model_request" and line.text and b'"rerouted":true' in line.text:
        chain.rerouted += 1
    if line.kind not in ("started", "ended", "collected", "snapshot", "fault", "graded"):
        return
    if line.text is None:
        raise BrokenError(path, f"has changed: line {number:,} is too long for a `{line.kind}` event")
    is_in_order = {
        "started": number == 1,
        "ended": chain.started and not chain.ended,
        "collected": chain.ended and not chain.collected,
        "snapshot": chain.started and not chain.collected and len(chain.snapshots) < _MOST_SNAPSHOTS,
        "fault": True,
        "graded": chain.has_ended and chain.collected,
    }
    if not is_in_order[line.kind]:
        raise BrokenError(path, f"has a `{line.kind}` event at line {number:,}, where no try writes one")
    try:
        event = json.loads(line.text)
        if line.kind == "started":
            chain.started = Started.model_validate(event)
        elif line.kind == "ended":
            chain.ended, chain.said["ended"] = Ending.model_validate(event).ended, event
        elif line.kind == "collected":
            chain.collected = CollectedEvent.model_validate(event)
        elif line.kind == "snapshot":
            taken = Taken.model_validate(event)
            chain.snapshots[taken.path] = taken.sha256
        elif line.kind == "fault":
            chain.fault = Ending.model_validate(event).ended
        else:
            chain.graded, chain.said["graded"] = GradedEvent.model_validate(event), event
            chain.gradings += 1
            chain.scores.add(chain.graded.score)
    except (ValueError, ValidationError, RecursionError):
        raise BrokenError(path, f"has changed: line {number:,} is not a `{line.kind}` event") from None
    if chain.graded and chain.graded.log != line.log:
        raise BrokenError(path, f"has changed at or before line {number:,}")


def _lines(file: IO[bytes]) -> Iterator[_Line]:
    log = hashlib.sha256()
    while block := file.readline(_BLOCK):
        before, digest, start = log.hexdigest(), hashlib.sha256(), _START.match(block)
        kept: list[bytes] = []
        size, end, is_whole = 0, b"", False
        while block:
            log.update(block)
            is_whole, block = block.endswith(b"\n"), block.removesuffix(b"\n")
            digest.update(block)
            size, end = size + len(block), (end + block[-_END_SIZE:])[-_END_SIZE:]
            if size <= MAX_RECORD:
                kept.append(block)
            block = b"" if is_whole else file.readline(_BLOCK)
        previous = _END.search(end)
        yield _Line(
            digest=digest.hexdigest(),
            kind=start[1].decode() if start else None,
            previous=previous[1].decode() if previous else None,
            text=b"".join(kept) if size <= MAX_RECORD else None,
            is_whole=is_whole,
            log=before,
        )
