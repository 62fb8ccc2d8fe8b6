"""result.json: the verdict on one attempt."""

from pathlib import Path
from typing import Literal

from proctor.base.records import Record
from proctor.grading.verdicts import Grade
from proctor.sandbox.limits import Limit

Ended = Literal["finished", "agent_error", "time", "budget", "steps", "memory", "disk", "interrupted", "infrastructure"]


class Result(Grade, Record):
    task: str
    task_version: int
    seed: int
    ended: Ended | None
    """None only for an attempt that has not run."""
    detail: str = ""
    """How it ended, in words."""
    limit: Limit | None = None
    exit_code: int | None = None
    seconds: float = 0.0
    cost: float = 0.0
    """Dollars spent on models."""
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

    path: Path
    done: bool
