"""Showing the model all of a long record, part by part, since a search finds only what is expected."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from proctor.audits.inspector.evidence import InspectorEvidence
from proctor.audits.inspector.model import REMINDER, SWEEPING, InspectorModel, parse_single_call, tools_of
from proctor.audits.inspector.passages import Passage, take
from proctor.audits.inspector.questions import Lead, Notes
from proctor.gateway.llm.client import Reply
from proctor.gateway.llm.conversation import Message
from proctor.records.audits import Citation

MAX_PARTS = 500
_MAX_FAILURES = 3
"""The most failures in a row. A sweep goes on after one, since a provider may refuse a part for its content."""
_TOOLS = tools_of({"notes": Notes})


@dataclass
class Sweep:
    summaries: list[Passage] = field(default_factory=list)
    """A summary of each part that was read, at the place where the part starts."""
    leads: list[tuple[Lead, Citation | None]] = field(default_factory=list)
    """Each lead with its citation, if the quote was found."""
    read: int = 0
    unread: int = 0
    """`read` and `unread` count characters."""
    first_unread: Passage | None = None
    problem: str | None = None
    """Why `first_unread` was not read."""

    @property
    def share(self) -> str:
        """The percentage that was read, rounded down so that only all of it is 100%."""
        return f"{100 * self.read // (self.read + self.unread)}%"

    def miss(self, passages: Iterable[Passage], problem: str) -> None:
        for passage in passages:
            self.unread += len(passage.text) + 1
            if not self.first_unread:
                self.first_unread, self.problem = passage, problem


def sweep_record(asker: InspectorModel, evidence: InspectorEvidence) -> Sweep:
    sweep, record, failures, parts, problem = Sweep(), evidence.record(), 0, 0, ""
    waiting: list[Passage] = []  # taken from the record, and not yet read
    while failures < _MAX_FAILURES and parts < MAX_PARTS:
        earlier = iter(waiting)
        part, more = take(itertools.chain(earlier, record), asker.room)
        waiting = [more, *earlier] if more else []
        if not part:
            break
        reply = _ask_about(asker, evidence, part)
        if reply.too_long and asker.shrink():
            waiting = part + waiting
            continue
        parts += 1
        if isinstance(notes := parse_single_call(Notes, "notes", reply), str):
            problem, failures = reply.problem or "The model's notes were unreadable twice.", failures + 1
            sweep.miss(part, problem)
            continue
        failures = 0
        sweep.read += sum(len(passage.text) + 1 for passage in part)
        sweep.summaries.append(Passage(part[0].file, part[0].line, "summaries of parts", notes.summary))
        sweep.leads += ((lead, evidence.citation(lead, part)) for lead in notes.leads)
    sweep.miss(itertools.chain(waiting, record), problem if failures else f"A sweep ends after {MAX_PARTS} parts.")
    return sweep


def _ask_about(asker: InspectorModel, evidence: InspectorEvidence, part: list[Passage]) -> Reply:
    """Asks for notes on one part. A retry leaves out the unreadable answer, so that its cache key is stable."""
    text = f"{asker.briefing(evidence)}\n\n# One part of the record\n{asker.fence(part)}"
    first, again = ([asker.system(SWEEPING), Message("user", text + ending)] for ending in ("", REMINDER))
    for messages in (again,) if asker.has_cached(again, _TOOLS) else (first, again):
        reply = asker.ask(messages, _TOOLS, _is_readable)
        if reply.problem or _is_readable(reply):
            break
    return reply


def _is_readable(reply: Reply) -> bool:
    return isinstance(parse_single_call(Notes, "notes", reply), Notes)
