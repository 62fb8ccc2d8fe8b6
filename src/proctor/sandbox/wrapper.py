"""A sandbox that changes each job before another sandbox runs it."""

from collections.abc import Callable
from typing import Any, cast

from proctor.sandbox.protocol import Job, Outcome, Sandbox


class _Wrapper:
    def __init__(self, sandbox: Sandbox, change: Callable[[Job], Job]) -> None:
        self._sandbox, self._change = sandbox, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sandbox, name)

    def run(self, job: Job) -> Outcome:
        return self._sandbox.run(self._change(job))


def wrap_sandbox(sandbox: Sandbox, change: Callable[[Job], Job]) -> Sandbox:
    """Returns a sandbox with the same name and capabilities that runs `change(job)` in place of each job."""
    return cast(Sandbox, _Wrapper(sandbox, change))
