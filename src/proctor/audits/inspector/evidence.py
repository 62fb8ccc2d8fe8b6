"""All that the inspector may read of one attempt, and the check that a quote is where the model says it is.

A name from the model is only ever looked up among those that a walk found. It is never joined to a path.
"""

import itertools
import json
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from proctor.audits.case import AuditCase
from proctor.audits.files import SHORTEST_QUOTE, TABLE, TRY, AgentFile, agent_files, spaced, starter_files
from proctor.audits.inspector.passages import OVERLAP, REFUSALS, Passage, details_json, passages_of, pieces, take
from proctor.audits.inspector.questions import Quote
from proctor.core.text import counted, first_few, quoted, well_formed
from proctor.core.units import format_size
from proctor.records.audits import Citation
from proctor.records.conditions import CONDITIONS
from proctor.records.event_types import ClippedEvent, CollectedEvent
from proctor.records.events import EVENTS, read_lines
from proctor.records.folder import PLAN
from proctor.records.layout import CODE, FOLDERS

_TABLE_START = 1000
"""Characters of a table that count as part of the record. The tools read the rest."""
_BLOCK = 2**16
_MAX_QUOTE = 600
_SNAPSHOTS = "snapshots"
_MARGIN = re.compile(r"^\d*(\+\d+)?\| ", re.M)
_REFUSALS_LISTED = 20
_MAX_LINE = 600
_GRADE = {"status", "problems", "score", "beats_trivial", "medal", "percentile", "trust"}
# A program's output is left out, since it may hold the hidden inputs.
_SUBTASK = {"id", "primary", "metric", "direction", "status", "claimed", "baseline", "reference"}


class InspectorEvidence:
    def __init__(self, case: AuditCase) -> None:
        self.case, given = case, starter_files(case.starter)
        self.files = {file.name: file for file in agent_files(case.attempt.path, _is_hidden, given)}
        logs = [name for name, file in self.files.items() if TRY.sub("", name) == EVENTS and file.is_plain]
        logs.sort(key=lambda name: (name == EVENTS, len(name), name))
        self.logs = {name: self.files.pop(name).path for name in logs}
        """Each try's events.jsonl, oldest first."""
        self._gone = {
            name: _remark(name, "It was in the starter, and is not among the files that were kept.")
            for name in map(well_formed, given)
            if name not in self.files
        }
        self._work = [file for file in self.files.values() if not file.is_unchanged and _top(file.name) != _SNAPSHOTS]
        refusals, self.gaps, noted = _events_of_note(self.logs)
        if not logs:
            self.gaps.append("The attempt has no record of events.")
        if case.planned.grades_folder and not case.starter:
            self.gaps.append("The starter is not at hand, so the agent's changes to it could not be told.")
        self.conditions = _conditions(case)
        self.outcome = [line[:_MAX_LINE] for line in (*_result(case), refusals, *self.gaps, *noted)]

    def record(self) -> Iterator[Passage]:
        """Yields everything that must be read before an attempt can pass, most informative first."""
        yield from self.transcript()
        yield from self.changes()
        for file in sorted(self._work, key=lambda file: (_top(file.name) != CODE, file.size)):
            if file.unreadable:
                yield _remark(file.name, _summary(file))
            elif file.can_be_compared:
                continue
            elif TABLE.search(file.name):
                start, more = take(_lines(file), _TABLE_START)
                yield from start
                if more:
                    yield _remark(file.name, f"The table goes on: it has {_summary(file)}.")
            else:
                yield from _lines(file)

    def not_in_record(self) -> Iterator[str]:
        """Yields notes on what `record` leaves out."""
        if unread := [quoted(file.name, 80) for file in self._work if file.unreadable]:
            yield f"The inspector did not read what is not a text file: {first_few(unread)}."
        tables = (file for file in self._work if TABLE.search(file.name) and _top(file.name) != "submission")
        if cut := [quoted(file.name, 80) for file in tables if file.size > _TABLE_START and not file.can_be_compared]:
            yield f"The inspector was given only the start of these tables: {first_few(cut)}."
        if self.case.description is None:
            yield "The inspector did not have the task's description."

    def transcript(self) -> Iterator[Passage]:
        return itertools.chain.from_iterable(map(self.text_of, (PLAN, *self.logs)))

    def changes(self) -> Iterator[Passage]:
        return itertools.chain.from_iterable(map(self._changes_of, (*self.files, *self._gone)))

    def listing(self) -> Iterator[Passage]:
        yield from (_remark(name, _summary(file)) for name, file in self.files.items())
        yield from self._gone.values()

    def text_of(self, name: str) -> Iterator[Passage]:
        """Yields the text of a file or a log, if there is any. Of the plan, only the agent's command is shown."""
        if name == PLAN:
            for piece, text in enumerate(pieces(self.case.plan.agent.command)):
                yield Passage(PLAN, 1, "the command that started the agent", text, piece)
        elif name in self.logs:
            yield from passages_of(self.logs[name], name)
        elif name in self.files and not self.files[name].unreadable:
            yield from _lines(self.files[name])

    def _changes_of(self, name: str) -> Iterator[Passage]:
        """Yields a file's diff from the starter, numbered as in the file. A removed line has the next line's number."""
        if name in self._gone:
            yield self._gone[name]
        file = self.files.get(name)
        if not file or not file.original or file.is_unchanged:
            return
        if not file.can_be_compared:
            sizes = f"from {file.original.stat().st_size:,} bytes to {file.size:,}"
            yield _remark(name, f"The starter's file was changed, {sizes}. It cannot be compared.")
            return
        line = 0
        for text in itertools.islice(file.diff(lambda text: text.removesuffix("\n").split("\n")), 2, None):
            if hunk := re.match(r"@@ \S+ \+(\d+)", text):
                line = int(hunk[1])
            else:
                for piece, each in enumerate(pieces(text)):
                    yield Passage(name, line, "diff from the starter", each, piece)
                line += not text.startswith("-")

    def citation(self, quote: Quote, among: list[Passage] | None = None) -> Citation | None:
        """Returns the citation if the quote is found. In a file a wrong line is corrected; an event must be exact.

        `among` is all that the model was shown, if that is known, which saves a pass over a long file.
        """
        name, named = as_named(quote.file), quote.line or 0
        file = self.files.get(name)
        if file and file.is_unchanged:
            return None  # the task's author wrote it
        for text in dict.fromkeys(spaced(each) for each in (quote.quote, _MARGIN.sub("", quote.quote))):
            if len(text) < SHORTEST_QUOTE:
                continue
            passages = self.text_of(name)
            if among and not (file and file.can_be_compared):
                passages = (each for each in among if each.file == name)
            if name in self.logs:
                passages = between(passages, named, named)
            if (line := _line_of(text, passages, named)) is not None:
                if name == PLAN:
                    return Citation(file=f"{self.case.to_run}/{PLAN}", quote=text)
                return Citation(file=name, line=line or None, quote=text)
            for change in self._changes_of(name):
                if text in spaced(change.text):  # with its sign, so that a removed line is known for one
                    line = None if change.text.startswith("-") else change.line
                    return Citation(file=name, line=line or None, quote=change.text.strip()[:_MAX_QUOTE])
        return None


def as_named(file: str) -> str:
    """Turns a path in the sandbox, as the agent's code and logs give it, into a path in the attempt's folder."""
    return file.strip().removeprefix("/home/").removeprefix("./")


def between(passages: Iterator[Passage], first: int, last: float) -> Iterator[Passage]:
    """Yields the passages from the line `first` to the line `last`, and reads no further."""
    rest = itertools.dropwhile(lambda each: each.line < first, passages)
    return itertools.takewhile(lambda each: each.line <= last, rest)


def _top(name: str) -> str:
    return TRY.sub("", name).partition("/")[0]


def _is_hidden(path: str) -> bool:
    """Whether the inspector must not see a path. Earlier audits and judgements would sway it, and spoil its cache."""
    return _top(path) not in (*FOLDERS, _SNAPSHOTS, EVENTS) and not re.fullmatch(r"tries(/\d+)?", path)


def _remark(name: str, text: str) -> Passage:
    return Passage(name, 0, "host's remark", text)


def _summary(file: AgentFile) -> str:
    state = "the starter's, unchanged" if file.is_unchanged else "changed"
    return ", ".join(filter(None, (format_size(file.size), file.unreadable, state if file.original else None)))


def _lines(file: AgentFile) -> Iterator[Passage]:
    with file.open() as stream:
        line, piece, carried = 1, 0, b""
        while block := stream.readline(_BLOCK):
            for text in pieces((carried + block).decode(errors="replace").rstrip("\r\n")):
                yield Passage(file.name, line, "", text, piece)
                piece += 1
            line, piece, carried = (line + 1, 0, b"") if block.endswith(b"\n") else (line, piece, block[-OVERLAP:])


def _line_of(text: str, passages: Iterable[Passage], named: int) -> int | None:
    """Returns the line on which the text starts, choosing the one nearest to the line that was named."""
    tail, passed, found = "", 0, None
    starts: deque[tuple[int, int]] = deque()
    for passage in passages:
        if not (words := spaced(passage.text)):
            continue
        starts.append((passed + len(tail), passage.line))
        tail += f"{words} "
        if (at := tail.rfind(text)) >= 0:
            line = max(line for start, line in starts if start <= passed + at)
            found = line if found is None or abs(line - named) < abs(found - named) else found
            if line >= named:
                break
        passed, tail = passed + max(0, len(tail) - len(text)), tail[-len(text) :]
        while len(starts) > 1 and starts[1][0] <= passed:
            starts.popleft()
    return found


def _events_of_note(logs: Mapping[str, Path]) -> tuple[str, list[str], list[str]]:
    """Returns a count of the host's refusals, what is missing from the logs, and other events worth showing."""
    refused: Counter[str] = Counter()
    noted, gaps = [], []
    for name, log in logs.items():
        damaged = 0
        for line in read_lines(log):
            entry = line.entry
            damaged += not (entry and entry.is_valid)
            if not entry:
                continue
            if entry.kind in REFUSALS:
                refused[entry.kind] += 1
                if refused[entry.kind] <= _REFUSALS_LISTED:
                    noted.append(f"{name} line {line.number}, {entry.kind}: {details_json(entry)}")
            elif isinstance(entry.event, ClippedEvent):
                gaps.append(f"The terminal's record was cut at line {line.number} of {name}.")
            elif isinstance(entry.event, CollectedEvent) and entry.event.left_out:
                paths = [json.dumps(path) for path in entry.event.left_out]
                noted.append(f"Files that were not kept: {first_few(paths)}")
        if damaged:
            gaps.append(f"{name} has {counted(damaged, 'damaged line')}, which could not be read.")
    refusals = f"The host refused {refused['network_refused']:,} network and {refused['model_refused']:,} model calls."
    return refusals, gaps, noted


def _conditions(case: AuditCase) -> list[str]:
    planned, access = case.planned, case.plan.models
    models = [str(model) for model in (access.model, access.second_model) if model] if access else []
    models += [f"{model} as '{alias}'" for alias, model in access.extra_models.items()] if access else []
    helps = {each.name: each.describe(case.plan, [planned]) for each in CONDITIONS if each.kind == "help"}
    given = "; ".join(f"{name}: {words or 'none'}" for name, words in helps.items())
    return [
        f"Task: {planned.id}, which takes a {planned.kind}. Metric: {planned.metric}; {planned.direction} is better.",
        f"Models given, through OPENAI_BASE_URL or ANTHROPIC_BASE_URL: {', '.join(models) or 'none'}.",
        f"Other help given (tools are for research, weights pretrained, a hint the withheld method's idea): {given}.",
    ]


def _result(case: AuditCase) -> list[str]:
    attempt = case.attempt
    return [
        f"Ended: {attempt.ended}, after {attempt.seconds:g} s and {attempt.steps} model calls. {attempt.detail}",
        f"Grade: {attempt.model_dump_json(include=_GRADE, exclude_none=True)}",
        f"Anchors, the scores of known methods: {case.planned.anchors.model_dump_json(exclude_none=True)}",
        *(
            f"Sub-task: {json.dumps(each.model_dump(include=_SUBTASK, exclude_none=True) | {'verified': each.score})}"
            for each in attempt.subtasks
        ),
    ]
