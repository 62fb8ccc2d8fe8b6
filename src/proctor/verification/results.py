"""What checking a run gives back. Its texts may quote the run, and so are no safer than a stranger's."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from proctor.core.schemas import SCHEMA, Model
from proctor.records.grade import Status
from proctor.replay.verdicts import Replay

Agreement = Literal["same", "within_noise", "different"]


class Fault(Model):
    path: str
    """The file or attempt, in the run's folder."""
    problem: str
    """Completes a sentence that begins with the path."""

    def __str__(self) -> str:
        return f"{self.path} {self.problem}."


class Departure(Model):
    """One way in which a run's conditions were not the standard ones. It is no fault."""

    kind: str
    message: str


class Integrity(Model):
    """Whether a run's files are all there, and as they were written."""

    intact: bool
    complete: bool
    """Whether every planned attempt has a result. A run that is not complete is not intact."""
    digest: str | None
    """None unless it is intact."""
    faults: list[Fault] = []
    """The first 100."""
    departures: list[Departure] = []
    notes: list[str] = []


class VerifiedAttempt(Model):
    task: str
    seed: int
    intact: bool
    score: float | None = None
    """As it is stored."""
    regraded: Agreement | None = None
    """How grading it again came out. None if that was not done."""
    regraded_score: float | None = None
    detail: str = ""
    """Why it was not regraded, or what differs."""


class Verification(Integrity):
    """Whether a run is intact, and gets the same scores when it is graded again."""

    schema_version: int = Field(default=SCHEMA, alias="schema")
    run: Path
    verdict: Literal["verified", "intact", "failed"]
    """`intact` is "intact, not regraded": no fault was found, but not every attempt could be graded again."""
    attempts: list[VerifiedAttempt] = []
    replays: list[Replay] = []


class RegradedAttempt(Model):
    """An attempt's result beside its grade under the task as it is now."""

    task: str
    seed: int
    old_version: int
    old_status: Status | None
    """None for an attempt that is not done."""
    old_score: float | None = None
    version: int | None = None
    status: Status | None = None
    """It and `version` are None if the attempt could not be regraded."""
    score: float | None = None
    added: bool = False
    """Whether this call stored a grade."""
    detail: str = ""
