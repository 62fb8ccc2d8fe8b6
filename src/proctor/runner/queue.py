"""The attempts that wait for their turn on one machine."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from proctor.records.plan import ResourceRequest

T = TypeVar("T")


class Queue(Generic[T]):
    """Gives out the first that fits, so that a small one need not wait behind a large one."""

    def __init__(
        self, waiting: Sequence[tuple[T, ResourceRequest]], room: ResourceRequest | None, *, shares_cores: bool
    ) -> None:
        """Without `room`, all fit. One that needs more than there is gets the whole of it."""
        self._cores, self._memory = (room.cores, room.memory) if room else (0, 0)
        self._alike: dict[tuple[int, int], deque[tuple[int, T]]] = defaultdict(deque)
        for place, (item, needs) in enumerate(waiting):
            cores = 0 if shares_cores else min(needs.cores, self._cores)
            self._alike[cores, min(needs.memory, self._memory)].append((place, item))
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[T]:
        """Waits until one fits, and holds its room meanwhile. Is called once for each."""
        with self._changed:
            while not (fitting := self._fitting()):
                self._changed.wait()
            cores, memory = min(fitting, key=lambda size: self._alike[size][0][0])
            _, item = self._alike[cores, memory].popleft()
            self._cores, self._memory = self._cores - cores, self._memory - memory
        try:
            yield item
        finally:
            with self._changed:
                self._cores, self._memory = self._cores + cores, self._memory + memory
                self._changed.notify_all()

    def _fitting(self) -> list[tuple[int, int]]:
        sizes = (size for size, items in self._alike.items() if items)
        return [(cores, memory) for cores, memory in sizes if cores <= self._cores and memory <= self._memory]
