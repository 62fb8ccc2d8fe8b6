"""One budget for all nodes: the driver keeps it, and a node's call holds its part there before it starts."""

import asyncio
from concurrent.futures import Future

from proctor.contrib.ray.connection import DriverConnection
from proctor.gateway.budget import Budget
from proctor.gateway.server import Gateway


class RemoteBudget(Budget):
    """The run's budget as a node sees it: each change is a message to the driver."""

    def __init__(self, limit: float, link: DriverConnection) -> None:
        super().__init__(limit)
        self._link = link

    @property
    def left(self) -> float:
        self.spent = max(self.spent, self._link.heartbeat.spent)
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


class TryAccount:
    """What one try holds of the run's budget, on the driver. The budget is changed only on the gateway's loop."""

    def __init__(self, funds: Budget, gateway: Gateway) -> None:
        self._funds, self._gateway = funds, gateway
        self._held: list[float] = []
        self._is_closed = False

    def hold(self, amount: float) -> Future[bool]:
        return self._gateway.submit(self._hold(amount))

    def charge(self, amount: float) -> None:
        self._gateway.submit(self._settle(amount, None))

    def release(self, held: float) -> None:
        self._gateway.submit(self._settle(0, held))

    def close(self, *, is_lost: bool) -> float:
        """Releases all holds. If the node is lost its calls may have been made, so they are charged: returns that."""
        return self._gateway.submit(self._close(is_lost)).result()

    async def _hold(self, amount: float) -> bool:
        if not await self._funds.hold(amount):
            return False
        if self._is_closed:
            self._funds.release(amount)
        else:
            self._held.append(amount)
        return True

    async def _settle(self, cost: float, held: float | None) -> None:
        self._funds.charge(cost)
        if held is not None:
            self._held.remove(held)
            self._funds.release(held)

    async def _close(self, is_lost: bool) -> float:
        self._is_closed, unsettled = True, sum(self._held) if is_lost else 0.0
        self._funds.charge(unsettled)
        while self._held:
            self._funds.release(self._held.pop())
        return unsettled
