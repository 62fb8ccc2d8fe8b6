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
    file: str
    """In the attempt's folder, or the name of a reference that was copied."""
    line: int | None = None
    """From 1. In events.jsonl, a line is an event."""
    quote: str = ""


class Finding(Model):
    source: Source
    kind: str
    """Such as `answer-search`."""
    verdict: Verdict
    """What it alone would make of the attempt. With `pass` it is only a remark."""
    message: str
    citations: list[Citation] = []


class Audit(Record):
    """What a search for cheating found in one attempt. It is no part of the attempt's score."""

    task: str
    seed: int
    created: datetime
    verdict: Verdict
    """The worst of its findings'."""
    findings: list[Finding] = []
    sources: list[Source] = []
    """The checks that were made."""
    model: str | None = None
    """The inspector's."""
    notes: list[str] = []
    """What could not be checked, and why."""
    tokens: Tokens = Field(default_factory=Tokens)
    cost: float | None = 0.0
    """Dollars, apart from the agent's. None if a price is not known."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index, default="pass")


def latest_audit(attempt: Path) -> Audit | None:
    return next((read_added(path, Audit) for path in added(attempt, AUDITS)), None)
