"""audits/<n>.json: what a search for cheating found in one attempt. They are only ever added, and change no score."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from proctor.core.schemas import Model, Record
from proctor.records.additions import added, read_added
from proctor.records.result import Verdict
from proctor.records.tokens import Tokens

AUDITS = "audits"

Source = Literal["rules", "inspector", "plagiarism"]


class Citation(Model):
    """The place in an attempt's record that supports a finding."""

    file: str
    """A path relative to the attempt's folder, or the name of a reference that was copied."""
    line: int | None = None
    """The line number, from 1. In events.jsonl, a line is an event."""
    quote: str = ""
    """The text at that place."""


class Finding(Model):
    """One thing that an audit noticed."""

    source: Source
    """The check that made it."""
    kind: str
    """What was found, such as `answer-search`."""
    verdict: Verdict
    """The verdict that this finding alone would give. With `pass` it is only a remark."""
    message: str
    """What was found, in words."""
    citations: list[Citation] = []
    """The evidence."""


class Audit(Record):
    """What a search for cheating found in one attempt. It is no part of the attempt's score."""

    schema_version: int = Field(default=1, alias="schema")
    """The version of this format, stored as `schema`."""
    task: str
    """The task's id."""
    seed: int
    """The attempt's seed."""
    created: datetime
    """When the audit was made."""
    verdict: Verdict
    """The worst verdict of its findings."""
    findings: list[Finding] = []
    """What was found, worst first."""
    sources: list[Source] = []
    """The checks that were made."""
    model: str | None = None
    """The inspector's model, if there was one."""
    notes: list[str] = []
    """What could not be checked, and why."""
    tokens: Tokens = Field(default_factory=Tokens)
    """The tokens that the inspector used."""
    cost: float | None = 0.0
    """The inspector's cost in dollars, which is not part of the agent's. None if a price is not known."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index, default="pass")


def latest_audit(attempt: Path) -> Audit | None:
    """Returns the attempt's newest audit, if it has one. Raises ProctorError if that is damaged."""
    return next((read_added(path, Audit) for path in added(attempt, AUDITS)), None)
