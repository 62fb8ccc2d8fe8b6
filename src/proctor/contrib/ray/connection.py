"""A worker's connection to its driver. Only the driver can make calls, so it polls for the worker's messages."""

import itertools
import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from proctor.gateway.network.addresses import Address

Subject = Literal["fetch", "begin_try", "append", "hold", "charge", "release", "pace", "done"]

_POLL = 0.5


@dataclass(frozen=True)
class WorkerMessage:
    subject: Subject
    arguments: tuple[Any, ...]
    number: int | None
    """The number under which it is answered. None if it needs no answer."""


@dataclass(frozen=True)
class HeartbeatReply:
    """What the driver tells the worker each time that it polls."""

    stop: bool = False
    spent: float = 0.0
    """The dollars spent of the run's budget."""
    cluster: frozenset[Address] = frozenset()


class DriverConnection:
    def __init__(self) -> None:
        self.heartbeat = HeartbeatReply()
        self.stop = threading.Event()
        self._heard = time.monotonic()
        self._messages: queue.SimpleQueue[WorkerMessage] = queue.SimpleQueue()
        self._answers: dict[int, Future[Any]] = {}
        self._numbers = itertools.count()

    @property
    def seconds_silent(self) -> float:
        """Seconds since the driver was last heard from."""
        return time.monotonic() - self._heard

    def renew(self) -> None:
        self._heard = time.monotonic()

    def tell(self, subject: Subject, *arguments: object) -> None:
        self._messages.put(WorkerMessage(subject, arguments, None))

    def ask(self, subject: Subject, *arguments: object) -> Future[Any]:
        answer = self._answers[number := next(self._numbers)] = Future()
        answer.set_running_or_notify_cancel()  # or an answer to a question that was given up would raise
        self._messages.put(WorkerMessage(subject, arguments, number))
        return answer

    def listen(self, heartbeat: HeartbeatReply) -> list[WorkerMessage]:
        """Is called by the driver. Returns the messages so far, in order, or none after a short wait."""
        self.heartbeat = heartbeat
        self.renew()
        if heartbeat.stop:
            self.stop.set()
        messages = []
        with suppress(queue.Empty):
            messages.append(self._messages.get(timeout=_POLL))
            while True:
                messages.append(self._messages.get_nowait())
        return messages

    def answer(self, number: int, value: object) -> None:
        self._answers.pop(number).set_result(value)
