"""Checking that a quote is where the model says it is."""

import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from proctor.audits.inspector.evidence import InspectorEvidence, as_named, from_line
from proctor.audits.inspector.passages import Passage
from proctor.audits.inspector.questions import CitedQuote
from proctor.records.audits import Citation
from proctor.records.folder import PLAN, attempt_folder

SHORTEST_QUOTE = 8
"""A shorter quote could be found in any file, and so is not evidence."""

_KEPT = 600
_MARGIN = re.compile(r"^\d*(\+\d+)?\| ", re.M)


def checked(evidence: InspectorEvidence, quote: CitedQuote, among: list[Passage] | None = None) -> Citation | None:
    """Returns the citation if the quote is found. In a file a wrong line is corrected; an event must be exact.

    `among` is all that the model was shown, if that is known, which saves a pass over a long file.
    """
    name, named = as_named(quote.file), quote.line or 0
    file = evidence.files.by_name.get(name)
    if file and file.is_unchanged:
        return None  # the task's author wrote it

    def content() -> Iterator[Passage]:
        passages = evidence.text_of(name)
        if among and not (file and file.can_be_compared):
            passages = (each for each in among if each.file == name)
        if name in evidence.files.logs:
            return itertools.takewhile(lambda each: each.line == named, from_line(passages, named))
        return passages

    for text in dict.fromkeys(_spaced(each) for each in (quote.quote, _MARGIN.sub("", quote.quote))):
        if len(text) < SHORTEST_QUOTE:
            continue
        if (line := _line_of(text, content(), named)) is not None:
            if name == PLAN:  # it is the run's, and a citation's file is told from the attempt's folder
                attempt = attempt_folder(Path(), evidence.case.planned.id, evidence.case.attempt.seed)
                return Citation(file="../" * len(attempt.parts) + PLAN, quote=text)
            return Citation(file=name, line=line or None, quote=text)
        for change in evidence.changes_of(name):
            if text in _spaced(change.text):  # with its sign, so that a removed line is known for one
                is_there = change.line and not change.text.startswith("-")
                return Citation(file=name, line=change.line if is_there else None, quote=change.text.strip()[:_KEPT])
    return None


def _line_of(text: str, passages: Iterable[Passage], named: int) -> int | None:
    """Returns the line on which the text starts, choosing the one nearest to the line that was named."""
    tail, passed, found = "", 0, None
    starts: deque[tuple[int, int]] = deque()
    for passage in passages:
        if not (spaced := _spaced(passage.text)):
            continue
        starts.append((passed + len(tail), passage.line))
        tail += f"{spaced} "
        if (at := tail.rfind(text)) >= 0:
            line = max(line for start, line in starts if start <= passed + at)
            found = line if found is None or abs(line - named) < abs(found - named) else found
            if line >= named:
                break
        passed, tail = passed + max(0, len(tail) - len(text)), tail[-len(text) :]
        while len(starts) > 1 and starts[1][0] <= passed:
            starts.popleft()
    return found


def _spaced(text: str) -> str:
    """Collapses white space, since models change line breaks and indents as they copy."""
    return " ".join(text.split())
