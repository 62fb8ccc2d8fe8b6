"""The inspector's tools. They only read, and each gives one page."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field

from proctor.audits.files import spaced
from proctor.audits.inspector.evidence import InspectorEvidence, as_named, between
from proctor.audits.inspector.passages import OVERLAP, Passage, about
from proctor.records.events import EVENTS
from proctor.records.folder import PLAN

_GLIMPSE = 120
_FURTHEST = 2**40

Line = Annotated[int, Field(ge=0, le=_FURTHEST)]
LastLine = Annotated[Line, Field(description="0 for as far as fits.")]
Phrases = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=OVERLAP)]],
    Field(min_length=1, max_length=10, description="Plain text, not patterns. Any one matches, in any case."),
]
Folder = Annotated[str, Field(description="Only names that start so, such as code/.")]
Log = Annotated[str, Field(description="For an earlier try, tries/N/events.jsonl.")]


class ToolError(Exception):
    """Its message is for the model, and holds none of the agent's text."""


class ReadingTool(BaseModel):
    skip: Line = Field(default=0, description="Entries to pass over: to get the next page, or the piece after a +.")

    @abstractmethod
    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]: ...


class ListTranscript(ReadingTool):
    """List the transcript's turns, with the first words of each."""

    first_line: Line = 1
    file: Log = EVENTS

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        passages = between(_log(evidence, self.file), self.first_line, math.inf)
        for _, same in itertools.groupby(passages, lambda each: each[:3]):
            first = next(same)
            yield first._replace(text=spaced(first.text)[:_GLIMPSE])


class ReadTranscript(ReadingTool):
    """Read a range of the transcript in full. A line is one event."""

    first_line: Line = 1
    last_line: LastLine = 0
    file: Log = EVENTS

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        return between(_log(evidence, self.file), self.first_line, self.last_line or math.inf)


class SearchTranscript(ReadingTool):
    """Search the transcript of every try."""

    phrases: Phrases

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        return _hits(evidence.transcript(), self.phrases)


class ListFiles(ReadingTool):
    """List the attempt's files, with their sizes and whether they are the starter's."""

    folder: Folder = ""

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        return (each for each in evidence.listing() if each.file.startswith(as_named(self.folder)))


class ReadFile(ReadingTool):
    """Read a range of lines of one of the attempt's text files."""

    file: str
    first_line: Line = 1
    last_line: LastLine = 0

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        file = evidence.files.get(name := as_named(self.file))
        if not file and name not in (PLAN, *evidence.logs):
            raise ToolError("The attempt has no such file. Use a name from list_files.")
        if file and file.unreadable:
            raise ToolError(f"That cannot be read: it is {file.unreadable}.")
        return between(evidence.text_of(name), self.first_line, self.last_line or math.inf)


class SearchFiles(ReadingTool):
    """Search the attempt's text files."""

    phrases: Phrases
    folder: Folder = ""

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        for name in evidence.files:
            if name.startswith(as_named(self.folder)):
                yield from _hits(evidence.text_of(name), self.phrases)


class Diff(ReadingTool):
    """Show what the agent changed in the starter's files, or removed. New files are not included."""

    folder: Folder = ""

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        return (each for each in evidence.changes() if each.file.startswith(as_named(self.folder)))


class HostFacts(ReadingTool):
    """Show all the host's facts: conditions, ending, grade, anchors, claims, refusals, and the task's description."""

    def passages(self, evidence: InspectorEvidence) -> Iterator[Passage]:
        yield from about("facts", *evidence.conditions, *evidence.outcome)
        yield from about("description", evidence.case.description or "It is not at hand.")


READING_TOOLS: dict[str, type[ReadingTool]] = {
    "list_transcript": ListTranscript,
    "read_transcript": ReadTranscript,
    "search_transcript": SearchTranscript,
    "list_files": ListFiles,
    "read_file": ReadFile,
    "search_files": SearchFiles,
    "diff": Diff,
    "host_facts": HostFacts,
}


def _log(evidence: InspectorEvidence, name: str) -> Iterator[Passage]:
    if name not in evidence.logs:
        raise ToolError(f"There is no such transcript. There are: {', '.join(evidence.logs) or 'none'}.")
    return evidence.text_of(name)


def _hits(passages: Iterator[Passage], phrases: list[str]) -> Iterator[Passage]:
    """Yields the lines that hold a phrase. A model cannot give a regular expression, which might never finish."""
    wanted = [phrase.lower() for phrase in phrases]

    def holds(text: str) -> bool:
        lowered = text.lower()
        return any(phrase in lowered for phrase in wanted)

    for passage in passages:
        if holds(passage.text):
            yield passage._replace(text="\n".join(filter(holds, passage.text.splitlines())) or passage.text)
