"""Reading events.jsonl once, in bounded memory, and noticing whatever is missing from it."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from proctor.audits.rules.evidence.facts import QUOTE_LENGTH, Event, Gap, Place
from proctor.core.units import format_size
from proctor.records.events import MAX_LOG_SIZE, is_event

MAX_EVENT = 2**24


def read_log(path: Path, name: str, digest: str | None) -> Iterator[Event | Gap]:
    """`digest` is the hash that its last line must have, if that is known."""
    previous, number = None, 0
    if path.is_symlink() or not path.is_file():
        yield Gap("The log of events is missing, or is no plain file.", Place(name, None, ""))
        return
    if path.stat().st_size > MAX_LOG_SIZE:
        yield Gap(f"The log of events is over {format_size(MAX_LOG_SIZE)}, and was not read.", Place(name, None, ""))
        return
    with path.open("rb") as file:
        while line := file.readline(MAX_EVENT):
            number += 1
            place = Place(name, number, line[:QUOTE_LENGTH].decode(errors="replace").strip())
            hasher, is_long = hashlib.sha256(line.removesuffix(b"\n")), len(line) == MAX_EVENT
            while is_long and line and not line.endswith(b"\n"):
                hasher.update((line := file.readline(2**20)).removesuffix(b"\n"))
            if is_long:
                yield Gap(f"An event of over {format_size(MAX_EVENT)} was not read.", place)
            elif not (event := _parsed(line)):
                yield Gap("An event is cut short or unreadable.", place)
            else:
                if previous and event.get("previous") != previous:
                    yield Gap("An event does not follow from the one before: the log was changed.", place)
                yield Event(str(event["event"]), event, place)
            previous = hasher.hexdigest()
    if digest and previous != digest:
        yield Gap("The log does not end as the result says: it was cut or changed.", Place(name, number or None, ""))


def _parsed(line: bytes) -> dict[str, object] | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if is_event(event) else None
