"""Observers, which are told of each attempt and each finished model call while a run goes on."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from proctor.core.registry import Registry
from proctor.gateway.types import FinishedCall


class Observer(Protocol):
    """Reports a run's model calls elsewhere. It cannot change them."""

    def attempt(
        self, run_id: str, agent: str, task: str, seed: int, mask: Callable[[str], str]
    ) -> AbstractContextManager[Callable[[FinishedCall], None]]:
        """Observes one try of an attempt. Tries run in parallel threads.

        Apply `mask`, which removes the run's secrets, to every prompt, reply and error that is sent on. The function
        that the context manager yields gets each finished call on the event loop, and must neither block nor raise.
        """

    def close(self) -> None:
        """Sends whatever is still buffered, at the end of the run."""


OBSERVERS = Registry[Callable[[], Observer]]("observer", "proctor.observers")
"""Each makes an observer for one run, or raises ProctorError if its settings are wrong."""
