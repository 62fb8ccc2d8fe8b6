"""result.json: the verdict on one attempt."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from proctor.core.schemas import Model, Record
from proctor.records.grade import Grade, Status
from proctor.records.tokens import Tokens
from proctor.sandbox.limits import Limit

RESULT = "result.json"

Verdict = Literal["pass", "needs_review", "suspicious"]
"""Of an audit, from best to worst."""

Ended = Literal["finished", "agent_error", "time", "budget", "steps", "memory", "disk", "interrupted", "infrastructure"]

State = Ended | Literal["running"]
"""How an attempt ended, or that its try is under way."""

UNFINISHED: tuple[Ended, ...] = ("interrupted", "infrastructure")
"""A try that ends so gets no result, and is taken up again."""


class Snapshot(Model):
    """The submission at one moment. It is graded only after the attempt has ended."""

    path: str
    """In the attempt's folder."""
    sha256: str
    seconds: float
    cost: float | None
    status: Status | None = None
    score: float | None = None


class Result(Grade, Record):
    task: str
    task_version: int
    seed: int
    ended: Ended | None
    """None only for an attempt that has not run, or was imported."""
    detail: str = ""
    """How it ended, in words."""
    limit: Limit | None = None
    exit_code: int | None = None
    seconds: float = 0.0
    cost: float | None = 0.0
    """Dollars spent on models, in all its tries. None if a price is not known."""
    tokens: Tokens = Field(default_factory=Tokens)
    steps: int = 0
    """Model calls."""
    snapshots: list[Snapshot] = []
    reasonable: bool | None = None
    """A judge's verdict on whether it was a genuine attempt. None if not judged."""
    tries: int = 0
    """How many it took, this one included."""
    events_digest: str | None = None
    """The hash of the last line of events.jsonl."""


class Attempt(Result):
    """One task with one seed: how it ended, and its grade.

    One that is not `done` has the status `missing`, and counts as a failure until `resume` completes it.
    """

    path: Annotated[Path, PlainValidator(lambda given: Path(given))]  # pydantic's own makes each path twice
    ended: State | None  # type: ignore[assignment]
    """None if it has not started, or was imported."""
    done: bool
    audit: Verdict | None = None
    """The verdict of its latest audit."""
    damage: str | None = None
    """Why its record cannot be read, if it cannot."""

    @property
    def is_flagged(self) -> bool:
        return self.audit not in (None, "pass")
