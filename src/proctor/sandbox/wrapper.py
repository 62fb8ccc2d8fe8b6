"""A sandbox that changes each job before it runs it."""

from collections.abc import Callable
from typing import Any, cast

from proctor.sandbox.protocol import Job, Outcome, Sandbox


class _Amending:
    def __init__(self, sandbox: Sandbox, amend: Callable[[Job], Job]) -> None:
        self._sandbox, self._amend = sandbox, amend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sandbox, name)

    def run(self, job: Job) -> Outcome:
        return self._sandbox.run(self._amend(job))


def wrap_sandbox(sandbox: Sandbox, amend: Callable[[Job], Job]) -> Sandbox:
    return cast(Sandbox, _Amending(sandbox, amend))
