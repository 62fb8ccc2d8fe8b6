"""Dollar and step limits that hold when calls overlap.

A call in flight holds the most that it can cost. A new call starts only while the spend and all holds
are below the budget, and otherwise waits for them to settle. So the last call to start is the only one
that can overrun it.
"""

import asyncio
import math
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Literal

from proctor.core.errors import ProctorError

Halt = Callable[[Literal["budget", "steps", "refused", "disk", "infrastructure"], str], None]
"""Tells the runner to end the attempt, with a cause and a message."""


class LimitReachedError(Exception):
    def __init__(self, ended: Literal["budget", "steps", "refused", "infrastructure"], detail: str) -> None:
        super().__init__(detail)
        self.ended = ended


@dataclass
class Budget:
    """A limit on dollars or steps. An agent's budgets are changed only on the gateway's event loop."""

    limit: float = math.inf
    spent: float = 0
    holds: list[float] = field(default_factory=list)
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def left(self) -> float:
        # Rounded, since ten calls at a tenth each must use up a dollar.
        return max(0, round(self.limit - self.spent, 12))

    async def hold(self, amount: float) -> bool:
        """Waits until one more call fits, and reserves `amount` for it. Returns False if the budget is spent."""
        while self.left and self.holds and sum(self.holds) >= self.left:
            await self.settled.wait()
        if not self.left:
            return False
        self.holds.append(amount)
        return True

    def charge(self, amount: float) -> None:
        self.spent += amount

    def release(self, held: float) -> None:
        self.holds.remove(held)
        self.settled.set()
        self.settled = asyncio.Event()


@dataclass
class Meter:
    """One attempt's spend, its earlier tries included."""

    dollars: Budget
    """The agent's own budget."""
    run_dollars: Budget
    steps: Budget
    cost: float = 0.0
    """Everything that was paid, including what was not charged to the agent's budget."""
    _waited: float = 0.0
    _since: float = 0.0
    _calls: Counter[str] = field(default_factory=Counter)

    @property
    def waited(self) -> float:
        """Seconds in which the try had no call under way because other attempts held the run's budget."""
        is_waiting = self._calls["waiting"] and not self._calls["under way"]
        return self._waited + (time.monotonic() - self._since if is_waiting else 0)

    @asynccontextmanager
    async def holding(self, max_cost: float, *, is_step: bool = True) -> AsyncIterator[None]:
        """Reserves a call's cost and step, waiting until they fit. Raises LimitReachedError if they never will."""
        with ExitStack() as held:

            async def hold(budget: Budget, amount: float) -> None:
                self.check(is_step=is_step)
                if not await budget.hold(amount):
                    self.check(is_step=is_step)
                held.callback(budget.release, amount)

            await hold(self.dollars, max_cost)
            if is_step:
                await hold(self.steps, 1)
            # The run's goes last, so that a call which waits for its own attempt holds up no other.
            with self._counted("waiting"):
                await hold(self.run_dollars, max_cost)
            with self._counted("under way"):
                yield

    def charge(self, cost: float | None, steps: int) -> None:
        self.steps.charge(steps)
        self.dollars.charge(cost or 0)
        self.excuse(cost)

    def excuse(self, cost: float | None) -> None:
        """Charges the run's budget alone, for a cost that the agent did not cause."""
        self.cost += cost or 0
        self.run_dollars.charge(cost or 0)

    def check(self, *, is_step: bool = True) -> None:
        """Raises LimitReachedError if no call can be made any more. The agent's own limits come first."""
        if not self.dollars.left:
            raise LimitReachedError("budget", f"The agent reached its budget of ${self.dollars.limit:g}.")
        if is_step and not self.steps.left:
            raise LimitReachedError("steps", f"The agent reached its limit of {self.steps.limit:g} model calls.")
        if not self.run_dollars.left:
            raise LimitReachedError("infrastructure", funds_spent(self.run_dollars.limit))

    @contextmanager
    def _counted(self, state: str) -> Iterator[None]:
        def count(change: int) -> None:
            self._waited, self._since = self.waited, time.monotonic()
            self._calls[state] += change

        count(1)
        try:
            yield
        finally:
            count(-1)


class BudgetExhaustedError(ProctorError):
    """What is left of a `HostBudget` does not cover a call."""


class HostBudget:
    """Dollars for the host's own calls, from any thread. An agent's last call may overrun its budget; these may not."""

    def __init__(self, limit: float | None) -> None:
        if limit is not None and not 0 < limit < math.inf:
            raise ProctorError(f"A budget must be a number of dollars above 0, not {limit}.")
        self._dollars = Budget(limit or math.inf)
        self._changed = threading.Condition()

    @property
    def spent(self) -> float:
        return self._dollars.spent

    def charge(self, cost: float) -> None:
        with self._changed:
            self._dollars.charge(cost)

    @contextmanager
    def holding(self, max_cost: float) -> Iterator[None]:
        """Reserves a call's maximum cost, waiting for other calls if need be. Raises BudgetExhaustedError."""
        dollars = self._dollars
        with self._changed:
            while max_cost <= dollars.left < sum(dollars.holds) + max_cost:
                self._changed.wait()
            if max_cost > dollars.left:
                raise BudgetExhaustedError(
                    f"The budget of ${dollars.limit:g} has run out: a call can cost up to ${max_cost:.4f}, "
                    f"and ${dollars.left:.4f} is left."
                )
            dollars.holds.append(max_cost)
        try:
            yield
        finally:
            with self._changed:
                dollars.holds.remove(max_cost)
                self._changed.notify_all()


def funds_spent(limit: float) -> str:
    """Returns the message for an attempt that the run's budget stopped, or kept from starting."""
    return f"The run's budget of ${limit:g} is spent. `proctor resume RUN --run-budget USD` raises it, and goes on."
