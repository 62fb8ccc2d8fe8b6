"""One budget for all nodes: the driver keeps it, and a node's call holds its part there before it starts."""

import asyncio
from concurrent.futures import Future

from proctor.contrib.ray.connection import DriverConnection
from proctor.gateway.budget import Budget
from proctor.gateway.server import Gateway


class DriversAllowance(Budget):
    """The run's budget, as a node sees it."""

    def __init__(self, limit: float, link: DriverConnection) -> None:
        super().__init__(limit)
        self._link = link

    @property
    def left(self) -> float:
        self.spent = max(self.spent, self._link.news.spent)
        return super().left

    async def hold(self, amount: float) -> bool:
        is_granted: bool = await asyncio.wrap_future(self._link.ask("hold", amount))
        if not is_granted:
            self.spent = self.limit
        return is_granted

    def charge(self, amount: float) -> None:
        self._link.tell("charge", amount)

    def release(self, held: float) -> None:
        self._link.tell("release", held)


class Account:
    """What one try has asked of the run's budget. The allowance itself is changed only on the gateway's loop."""

    def __init__(self, allowance: Budget, gateway: Gateway) -> None:
        self._allowance, self._gateway = allowance, gateway
        self._held: list[float] = []
        self._is_closed = False

    def hold(self, amount: float) -> Future[bool]:
        return self._gateway.submit(self._hold(amount))

    def charge(self, amount: float) -> None:
        self._gateway.submit(self._settle(amount, None))

    def release(self, held: float) -> None:
        self._gateway.submit(self._settle(0, held))

    def close(self, *, is_lost: bool) -> float:
        """A lost node's calls may have been made, so they cost all that they held. Returns that."""
        return self._gateway.submit(self._close(is_lost)).result()

    async def _hold(self, amount: float) -> bool:
        if not await self._allowance.hold(amount):
            return False
        if self._is_closed:
            self._allowance.release(amount)
        else:
            self._held.append(amount)
        return True

    async def _settle(self, cost: float, held: float | None) -> None:
        self._allowance.charge(cost)
        if held is not None:
            self._held.remove(held)
            self._allowance.release(held)

    async def _close(self, is_lost: bool) -> float:
        self._is_closed, unsettled = True, sum(self._held) if is_lost else 0.0
        self._allowance.charge(unsettled)
        while self._held:
            self._allowance.release(self._held.pop())
        return unsettled
