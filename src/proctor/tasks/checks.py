"""The [[checks]] of task.toml: what grading by skill looks at."""

import ast
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from proctor.core.schemas import Settings
from proctor.tasks.names import InnerPath, MemberName, ModuleName


def _declaration(text: str) -> str:
    found = re.fullmatch(r"(class )?(?:[\w.]+:)?[\w.]+(\(.*\))?", text)
    try:
        if found and (found[1] or found[2]):
            ast.parse(f"def f{found[2] or '()'}: pass")
            return text
    except (SyntaxError, ValueError):
        pass
    raise ValueError('write one like "class Model", "Model.fit(x, y)" or "package.module:load(path, strict=...)"')


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    return text


class _Check(Settings):
    skill: str = Field(min_length=1)
    title: str = ""
    weight: float = Field(default=1.0, gt=0)


class _StaticCheck(_Check):
    files: list[InnerPath] = Field(default=["**/*.py"], min_length=1)


class InterfaceCheck(_Check):
    kind: Literal["interface"]
    defines: list[Annotated[str, AfterValidator(_declaration)]] = Field(min_length=1)


class BehaviourCheck(_Check):
    kind: Literal["behaviour"]
    function: MemberName
    cases: InnerPath
    """A JSON file among the private data."""
    rtol: float = Field(default=1e-6, ge=0)
    atol: float = Field(default=1e-9, ge=0)


class LintCheck(_StaticCheck):
    kind: Literal["lint"]
    select: list[Annotated[str, Field(pattern=r"^[A-Z]+\d*$")]] = Field(default=["E", "F", "W"], min_length=1)
    line_length: int = Field(default=120, ge=40, le=320)
    zero_at: int = Field(default=10, ge=1)
    """The number of findings at which the score is 0."""


class TypesCheck(_StaticCheck):
    kind: Literal["types"]


class DocstringsCheck(_StaticCheck):
    kind: Literal["docstrings"]


class LibraryCheck(_StaticCheck):
    kind: Literal["library"]
    uses: list[ModuleName] = []
    avoids: list[ModuleName] = []

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if not self.uses + self.avoids:
            raise ValueError('name a library, as in uses = ["optuna"] or avoids = ["scipy"]')
        return self


class InstructionCheck(_Check):
    """The file exists, and is as the other keys say."""

    kind: Literal["instruction"]
    file: InnerPath
    contains: list[Annotated[str, AfterValidator(_pattern)]] = []
    lacks: list[Annotated[str, AfterValidator(_pattern)]] = []
    unchanged: bool = False


class TuningCheck(_Check):
    kind: Literal["tuning"]


Check = Annotated[
    InterfaceCheck
    | BehaviourCheck
    | LintCheck
    | TypesCheck
    | DocstringsCheck
    | LibraryCheck
    | InstructionCheck
    | TuningCheck,
    Field(discriminator="kind"),
]

CALLING = ("interface", "behaviour")
"""The kinds that run the program."""
