"""The [[changes]] of a variant's task.toml: what it does to its parent's data, and how the agent is told."""

import hashlib
import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from proctor.core.schemas import Settings
from proctor.tasks.names import InnerPath

Share = Annotated[float, Field(gt=0, lt=1)]
Pattern = Literal["random", "blocks", "sensor", "value"]

NUMBERED = re.compile(r"(.*\D)(\d+)")
"""A column that is one step of a channel, such as `ax_17`."""


class _Change(Settings):
    is_lossless: ClassVar[bool] = False
    """Whether the change keeps all the information in the parent's data."""


class _CellChange(_Change):
    share: Share
    """The share of the values to change."""
    files: list[InnerPath] = []
    """The tables to change; by default the training and test tables."""
    columns: list[str] = []
    """The columns to change; by default every feature."""

    @property
    def where(self) -> str:
        return " and ".join(f"`{name}`" for name in self.files) or "the tables"


class Missing(_CellChange):
    kind: Literal["missing"]
    pattern: Pattern = "random"
    """Which values go: any at random, blocks in a row, all after a sensor fails, or the higher ones more often."""
    length: int | None = Field(default=None, ge=2)
    """The number of steps in a block; by default a twentieth of its series."""
    by: str | None = None
    """The column that tells one series of rows from another."""

    @property
    def note(self) -> str:
        how = {
            "random": "at random",
            "blocks": "in runs",
            "sensor": "as if some sensors had failed for good",
            "value": "the higher ones more often",
        }
        return f"About {self.share:.0%} of the values in {self.where} were removed, {how[self.pattern]}."


class Dirty(_CellChange):
    kind: Literal["dirty"]

    @property
    def note(self) -> str:
        return (
            f"Faults were injected into about {self.share:.0%} of the values in {self.where}: placeholders, wrong "
            "units, decimal commas, changes of case and typing errors. As large a share of the training rows is "
            "repeated. The ids and the answers are sound."
        )


class LabelNoise(_Change):
    kind: Literal["label_noise"]
    share: Share
    """The share of the training rows that get another row's label."""

    @property
    def note(self) -> str:
        return f"About {self.share:.0%} of the training rows were given another row's label. The answers are sound."


class FewLabels(_Change):
    kind: Literal["few_labels"]
    share: Share | None = None
    """The share of the training rows that keep their labels. Give this or `count`."""
    count: int | None = Field(default=None, ge=1)
    """The number of training rows that keep their labels."""

    @model_validator(mode="after")
    def _says_how_many(self) -> Self:
        if (self.share is None) == (self.count is None):
            raise ValueError("give either share or count")
        return self

    @property
    def note(self) -> str:
        kept = f"{self.count:,}" if self.count else f"{100 * (self.share or 0):g}%"
        return f"Only {kept} of the training rows keep their labels. The others are in `unlabelled.csv`."


class Sources(_Change):
    is_lossless: ClassVar[bool] = True
    kind: Literal["sources"]
    count: int = Field(default=3, ge=1, le=12)
    """The number of further files to spread the data over."""

    @property
    def note(self) -> str:
        return (
            "Part of the data has moved to the files `source_*`, in several formats and in no order. "
            "Their id columns say where each row belongs."
        )


class Obfuscate(_Change):
    is_lossless: ClassVar[bool] = True
    kind: Literal["obfuscate"]

    @property
    def note(self) -> str:
        return "The names of the columns and files carry no meaning. Numbered columns are steps, in order."


Change = Annotated[Missing | Dirty | LabelNoise | FewLabels | Sources | Obfuscate, Field(discriminator="kind")]


def disguised(name: str, salt: str) -> str:
    """Returns a meaningless name for a column, which is the same in every file. Numbered steps keep their numbers."""
    numbered = NUMBERED.fullmatch(name)
    stem = "x" + hashlib.sha256(f"{salt}/{numbered[1] if numbered else name}".encode()).hexdigest()[:7] + "c"
    return f"{stem}_{numbered[2]}" if numbered else stem
