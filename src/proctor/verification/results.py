"""The results of verifying and regrading a run. Their texts may quote the run, and so are untrusted."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from proctor.core.schemas import Model
from proctor.records.grade import Status

Agreement = Literal["same", "within_noise", "different"]


class Fault(Model):
    """A file or an attempt that is missing, has changed, or has a score that grading again does not confirm."""

    path: str
    """The file or attempt, relative to the run's folder."""
    problem: str
    """What is wrong, as the rest of a sentence that begins with the path."""

    def __str__(self) -> str:
        return f"{self.path} {self.problem}."


class Departure(Model):
    """One way in which a run's conditions were not the standard ones. It is not a fault."""

    kind: str
    """What it concerns, such as `network` or `hints`."""
    message: str
    """The departure, in words."""


class Integrity(Model):
    """Whether a run's files are all there, and as they were written."""

    intact: bool
    """Whether every file is there and unchanged."""
    complete: bool
    """Whether every planned attempt has a result. A run that is not complete is not intact."""
    digest: str | None
    """The hash that identifies the run's plan and results. None unless the run is intact."""
    faults: list[Fault] = []
    """The first 100 faults."""
    departures: list[Departure] = []
    """How the run's conditions differed from the standard ones."""
    notes: list[str] = []
    """Other things that a reader should know."""


class VerifiedAttempt(Model):
    """What verifying found for one attempt."""

    task: str
    """The task's id."""
    seed: int
    """The attempt's seed."""
    intact: bool
    """Whether its files are all there and unchanged."""
    score: float | None = None
    """The stored score."""
    regraded: Agreement | None = None
    """How a new grading compares with the stored one. None if it was not graded again."""
    regraded_score: float | None = None
    """The score of the new grading."""
    detail: str = ""
    """Why it was not regraded, or what differs."""


class Parting(Model):
    """The first request of a replay that differs from the recorded one."""

    call: int
    """The number of the recorded model call."""
    place: str
    """Where in the request they differ, such as `messages[3].content`."""
    recorded: str
    """The recorded text around the first difference."""
    replayed: str
    """The replay's text at the same place."""


class Replay(Model):
    """The outcome of running one attempt's agent again on the recorded replies."""

    task: str
    """The task's id."""
    seed: int
    """The attempt's seed."""
    reproduced: bool | None
    """Whether it gave the same submission or score. None if it could not be replayed under the same conditions."""
    detail: str
    """The outcome, in words."""
    match: Literal["bytes", "score"] | None = None
    """How closely it was reproduced."""
    score: float | None = None
    """The replay's score."""
    parting: Parting | None = None
    """The first request that differed, if one did."""


class Verification(Integrity):
    """Whether a run is intact, and gets the same scores when it is graded again."""

    schema_version: int = Field(default=1, alias="schema")
    """The version of this format, stored as `schema`."""
    run: Path
    """The folder or archive that was checked."""
    verdict: Literal["verified", "intact", "failed"]
    """The outcome. `intact` means that no fault was found, but not every attempt could be graded again."""
    attempts: list[VerifiedAttempt] = []
    """The findings for each planned attempt."""
    replays: list[Replay] = []
    """The outcome of each replay, if they were asked for."""


class RegradedAttempt(Model):
    """An attempt's result beside its grade under the task as it is now."""

    task: str
    """The task's id."""
    seed: int
    """The attempt's seed."""
    old_version: int
    """The version of the task that the attempt was run on."""
    old_status: Status | None
    """The status in its result. None if the attempt is not done."""
    old_score: float | None = None
    """The score in its result."""
    version: int | None = None
    """The version of the task now. None if the attempt could not be regraded."""
    status: Status | None = None
    """The status of the new grade. None if the attempt could not be regraded."""
    score: float | None = None
    """The new score."""
    added: bool = False
    """Whether this call stored a grade."""
    detail: str = ""
    """Why it was not regraded, or has no score."""
