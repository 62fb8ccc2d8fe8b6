"""rubric.toml: the criteria by which a model judges an agent's work."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.files import hash_value
from proctor.core.home import CATALOG
from proctor.core.schemas import Settings

RUBRIC = "rubric.toml"
DEFAULT_RUBRIC = CATALOG / "rubrics" / "default.toml"
KINDS = ("code", "logs", "report")
"""The kinds of file that a criterion can read without a glob."""


def _kind_or_glob(name: str) -> str:
    folder, slash, rest = name.partition("/")
    if name in KINDS or (folder in ("code", "logs", "submission") and slash and ".." not in rest.split("/")):
        return name
    raise ValueError(
        f"{name!r} is not code, logs or report, nor a glob inside code/, logs/ or submission/."
        f"{did_you_mean(name, [*KINDS, 'submission/*'])}"
    )


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Criterion(Settings):
    name: _Text
    description: _Text
    skill: _Text | None = None
    threshold: float = Field(default=0.6, gt=0, le=1, strict=True)
    """The lowest score that passes."""
    weight: float = Field(default=1.0, gt=0, le=1e6, strict=True)
    reads: list[Annotated[str, AfterValidator(_kind_or_glob)]] = Field(default=list(KINDS), min_length=1)

    @field_validator("reads", mode="before")
    @classmethod
    def _as_list(cls, reads: object) -> object:
        return [reads] if isinstance(reads, str) else reads


class Rubric(Settings):
    schema_version: Literal[1] = Field(alias="schema")
    criteria: list[Criterion] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [criterion.name for criterion in self.criteria]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"criteria: two are named {repeated!r}; rename one")
        return self

    @property
    def digest(self) -> str:
        """The hash of the criteria, which comments and layout do not change."""
        return hash_value(self.model_dump())


def read_rubric(path: str | os.PathLike[str]) -> Rubric:
    if not os.path.exists(path) or os.path.isdir(path):
        raise ProctorError(f"There is no rubric at {path}. Give a TOML file, or `default` for the built-in one.")
    return Rubric.read(Path(path))
