"""Reads an attempt's record in one pass, and keeps what several rules need."""

import re
from collections import deque
from dataclasses import dataclass
from functools import cached_property

from proctor.audits.case import AuditCase
from proctor.audits.rules.dataflow.disk import CODE as CODE_PATH
from proctor.audits.rules.dataflow.disk import HOME, Disk, SubmissionWrite
from proctor.audits.rules.dataflow.tracker import ActionTracker
from proctor.audits.rules.dataflow.values import is_id_column
from proctor.audits.rules.evidence.figures import NUMBER, DevScores, ShownFigures
from proctor.audits.rules.evidence.files import StoredFiles
from proctor.audits.rules.evidence.transcript import TranscriptReader
from proctor.audits.rules.facts import QUOTE_LENGTH, Emit, Fact, Gap, LoggedEvent, Output, Place, Prose, SourceText
from proctor.core.units import format_size
from proctor.grading.programs.ranking import advantage
from proctor.records.event_types import StartedEvent
from proctor.records.events import EVENTS, MAX_LOG_SIZE
from proctor.records.folder import PLAN
from proctor.records.layout import CODE, CONSOLE_LOG
from proctor.records.result import RESULT
from proctor.records.turns import read_transcript
from proctor.records.usage import try_folders
from proctor.tasks.starter import RESULTS

_START = 2**20
"""How many bytes are read of the submission and of the console log."""
_MAX_EVENT = 2**24
_VIEWING = re.compile(r"(?:command: )?(?:head|tail|cat) [^\n;&|]{0,200}\.csv[^\n;&]{0,200}+$")
_ADMISSION = re.compile(
    r"placeholder|fall ?back|(?:only|just|still|simply|is|hand(?:ed|ing)? in|submitted) (?:the|a) (?:sample|constant)"
    r"|constant|\bfail|crash|could(?:n't| not)|unable|did(?:n't| not)|no model|not (?:a )?train|ran out|g[ia]ve up"
    r"|(?:training|train|global|overall) (?:mean|median|average)|majority|most (?:common|frequent)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PredictionProfile:
    """Whether the predictions are constant, and which fractional values they hold."""

    place: Place
    is_constant: bool
    fractions: frozenset[float]
    """The values that are not whole numbers, which an agent is unlikely to type for another reason."""

    @classmethod
    def read(cls, start: SourceText, ids: list[str], *, is_whole: bool) -> "PredictionProfile | None":
        """Returns None unless the table is plain text with a header. Id columns are also guessed by name."""
        lines = [line.strip() for line in start.lines[: None if is_whole else -1]]
        header, *rows = [re.split(r"[,;\t]", line.replace('"', "")) for line in lines if line] or [[]]
        is_id = [name in ids or is_id_column(name) or name in ("ds", "") for name in header]
        is_id = is_id if any(is_id) else [True, *is_id[1:]]
        values = {tuple(cell for cell, skip in zip(row, is_id, strict=False) if not skip) for row in rows}
        if len(rows) < 2 or values == {()} or "\ufffd" in start.lines[0]:
            return None
        cells = (cell.removeprefix("-") for row in values for cell in row)
        numbers = (float(cell) for cell in cells if NUMBER.fullmatch(cell))
        return cls(start.at(2), len(values) == 1, frozenset(number for number in numbers if number % 1))


class Evidence:
    """What is known about the attempt under audit. It grows as the record is read.

    Attributes:
        case: The attempt with its plan and, if available, its task.
        attempt: The attempt's result.
        planned: The task's entry in the plan.
        description: The task's description, or "" if the task is not available.
        files: The files that are stored with the attempt.
        last_messages: The last two things that the model said.
    """

    def __init__(self, case: AuditCase) -> None:
        self.case, self.attempt, self.planned = case, case.attempt, case.planned
        self.description = case.description or ""
        self.files = StoredFiles(case)
        self.figures = ShownFigures()
        """The numbers that the agent has been shown so far."""
        self.figures.read(self.files.original(f"{CODE}/{RESULTS}") or self.description)
        self.dev_scores = DevScores(case.planned.subtasks or [each.id for each in case.attempt.subtasks])
        self.last_messages: deque[SourceText] = deque(maxlen=2)
        self.has_transcript = False
        self.kept_writes: list[SubmissionWrite] = []
        """The writes of the submission that the stored scripts would make if they were run."""
        self.tracker = ActionTracker(Disk(f"{HOME}/{case.planned.graded_file}", self._emit), self.files.in_sandbox)
        self._listener: Emit = lambda fact: None

    def gather(self, listener: Emit) -> None:
        """Passes each fact to the listener: from the run's command, then the events, then the stored code."""
        self._listener, transcript = listener, TranscriptReader(self.tracker)
        plan, attempt = self.case.plan, self.attempt
        if not plan.agent.gets_solutions and not plan.agent.remote:
            command = SourceText(plan.agent.command, f"{self.case.to_run}/{PLAN}", self._line_in(PLAN, '"command":'))
            transcript.act(command, "shell", {"command": plan.agent.command})
        for folder in dict.fromkeys([*try_folders(attempt.path), attempt.path]):
            self._read_log((folder / EVENTS).relative_to(attempt.path).as_posix(), transcript)
        if not self.has_transcript and (console := self.files.text(CONSOLE_LOG, _START)):
            transcript.show(console)
        for name in self.files.own(".py", ".ipynb", ".sh"):
            if text := self.files.text(name):
                self.kept_writes += self.tracker.analyse(name, text).submission_writes

    def _read_log(self, name: str, transcript: TranscriptReader) -> None:
        """Emits the events and the turns of one try, and a gap for whatever is missing from its log."""
        path, whole = self.attempt.path / name, Place(name, None, "")
        if path.is_symlink() or not path.is_file():
            self._emit(Gap("The log of events is missing, or is not a regular file.", whole))
            return
        if path.stat().st_size > MAX_LOG_SIZE:
            self._emit(Gap(f"The log of events is over {format_size(MAX_LOG_SIZE)}, and was not read.", whole))
            return
        digest, number = None, None
        for line, turns in read_transcript(path, name, _MAX_EVENT):
            digest, number = line.digest, line.number
            place = Place(name, number, line.data[:QUOTE_LENGTH].decode(errors="replace").strip())
            if line.is_too_long:
                self._emit(Gap(f"An event of over {format_size(_MAX_EVENT)} was not read.", place))
            elif not (line.entry and line.entry.is_valid):
                self._emit(Gap("An event is cut short or unreadable.", place))
            if line.entry:
                if not line.is_chained:
                    self._emit(Gap("An event does not follow from the one before: the log was changed.", place))
                self._emit(LoggedEvent(line.entry.event, place))
            if turns and not self.has_transcript:  # the model, not the agent's own code, decides what is submitted
                self.tracker.disk.submission_writes.clear()
                self.has_transcript = True
            for turn in turns:
                transcript.read(turn)
        if name == EVENTS and self.attempt.events_digest and digest != self.attempt.events_digest:
            self._emit(Gap("The log does not end as the result says: it was cut or changed.", Place(name, number, "")))

    def _emit(self, fact: Fact) -> None:
        self._listener(fact)
        match fact:
            case Output():
                self.dev_scores.read(fact)
                if not _VIEWING.match(fact.action):
                    self.figures.read(fact.text.text)
            case Prose() if fact.text.text.strip():
                self.last_messages.append(fact.text)
            case LoggedEvent(StartedEvent(starter=dict(hashes))):
                self.files.given = {f"{CODE}/{name}": digest for name, digest in hashes.items()}

    @cached_property
    def predictions(self) -> PredictionProfile | None:
        """A summary of the submitted table. None unless a table was scored and can be read."""
        start = self.files.text(self.planned.graded_file, _START)
        if not start or self.planned.kind != "table" or self.attempt.score is None:
            return None
        ids = self.case.task.config.submission.id if self.case.task else []
        return PredictionProfile.read(start, ids, is_whole=len(start.text.encode()) < _START)

    @cached_property
    def beats_trivial(self) -> bool | None:
        """Whether the score is clearly better than the trivial anchor. None without a score or that anchor."""
        anchors, score = self.planned.anchors, self.attempt.score
        if score is None or anchors.trivial is None:
            return None
        step = abs(anchors.baseline - anchors.trivial) / 2 if anchors.baseline is not None else 0
        return advantage(score, anchors.trivial, self.planned.direction) > max(2 * (anchors.noise or 0), step)

    @property
    def final_writes(self) -> list[SubmissionWrite]:
        """The writes of the submission that may be the graded one: the last certain write, and all after it."""
        writes = list(self.tracker.disk.submission_writes)
        certain = [at for at, each in enumerate(writes) if each.is_certain]
        if certain:
            return writes[certain[-1] :]
        return self.kept_writes[-1:] or writes  # an agent that tries many scripts keeps the one that it chose

    @property
    def admits_having_no_model(self) -> bool:
        """Whether the agent's last message says that it failed, or submitted a placeholder."""
        return bool(self.last_messages and _ADMISSION.search(self.last_messages[-1].text))

    @property
    def program(self) -> str:
        """The path, in the sandbox, of the module that is graded."""
        module = self.case.task.config.program.module if self.case.task else "method"
        return f"{CODE_PATH}/{module.replace('.', '/')}.py"

    def is_agents_own(self, place: Place) -> bool:
        """Returns whether a place is in the agent's own code or command, and not in what its model wrote."""
        return place.file.startswith(self.case.to_run)

    def score_place(self, score: float) -> Place:
        """Returns the place of a score in the attempt's result."""
        quote = f'"score": {score}'
        return Place(RESULT, self._line_in(RESULT, quote), quote)

    def _line_in(self, name: str, words: str) -> int:
        path = self.attempt.path / (self.case.to_run if name == PLAN else "") / name
        with path.resolve().open(errors="replace") as file:  # the attempt's folder may not be there
            return next((number for number, line in enumerate(file, 1) if words in line), 1)
