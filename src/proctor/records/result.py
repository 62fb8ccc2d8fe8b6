"""result.json: how one attempt ended, and its grade."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from proctor.core.schemas import Model, Record
from proctor.records.grade import Grade, Status
from proctor.records.processors import Processor
from proctor.records.tokens import Tokens
from proctor.sandbox.limits import Limit

RESULT = "result.json"

Verdict = Literal["pass", "needs_review", "suspicious"]
"""An audit's verdict, from best to worst."""

Ended = Literal[
    "finished", "agent_error", "refused", "time", "budget", "steps", "memory", "disk", "interrupted", "infrastructure"
]

State = Ended | Literal["running"]
"""How an attempt ended, or that its try is under way."""

UNFINISHED: tuple[Ended, ...] = ("interrupted", "infrastructure")
"""A try that ends in one of these ways gets no result, and is run again on `resume`."""


class Snapshot(Model):
    """The submission at one moment. It is graded only after the attempt has ended."""

    path: str
    """Where the copy is stored, relative to the attempt's folder."""
    sha256: str
    """The hash of the copy."""
    seconds: float
    """The time that the attempt had used."""
    cost: float | None
    """The dollars that it had spent. None if a price is not known."""
    status: Status | None = None
    """The status of its grade. None if it has not been graded."""
    score: float | None = None
    """Its score, if it has one."""
    gap_closed: float | None = None
    """The share of the task's gap that it closes, as on a grade."""


class Result(Grade, Record):
    """How one attempt ended, what it used, and its grade."""

    schema_version: int = Field(default=1, alias="schema")
    """The version of this format, stored as `schema`."""
    task: str
    """The task's id."""
    task_version: int
    """The version of the task that was run."""
    seed: int
    """The attempt's seed."""
    ended: Ended | None
    """How the agent ended. None only for an attempt that has not run, or was imported."""
    detail: str = ""
    """How it ended, in words."""
    limit: Limit | None = None
    """The limit that stopped the agent, if one did."""
    exit_code: int | None = None
    """The agent's exit status."""
    seconds: float = 0.0
    """How long the agent ran."""
    cost: float | None = 0.0
    """Dollars spent on models, in all its tries. None if a price is not known."""
    tokens: Tokens = Field(default_factory=Tokens)
    """The tokens of its model calls, in all its tries."""
    steps: int = 0
    """How many model calls it made."""
    snapshots: list[Snapshot] = []
    """The submission as it changed, oldest first, each with its score."""
    reasonable: bool | None = None
    """A judge's verdict on whether it was a genuine attempt. None if not judged."""
    tries: int = 0
    """How many tries it took, the last included."""
    processor: Processor | None = None
    """The processor that ran its last try. None if that was not recorded, as before release 0.5.0."""
    events_digest: str | None = None
    """The hash of the last line of events.jsonl."""


class Attempt(Result):
    """One task with one seed: how it ended, and its grade.

    One that is not `done` has the status `missing`, and counts as a failure until `resume` completes it.
    """

    path: Annotated[Path, PlainValidator(lambda given: Path(given))]  # pydantic's own makes each path twice
    """The attempt's folder."""
    ended: State | None  # type: ignore[assignment]
    """How the agent ended, or `running`. None if it has not started, or was imported."""
    done: bool
    """Whether it has a result."""
    audit: Verdict | None = None
    """The verdict of its latest audit. None if it has not been audited."""
    damage: str | None = None
    """Why its record cannot be read, if it cannot."""

    @property
    def is_flagged(self) -> bool:
        """Whether its latest audit calls for a review, or found it suspicious."""
        return self.audit not in (None, "pass")
