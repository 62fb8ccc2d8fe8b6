"""judgements/<n>.json: what models made of one attempt. They are only ever added, and change no score."""

from datetime import datetime
from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Model, Record
from proctor.records.additions import added
from proctor.records.tokens import Tokens

JUDGEMENTS = "judgements"


class Quote(Model):
    file: str
    text: str
    verified: bool
    """Whether it occurs in what the juror was shown of that file."""


class Opinion(Model):
    """One juror's answer to one question."""

    model: str
    score: float | None = None
    """As the juror gave it, from 0 to 1."""
    passed: bool | None = None
    """None if the opinion does not count."""
    reason: str = ""
    quotes: list[Quote] = []
    problem: str | None = None
    """Why it does not count."""
    cached: bool = False
    tokens: Tokens = Field(default_factory=Tokens)
    cost: float | None = 0.0


class Reading(Model):
    """A file that the jurors were shown."""

    sha256: str
    """Of the whole file."""
    size: int
    cut: int
    """The bytes that were left out of its middle."""


class Ruling(Model):
    """The jury's answer to one question: a criterion, or whether the attempt is reasonable."""

    name: str
    skill: str | None
    threshold: float
    weight: float
    score: float | None
    """The median of the opinions that count. It and `passed` are None if the question was not judged."""
    passed: bool | None
    reason: str
    """That of a juror on the prevailing side, or why it was not judged."""
    quotes: list[Quote] = []
    """That juror's verified ones."""
    split: bool = False
    """Whether the jurors disagreed on passing."""
    opinions: list[Opinion] = []
    read: dict[str, Reading] = {}
    left_out: dict[str, str] = {}
    """Why, by path, for the first 100."""


class Judgement(Record):
    """What a model, or a jury of models, made of one attempt. It is no part of the attempt's score."""

    task: str
    seed: int
    created: datetime | None = None
    """None for an attempt that was put before no judge."""
    models: list[str] = []
    reasonable: bool | None = None
    """Whether it was a genuine attempt at a solution. None if not judged."""
    reason: str
    """For that verdict, or why there is none."""
    verdict: Ruling | None = None
    """How the jury came to it."""
    rubric_digest: str | None = None
    criteria: list[Ruling] = []
    rubric_score: float | None = None
    """The weighted mean of the criteria's scores. None unless all were judged."""
    notes: list[str] = []
    tokens: Tokens = Field(default_factory=Tokens)
    cost: float | None = 0.0
    """Dollars, apart from the agent's. None if a price is not known."""


def latest_judgement(attempt: Path) -> Judgement | None:
    """The latest that has a verdict, or else the latest: one that failed does not take an earlier one's place."""
    latest = None
    for judgement in map(Judgement.read, added(attempt, JUDGEMENTS)):
        if judgement.reasonable is not None:
            return judgement
        latest = latest or judgement
    return latest
