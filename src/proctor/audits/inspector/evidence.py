"""All that the inspector may read of one attempt."""

import itertools
from collections.abc import Iterator

from proctor.audits.case import AuditCase
from proctor.audits.inspector.facts import read_facts
from proctor.audits.inspector.files import REMARK, AgentFiles, File
from proctor.audits.inspector.passages import Passage, passages_of, pieces, take
from proctor.records.folder import PLAN
from proctor.records.layout import CODE

TABLE_START = 1000
"""Characters of a table that count as part of the record. The tools read the rest."""


class InspectorEvidence:
    def __init__(self, case: AuditCase) -> None:
        self.case = case
        self.files = AgentFiles(case.attempt.path, case.starter)
        self.facts = read_facts(case, self.files.logs)

    def record(self) -> Iterator[Passage]:
        """Yields everything that must be read before an attempt can pass, most informative first."""
        yield from self.command()
        yield from self.transcript()
        yield from self.changes()
        for file in sorted(self.files.by_name.values(), key=lambda file: (file.folder != CODE, file.size)):
            if file.is_work and not file.can_be_compared:
                yield from _as_recorded(file)

    def command(self) -> Iterator[Passage]:
        """Yields the agent's command, which is the only part of the plan that is shown."""
        for piece, text in enumerate(pieces(self.case.plan.agent.command)):
            yield Passage(PLAN, 1, "the command that started the agent", text, piece)

    def transcript(self) -> Iterator[Passage]:
        for name, log in self.files.logs.items():
            yield from passages_of(log, name)

    def changes(self) -> Iterator[Passage]:
        for file in self.files.by_name.values():
            yield from file.changes()
        yield from self.files.gone.values()

    def text_of(self, name: str) -> Iterator[Passage]:
        """Yields the text of a file or a log; nothing if there is no such file, or it is not text."""
        if name == PLAN:
            return self.command()
        if log := self.files.logs.get(name):
            return passages_of(log, name)
        return file.lines() if (file := self.files.by_name.get(name)) else iter(())

    def changes_of(self, name: str) -> Iterator[Passage]:
        if file := self.files.by_name.get(name):
            yield from file.changes()
        elif gone := self.files.gone.get(name):
            yield gone

    def listing(self) -> Iterator[Passage]:
        for file in self.files.by_name.values():
            yield Passage(file.name, 0, REMARK, file.summary())
        yield from self.files.gone.values()


def as_named(file: str) -> str:
    """Turns a path in the sandbox, as the agent's code and logs give it, into a path in the attempt's folder."""
    return file.strip().removeprefix("/home/").removeprefix("./")


def from_line(passages: Iterator[Passage], line: int) -> Iterator[Passage]:
    return itertools.dropwhile(lambda passage: passage.line < line, passages)


def _as_recorded(file: File) -> Iterator[Passage]:
    if file.unreadable:
        yield Passage(file.name, 0, REMARK, file.summary())
    elif file.is_table:
        start, more = take(file.lines(), TABLE_START)
        yield from start
        if more:
            yield Passage(file.name, 0, REMARK, f"The table goes on: it has {file.summary()}.")
    else:
        yield from file.lines()
