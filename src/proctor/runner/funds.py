"""The run's budget: what it is now, and what has been spent of it."""

import math
from collections.abc import Iterable
from pathlib import Path

from proctor.core.config import check_dollars
from proctor.core.errors import ProctorError
from proctor.gateway.budget import Budget
from proctor.records.folder import Run, read_attempts
from proctor.records.funds import FUNDS, Funds, run_budget_of
from proctor.records.model_checks import spent_on_checks
from proctor.records.plan import Plan
from proctor.records.result import Attempt
from proctor.records.usage import unsettled_by


def set_run_budget(run: Path, plan: Plan, dollars: float) -> None:
    """Replaces the run's budget. What has been spent counts against the new one."""
    check_dollars("run_budget", dollars)
    if not (plan.run_budget or plan.budget):
        raise ProctorError(f"{run} began without a dollar budget, so it has none to raise. Leave out --run-budget.")
    if plan.share_of(dollars) != run_budget_of(run, plan):
        Funds(run_budget=dollars).write(run / FUNDS)


def open_funds(run: Path, plan: Plan) -> Budget:
    """Returns the run's budget, with what the checks of its models and all tries so far have cost."""
    limit = run_budget_of(run, plan)
    return Budget(limit, _spent(run, read_attempts(run, plan))) if limit else Budget(math.inf)


def is_spent(run: Run) -> bool:
    """Whether the run's budget is used up, so that `resume` needs a higher one."""
    limit = run_budget_of(run.path, run.plan)
    return limit is not None and not Budget(limit, _spent(run.path, run.attempts)).left


def _spent(run: Path, attempts: Iterable[Attempt]) -> float:
    return spent_on_checks(run) + sum((attempt.cost or 0) + unsettled_by(attempt.path) for attempt in attempts)
