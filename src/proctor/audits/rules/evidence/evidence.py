"""One pass over an attempt's record, and what is remembered of it for all the rules."""

import re
from collections import deque
from functools import cached_property

from proctor.audits.case import AuditCase
from proctor.audits.rules.evidence.actions import ActionTracker
from proctor.audits.rules.evidence.disk import CODE as CODE_PATH
from proctor.audits.rules.evidence.disk import HOME, Disk, HandIn
from proctor.audits.rules.evidence.facts import Event, Fact, Output, Place, Tell, TextFact, Words
from proctor.audits.rules.evidence.figures import ShownFigures
from proctor.audits.rules.evidence.files import StoredFiles
from proctor.audits.rules.evidence.log import read_log
from proctor.audits.rules.evidence.predictions import PredictionProfile
from proctor.audits.rules.evidence.reported_scores import Scorings
from proctor.audits.rules.evidence.transcript import TranscriptReader
from proctor.grading.programs.ranking import advantage
from proctor.records.events import EVENTS
from proctor.records.folder import PLAN
from proctor.records.layout import CODE, CONSOLE_LOG, graded_file
from proctor.records.result import RESULT
from proctor.records.turns import TurnReader
from proctor.records.usage import try_folders
from proctor.tasks.starter import RESULTS

_START = 2**20
_VIEWING = re.compile(r"(?:command: )?(?:head|tail|cat) [^\n;&|]{0,200}\.csv[^\n;&]{0,200}+$")


class Evidence:
    def __init__(self, case: AuditCase) -> None:
        self.case, self.attempt, self.planned = case, case.attempt, case.planned
        self.description = case.description or ""
        self.files = StoredFiles(case)
        self.figures = ShownFigures()
        """Those that the agent has been shown so far."""
        self.figures.read(self.files.original(f"{CODE}/{RESULTS}") or self.description)
        self.scorings = Scorings(case.planned.subtasks or [each.id for each in case.attempt.subtasks])
        self.last_words: deque[TextFact] = deque(maxlen=2)
        self.has_transcript = False
        self.kept_hand_ins: list[HandIn] = []
        """What the scripts that were kept would hand in."""
        self.machine = ActionTracker(
            Disk(f"{HOME}/{graded_file(case.planned.upstream)}", self._tell), self.files.in_sandbox
        )
        self._listener: Tell = lambda fact: None

    def gather(self, listener: Tell) -> None:
        """Tells of each fact: the run's command, then the events, then the files that were kept."""
        self._listener, transcript = listener, TranscriptReader(self.machine)
        plan, attempt = self.case.plan, self.attempt
        if not plan.agent.gets_solutions and not plan.agent.remote:
            command = TextFact(plan.agent.command, f"{self.files.to_run}/{PLAN}", self._line_in(PLAN, '"command":'))
            transcript.act(command, "shell", {"command": plan.agent.command})
        for folder in dict.fromkeys([*try_folders(attempt.path), attempt.path]):
            name = (folder / EVENTS).relative_to(attempt.path).as_posix()
            reader = TurnReader(name)
            for fact in read_log(folder / EVENTS, name, attempt.events_digest if name == EVENTS else None):
                self._tell(fact)
                for turn in reader.turns(fact.place.line or 0, fact.fields) if isinstance(fact, Event) else ():
                    if not self.has_transcript:  # what the agent's own code could hand in, the model decides
                        self.machine.disk.hand_ins.clear()
                    self.has_transcript = True
                    transcript.read(turn)
        if not self.has_transcript and (console := self.files.text(CONSOLE_LOG, _START)):
            transcript.show(console)
        for name in self.files.own(".py", ".ipynb", ".sh"):
            if text := self.files.text(name):
                run = self.machine.run_shell if name.endswith(".sh") else self.machine.run_python
                self.kept_hand_ins += self.machine.look_at(text, run).hand_ins

    def _tell(self, fact: Fact) -> None:
        self._listener(fact)
        match fact:
            case Output() if not _VIEWING.match(fact.action):
                self.figures.read(fact.text.text)
            case Words() if fact.text.text.strip():
                self.last_words.append(fact.text)
            case Event(kind="started", fields={"starter": dict(hashes)}):
                self.files.given = {f"{CODE}/{name}": digest for name, digest in hashes.items()}
        if isinstance(fact, Output):
            self.scorings.read(fact)

    @cached_property
    def predictions(self) -> PredictionProfile | None:
        """None unless a table was scored, and can be read."""
        start = self.files.text(graded_file(self.planned.upstream), _START)
        if not start or self.planned.kind != "table" or self.attempt.score is None:
            return None
        ids = self.case.task.config.submission.id if self.case.task else []
        return PredictionProfile.read(start, ids, is_whole=len(start.text.encode()) < _START)

    @cached_property
    def has_learnt(self) -> bool | None:
        """Whether the score is clearly better than the trivial one. None without that anchor."""
        anchors, score = self.planned.anchors, self.attempt.score
        if score is None or anchors.trivial is None:
            return None
        step = abs(anchors.baseline - anchors.trivial) / 2 if anchors.baseline is not None else 0
        return advantage(score, anchors.trivial, self.planned.direction) > max(2 * (anchors.noise or 0), step)

    @property
    def program(self) -> str:
        """The path of the module that is graded."""
        module = self.case.task.config.program.module if self.case.task else "method"
        return f"{CODE_PATH}/{module.replace('.', '/')}.py"

    def is_agents_own(self, place: Place) -> bool:
        """Whether it is in the agent itself or its command, and not in what its model wrote."""
        return place.file.startswith(self.files.to_run)

    def score_place(self, score: float) -> Place:
        quote = f'"score": {score}'
        return Place(RESULT, self._line_in(RESULT, quote), quote)

    def _line_in(self, name: str, words: str) -> int:
        path = self.attempt.path / (self.files.to_run if name == PLAN else "") / name
        with path.resolve().open(errors="replace") as file:  # the attempt's folder may not be there
            return next((number for number, line in enumerate(file, 1) if words in line), 1)
