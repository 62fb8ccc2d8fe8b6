"""Dollar and step limits that hold when calls overlap.

A call in flight holds the most that it can cost. A new call starts only while the spend and all holds
are below the budget, and otherwise waits for them to settle. So the last call to start is the only one
that can overrun it.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal


class LimitReachedError(Exception):
    def __init__(self, ended: Literal["budget", "steps"], limit: str) -> None:
        super().__init__(f"The agent reached {limit}.")
        self.ended = ended


@dataclass
class Allowance:
    """Of dollars or of steps. It is changed only on the gateway's event loop."""

    limit: float = math.inf
    spent: float = 0
    holds: list[float] = field(default_factory=list)
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def left(self) -> float:
        # Rounded, since ten calls at a tenth each must use up a dollar.
        return max(0, round(self.limit - self.spent, 12))

    def release(self, held: float) -> None:
        self.holds.remove(held)
        self.settled.set()
        self.settled = asyncio.Event()


@dataclass
class Meter:
    """One attempt's spend, its earlier tries included."""

    dollars: Allowance
    run_dollars: Allowance
    steps: Allowance

    @asynccontextmanager
    async def holding(self, most_dollars: float) -> AsyncIterator[None]:
        """Waits until one more call fits. Raises LimitReachedError if none ever will."""
        wanted = ((self.dollars, most_dollars), (self.run_dollars, most_dollars), (self.steps, 1.0))
        while True:
            self._check()
            full = next((each for each, _ in wanted if each.holds and sum(each.holds) >= each.left), None)
            if full is None:
                break
            await full.settled.wait()
        for allowance, amount in wanted:
            allowance.holds.append(amount)
        try:
            yield
        finally:
            for allowance, amount in wanted:
                allowance.release(amount)

    def charge(self, cost: float | None, steps: int) -> None:
        self.steps.spent += steps
        for allowance in (self.dollars, self.run_dollars):
            allowance.spent += cost or 0

    def _check(self) -> None:
        if not self.dollars.left:
            raise LimitReachedError("budget", f"its budget of ${self.dollars.limit:g}")
        if not self.run_dollars.left:
            raise LimitReachedError("budget", f"the run's budget of ${self.run_dollars.limit:g}")
        if not self.steps.left:
            raise LimitReachedError("steps", f"its limit of {self.steps.limit:g} model calls")
