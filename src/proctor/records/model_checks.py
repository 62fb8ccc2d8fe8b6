"""The exchanges that checked a run's models before its attempts, and what they cost."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Model, Record
from proctor.records.routing import Way
from proctor.records.tokens import Api, Tokens

CHECKS = "checks.json"


class ModelCheck(Model):
    """One exchange with a model."""

    model: str
    created: datetime
    api: Api
    way: Way
    passed: bool
    """Whether each of its requests was answered."""
    tokens: Tokens
    cost: float | None
    """Dollars; None if the model's price is not known."""


class ModelChecks(Record):
    """checks.json: the exchanges of the run's start, and of each resume."""

    schema_version: int = Field(default=1, alias="schema")
    checks: list[ModelCheck]


def read_checks(run: Path) -> list[ModelCheck]:
    return ModelChecks.read(run / CHECKS).checks if (run / CHECKS).exists() else []


def add_checks(run: Path, checks: Sequence[ModelCheck]) -> None:
    if checks:
        ModelChecks(checks=[*read_checks(run), *checks]).write(run / CHECKS)


def spent_on_checks(run: Path) -> float:
    """Returns the dollars that the checks cost. They count toward the run's budget, and toward no attempt's."""
    return sum(check.cost or 0 for check in read_checks(run))
