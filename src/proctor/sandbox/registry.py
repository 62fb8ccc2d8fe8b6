"""The sandboxes, by name."""

import os
from contextlib import suppress

from proctor.core.errors import ProctorError
from proctor.sandbox.bubblewrap import Bubblewrap
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.unconfined import Unconfined


def choose_sandbox(name: str | Sandbox | None = None, base_image: str | None = None) -> Sandbox:
    """The named one, else that of PROCTOR_SANDBOX, else bubblewrap, or Docker where only that works. Never none."""
    if name is not None and not isinstance(name, str):
        return name
    name = name or os.environ.get("PROCTOR_SANDBOX") or ("docker" if base_image else _default())
    if name == "docker":
        from proctor.sandbox.docker.sandbox import Docker

        return Docker(base_image)
    if base_image:
        raise ProctorError("An image needs the Docker sandbox. Add --sandbox docker.")
    for sandbox in (Bubblewrap(), Unconfined()):
        if sandbox.name == name:
            return sandbox
    raise ProctorError(f"There is no sandbox '{name}'. Choose 'bubblewrap', 'docker' or 'none'.")


def _default() -> str:
    for name in ("bubblewrap", "docker"):
        with suppress(ProctorError):
            choose_sandbox(name).check()
            return name
    return "bubblewrap"  # whose check then says how to fix the machine
