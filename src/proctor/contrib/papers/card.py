"""A task card: what a paper offers to someone who would make a task of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, field_validator

from proctor.contrib.papers.dates import plain_date
from proctor.core.errors import ProctorError
from proctor.core.schemas import Model, Record, list_mistakes, read_text, schema_number
from proctor.metrics.metric import Direction

Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]


class CardPart(Model):
    # People correct cards by hand, and a mistyped key must not pass in silence.
    model_config = ConfigDict(extra="forbid")


class Method(CardPart):
    name: str | None = None
    summary: str = ""
    idea: str = ""
    """The core idea without names or details, which becomes the hint."""
    terms: list[str] = []
    """Words that would give the method away."""


class DataSet(CardPart):
    name: str
    public: bool | None = None
    links: list[str] = []


class CardMetric(CardPart):
    name: str
    direction: Direction | None = None


class CardScore(CardPart):
    """One column of a result table: a candidate sub-task."""

    table: str = ""
    data_set: str
    setting: str = ""
    metric: str
    primary: bool = False
    baselines: dict[str, float] = {}
    method: float | None = None
    """The score of the paper's own method."""


class Compute(CardPart):
    """The compute that the paper says it used, which may be more than it needs."""

    gpus: Count | None = None
    gpu: str | None = None
    gpu_memory_gb: Amount | None = None
    """The memory of each GPU."""
    hours: Amount | None = None
    gpu_hours: Amount | None = None
    """The total, only if the paper states it."""
    quotes: list[str] = []


class Card(Record):
    """The facts of one paper. A fact that is not known is null."""

    schema_version: int = Field(default=1, alias="schema")
    model_config = ConfigDict(extra="forbid")
    is_edited = True

    paper: str = ""
    """The name of the file that was read."""
    sha256: str = ""
    model: str = ""
    title: str
    authors: list[str] = []
    date: Annotated[str, AfterValidator(plain_date)] | None = None
    """The earliest known date of publication."""
    arxiv: str | None = None
    doi: str | None = None
    links: list[str] = []
    """The paper's own pages."""
    topic: str = ""
    """A title for the problem."""
    problem: str = ""
    has_experiments: bool | None = None
    method: Method | None = None
    baselines: list[str] = []
    data_sets: list[DataSet] = []
    metrics: list[CardMetric] = []
    results: list[CardScore] = []
    compute: Compute = Field(default_factory=Compute)
    code_links: list[str] = []
    code_is_public: bool | None = None
    """Whether the code's repository is public; known only after a look-up."""
    citations: Count | None = None
    stars: Count | None = None
    origins: dict[str, str] = {}
    """For each key whose value is not from the paper, where it is from."""
    notes: list[str] = []

    @field_validator("schema_version")
    @classmethod
    def _known(cls, schema: int) -> int:
        if schema > schema_number(Card):
            raise ValueError(f"it is {schema}, and this Proctor reads up to {schema_number(Card)}; upgrade Proctor")
        return schema

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a card, however an editor has saved it."""
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            raise ProctorError(f"{path} is no task card, or has mistakes. Fix them:\n{list_mistakes(error)}") from None

    def with_facts(self, origin: str, **facts: object) -> Self:
        """Returns a copy with those of `facts` that are not None, and notes their origin."""
        known = {key: value for key, value in facts.items() if value is not None and value != getattr(self, key)}
        return self.model_copy(update={**known, "origins": self.origins | dict.fromkeys(known, origin)})


def find_files(given: Sequence[Path], suffixes: Sequence[str], what: str) -> list[Path]:
    """Returns the named files, and those with one of the suffixes under the named folders, except hidden ones."""
    found: dict[Path, Path] = {}
    for path in given:
        if not path.exists():
            raise ProctorError(f"There is no {path}. Name {what}s, or folders of them.")
        files = [path]
        if path.is_dir():
            shown = (each for each in path.rglob("*") if "/." not in f"/{each.relative_to(path).as_posix()}")
            files = sorted(each for each in shown if each.suffix.lower() in suffixes and not each.is_dir())
        if not files:
            raise ProctorError(f"{path} holds no {what}: no file in it ends in {' or '.join(suffixes)}.")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())
