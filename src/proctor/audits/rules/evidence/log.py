"""Reading events.jsonl once, in bounded memory, and noticing whatever is missing from it."""

from collections.abc import Iterator
from pathlib import Path

from proctor.audits.rules.evidence.facts import QUOTE_LENGTH, Event, Gap, Place
from proctor.core.units import format_size
from proctor.records.events import MAX_LOG_SIZE, read_lines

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
    for line in read_lines(path, MAX_EVENT):
        previous, number = line.digest, line.number
        place = Place(name, number, line.data[:QUOTE_LENGTH].decode(errors="replace").strip())
        if line.is_too_long:
            yield Gap(f"An event of over {format_size(MAX_EVENT)} was not read.", place)
        elif not (line.entry and line.entry.is_valid):
            yield Gap("An event is cut short or unreadable.", place)
        if line.entry:
            if not line.is_chained:
                yield Gap("An event does not follow from the one before: the log was changed.", place)
            yield Event(line.entry.kind, line.entry.fields, place)
    if digest and previous != digest:
        yield Gap("The log does not end as the result says: it was cut or changed.", Place(name, number or None, ""))
