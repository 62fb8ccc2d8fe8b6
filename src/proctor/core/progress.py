"""Slow work announces itself here; the command line listens and draws it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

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


def activity(label: str) -> AbstractContextManager[Update]:
    return _listener.activity(label)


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
