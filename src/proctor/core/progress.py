"""Slow work announces itself here; the command line listens and draws it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Update = Callable[[int, int], None]
"""Takes the bytes done and the bytes in all."""


class Listener:
    """Is called from several threads. This one shows nothing."""

    @contextmanager
    def activity(self, label: str) -> Iterator[Update]:
        yield lambda done, total: None

    def hear(self, news: object) -> None:
        """Takes what a higher layer announces, such as an attempt that has ended."""


_listener = Listener()
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@contextmanager
def activity(label: str) -> Iterator[Update]:
    """Shows `label` while slow work is done, and gives a function that takes its progress."""
    stop = _stop.get()

    def check() -> None:
        if stop and stop.is_set():
            raise InterruptedError

    check()
    with _listener.activity(label) as show:

        def update(done: int, total: int) -> None:
            check()
            show(done, total)

        yield update


@contextmanager
def interrupted_by(stop: threading.Event) -> Iterator[None]:
    """Once `stop` is set, this thread's activities raise InterruptedError, since Ctrl-C reaches only the main one."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def is_interruptible() -> bool:
    """Whether this thread is within `interrupted_by`, and so must wait with `pause` and not in a blocking call."""
    return _stop.get() is not None


def pause(seconds: float) -> None:
    """Sleeps. Within `interrupted_by`, it raises InterruptedError as soon as the thread must stop."""
    if (_stop.get() or threading.Event()).wait(seconds):
        raise InterruptedError


def announce(news: object) -> None:
    _listener.hear(news)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listener
    previous, _listener = _listener, listener
    try:
        yield
    finally:
        _listener = previous
