"""The sandboxes, by name."""

import os

from proctor.base.errors import ProctorError
from proctor.sandbox.bubblewrap import Bubblewrap
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.unconfined import Unconfined


def choose_sandbox(name: str | None = None) -> Sandbox:
    """The named sandbox, else that of PROCTOR_SANDBOX, else bubblewrap. Never a weaker one instead."""
    sandboxes: list[Sandbox] = [Bubblewrap(), Unconfined()]
    name = name or os.environ.get("PROCTOR_SANDBOX") or Bubblewrap.name
    for sandbox in sandboxes:
        if sandbox.name == name:
            return sandbox
    known = " or ".join(f"'{sandbox.name}'" for sandbox in sandboxes)
    raise ProctorError(f"There is no sandbox '{name}'. Choose {known}.")
