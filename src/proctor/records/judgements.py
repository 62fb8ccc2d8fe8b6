"""judgements/<n>.json: how models judged one attempt. They are only ever added, and change no score."""

from datetime import datetime
from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Model, Record
from proctor.records.additions import added
from proctor.records.tokens import Tokens

JUDGEMENTS = "judgements"


class Quote(Model):
    """A passage that a judge model gave as evidence."""

    file: str
    """The file that it is said to come from."""
    text: str
    """The quoted text."""
    verified: bool
    """Whether it occurs in what the model was shown of that file."""


class Opinion(Model):
    """One judge model's answer to one question."""

    model: str
    """The model that answered."""
    score: float | None = None
    """The score that it gave, from 0 to 1."""
    passed: bool | None = None
    """Whether the score reaches the threshold. None if the opinion does not count."""
    reason: str = ""
    """The model's reason."""
    quotes: list[Quote] = []
    """The model's evidence."""
    problem: str | None = None
    """Why the opinion does not count, if it does not."""
    cached: bool = False
    """Whether the answer came from the cache."""
    tokens: Tokens = Field(default_factory=Tokens)
    """The tokens that it used."""
    cost: float | None = 0.0
    """Its cost in dollars. None if the price is not known."""


class Reading(Model):
    """A file that the judge models were shown."""

    sha256: str
    """The hash of the whole file."""
    size: int
    """The size of the whole file, in bytes."""
    cut: int
    """How many bytes were left out of its middle."""


class Ruling(Model):
    """The combined answer to one question: a criterion, or whether the attempt is reasonable."""

    name: str
    """The criterion's name."""
    skill: str | None
    """The skill that the criterion measures, if it names one."""
    threshold: float
    """The score that is needed to pass."""
    weight: float
    """The criterion's weight in the rubric's score."""
    score: float | None
    """The median of the opinions that count. None if the question was not judged."""
    passed: bool | None
    """Whether the attempt meets the criterion. None if the question was not judged."""
    reason: str
    """The reason of a model on the prevailing side, or why the question was not judged."""
    quotes: list[Quote] = []
    """That model's verified quotes."""
    split: bool = False
    """Whether the models disagreed on passing."""
    opinions: list[Opinion] = []
    """Each model's answer."""
    read: dict[str, Reading] = {}
    """The files that the models were shown, by path."""
    left_out: dict[str, str] = {}
    """Why each of the first 100 files that were not shown was left out, by path."""


class Judgement(Record):
    """How one or more models judged an attempt. It is no part of the attempt's score."""

    schema_version: int = Field(default=1, alias="schema")
    """The version of this format, stored as `schema`."""
    task: str
    """The task's id."""
    seed: int
    """The attempt's seed."""
    created: datetime | None = None
    """When it was made. None if no model was asked."""
    models: list[str] = []
    """The judge models."""
    reasonable: bool | None = None
    """Whether it was a genuine attempt at a solution. None if not judged."""
    reason: str
    """The reason for that verdict, or why there is none."""
    verdict: Ruling | None = None
    """The ruling that `reasonable` comes from."""
    rubric_digest: str | None = None
    """The hash of the rubric, if one was used."""
    criteria: list[Ruling] = []
    """A ruling for each criterion of the rubric."""
    rubric_score: float | None = None
    """The weighted mean of the criteria's scores. None unless all were judged."""
    notes: list[str] = []
    """What the judge had to do without."""
    tokens: Tokens = Field(default_factory=Tokens)
    """The tokens that the judge models used."""
    cost: float | None = 0.0
    """Their cost in dollars, which is not part of the agent's. None if a price is not known."""


def latest_judgement(attempt: Path) -> Judgement | None:
    """Returns the newest judgement that has a verdict, or else the newest: a failed one replaces none."""
    latest = None
    for judgement in map(Judgement.read, added(attempt, JUDGEMENTS)):
        if judgement.reasonable is not None:
            return judgement
        latest = latest or judgement
    return latest
