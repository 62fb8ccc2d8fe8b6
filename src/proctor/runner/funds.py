"""The run's budget: what it is now, and what its attempts have spent of it."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.core.config import check_dollars
from proctor.core.errors import ProctorError
from proctor.gateway.budget import Budget, funds_spent
from proctor.gateway.run_models import RunModels
from proctor.records.folder import Run, read_attempt, read_attempts
from proctor.records.funds import FUNDS, Funds, run_budget_of
from proctor.records.plan import Plan, PlannedTask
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
    """The run's budget, and what all tries so far have cost."""
    limit = run_budget_of(run, plan)
    return Budget(limit, _spent(read_attempts(run, plan))) if limit else Budget(math.inf)


def is_spent(run: Run) -> bool:
    """Whether the run can go on only with a higher budget."""
    limit = run_budget_of(run.path, run.plan)
    return limit is not None and not Budget(limit, _spent(run.attempts)).left


def _spent(attempts: Iterable[Attempt]) -> float:
    return sum((attempt.cost or 0) + unsettled_by(attempt.path) for attempt in attempts)


def unfunded(run: Path, task: PlannedTask, seed: int, limit: float) -> Attempt:
    """An attempt that is not started, because the run's budget is spent."""
    return read_attempt(run, task, seed).model_copy(update={"ended": "infrastructure", "detail": funds_spent(limit)})


class FundsGate:
    """Lets only as many attempts run at once as the funds can hold a call for, and one in any case.

    More would wait for each other's calls, on their own time.
    """

    def __init__(self, funds: Budget, models: RunModels | None, stop: threading.Event) -> None:
        self._funds, self._stop = funds, stop
        self._dearest = models.dearest_call if models else 0
        self._running = 0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            while self._running * self._dearest >= self._funds.left > 0 and not self._stop.is_set():
                self._changed.wait()
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
