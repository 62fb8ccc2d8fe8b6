"""The run's budget, as `resume` may have raised it."""

from pathlib import Path

from pydantic import Field

from proctor.core.schemas import Record
from proctor.records.plan import Plan

FUNDS = "funds.json"


class Funds(Record):
    """funds.json: the budget that `resume` was last given. It replaces the plan's, since a plan never changes."""

    schema_version: int = Field(default=1, alias="schema")
    run_budget: float


def run_budget_of(run: Path, plan: Plan) -> float | None:
    """Dollars for all attempts of this folder together, or None without a limit."""
    return plan.share_of(Funds.read(run / FUNDS).run_budget) if (run / FUNDS).exists() else plan.run_budget
