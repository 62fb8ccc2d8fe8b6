"""The registry of sandboxes, and the choice among them."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from proctor.core.errors import ProctorError
from proctor.core.registry import Registry
from proctor.sandbox.protocol import Sandbox

_log = logging.getLogger(__name__)

SANDBOXES = Registry[type[Sandbox]](
    "sandbox",
    "proctor.sandboxes",
    {
        "bubblewrap": "proctor.sandbox.bubblewrap:Bubblewrap",
        "docker": "proctor.sandbox.docker.sandbox:Docker",
        "none": "proctor.sandbox.unconfined:Unconfined",
    },
)

_DEFAULT, _DEFAULT_FOR_IMAGES = "bubblewrap", "docker"


def choose_sandbox(
    name: str | Sandbox | None = None, base_image: str | None = None, image: str | None = None
) -> Sandbox:
    """Returns the named sandbox, else that of PROCTOR_SANDBOX, else bubblewrap, or Docker where only that works.

    A plugin, or a sandbox that does not isolate, is returned only when it is named.

    Args:
        name: A registered name, or a sandbox, which is returned as it is.
        base_image: The image on which task images are built.
        image: The user's own image to run in. With it, PROCTOR_SANDBOX counts only if that sandbox runs images.

    Raises:
        ProctorError: If the name is unknown, or an image is given to a sandbox that runs none.
    """
    if name is not None and not isinstance(name, str):
        return name
    preferred = os.environ.get("PROCTOR_SANDBOX")
    if not name and preferred and (not image or SANDBOXES.get(preferred).runs_images):
        name = preferred
    if not name and not (image or base_image):
        with suppress(ProctorError):  # else the default's check says how to fix the machine
            return _first_working(map(choose_sandbox, [_DEFAULT, _DEFAULT_FOR_IMAGES]))
        name = _DEFAULT
    name = name or _DEFAULT_FOR_IMAGES
    kind = SANDBOXES.get(name)
    if image and not kind.runs_images:
        raise ProctorError("--image needs the Docker sandbox. Leave out --sandbox, or give it docker.")
    if base_image and not kind.runs_images:
        raise ProctorError("An image needs the Docker sandbox. Add --sandbox docker.")
    arguments: dict[str, Any] = {"base_image": base_image} if base_image else {}
    sandbox = kind(**arguments)
    sandbox.name = name  # a subclass must not be recorded under the name of the built-in that it extends
    _log.debug("Using the sandbox %r", name)
    return sandbox


def isolating_sandbox(chosen: str | None, recorded: str, *, needs_images: bool) -> Sandbox:
    """Returns a working sandbox that isolates, in which to run code from someone else's run.

    It prefers the user's choice, then the `recorded` one if that is built in: a stored run never causes a plugin to be
    loaded. Raises the first candidate's ProctorError if none works.
    """
    names = [chosen, os.environ.get("PROCTOR_SANDBOX")]
    if recorded in SANDBOXES.builtin_names():
        names.append(recorded)
    sandboxes = (choose_sandbox(name) for name in dict.fromkeys([*names, _DEFAULT, _DEFAULT_FOR_IMAGES]) if name)
    return _first_working(each for each in sandboxes if each.isolates and (each.runs_images or not needs_images))


def _first_working(sandboxes: Iterable[Sandbox]) -> Sandbox:
    errors = []
    for sandbox in sandboxes:
        try:
            sandbox.check()
        except ProctorError as error:
            _log.info("The sandbox %r does not work here: %r", sandbox.name, str(error))
            errors.append(error)
        else:
            return sandbox
    raise errors[0]
