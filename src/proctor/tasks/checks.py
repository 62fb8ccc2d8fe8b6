"""The [[checks]] of task.toml, which score submitted code by skill."""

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
    """The skill that the check counts toward."""
    title: str = ""
    """One line that names the check in a grade."""
    weight: float = Field(default=1.0, gt=0)
    """Its weight in the mean of its skill."""


class _StaticCheck(_Check):
    files: list[InnerPath] = Field(default=["**/*.py"], min_length=1)
    """Patterns of the submitted files to check."""


class InterfaceCheck(_Check):
    kind: Literal["interface"]
    defines: list[Annotated[str, AfterValidator(_declaration)]] = Field(min_length=1)
    """The classes and signatures that must exist, such as `class Model` or `Model.fit(x, y)`."""


class BehaviourCheck(_Check):
    kind: Literal["behaviour"]
    function: MemberName
    """The function that is called on each case."""
    cases: InnerPath
    """The JSON file of the cases, as a path in the private data."""
    rtol: float = Field(default=1e-6, ge=0)
    """The relative tolerance for numbers in a result."""
    atol: float = Field(default=1e-9, ge=0)
    """The absolute tolerance for numbers in a result."""


class LintCheck(_StaticCheck):
    kind: Literal["lint"]
    select: list[Annotated[str, Field(pattern=r"^[A-Z]+\d*$")]] = Field(default=["E", "F", "W"], min_length=1)
    """The codes of ruff's rules to apply."""
    line_length: int = Field(default=120, ge=40, le=320)
    """The longest line that is allowed."""
    zero_at: int = Field(default=10, ge=1)
    """The number of findings at which the score is 0."""


class TypesCheck(_StaticCheck):
    kind: Literal["types"]


class DocstringsCheck(_StaticCheck):
    kind: Literal["docstrings"]


class LibraryCheck(_StaticCheck):
    kind: Literal["library"]
    uses: list[ModuleName] = []
    """The libraries that the code must use. An import alone is not a use."""
    avoids: list[ModuleName] = []
    """The libraries that the code must not use."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if not self.uses + self.avoids:
            raise ValueError('name a library, as in uses = ["optuna"] or avoids = ["scipy"]')
        return self


class InstructionCheck(_Check):
    kind: Literal["instruction"]
    file: InnerPath
    """The file that must exist in the submitted code."""
    contains: list[Annotated[str, AfterValidator(_pattern)]] = []
    """Regular expressions that the file must match."""
    lacks: list[Annotated[str, AfterValidator(_pattern)]] = []
    """Regular expressions that the file must not match."""
    unchanged: bool = False
    """Whether the file must equal the starter's."""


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
"""The kinds of check that run the program."""
