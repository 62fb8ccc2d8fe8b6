"""The checks that `proctor doctor` makes. Each sandbox adds its own."""

import os
import platform
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace

from proctor.core.errors import ProctorError, explain
from proctor.core.home import proctor_home
from proctor.core.units import format_size
from proctor.sandbox.bubblewrap import Bubblewrap
from proctor.sandbox.docker.sandbox import Docker
from proctor.sandbox.environments import find_environment
from proctor.sandbox.gpus import find_gpus
from proctor.sandbox.protocol import Diagnostic, Sandbox

_SPACE_FOR_QUICK_SUITE = 2 * 2**30


def diagnose(sandbox: Sandbox, trial: Callable[[], str]) -> list[Diagnostic]:
    """Checks the machine and the sandbox. `trial` runs a whole attempt, and says what it proved or raises."""
    system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    checks = [Diagnostic("system", "ok", system), _home()]
    if sandbox.runs_images:
        checks += [*_bubblewrap_failure(), *sandbox.diagnose()]
    else:
        checks += [*sandbox.diagnose(), _environment()]
        if sandbox.isolates:  # Docker is only an alternative, so its absence is no failure
            checks.append(replace(Docker().diagnose()[0], name="docker", status="ok"))
    checks.append(_gpus())
    if all(check.status != "failed" for check in checks if check.name in ("home", "sandbox")):
        checks.append(_attempt(trial))
    return checks


def _attempt(trial: Callable[[], str]) -> Diagnostic:
    try:
        return Diagnostic("attempt", "ok", trial())
    except (ProctorError, OSError) as error:
        return Diagnostic("attempt", "failed", explain(error))


def _home() -> Diagnostic:
    home = proctor_home()
    nearest = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        return Diagnostic("home", "failed", f"{home} cannot be written. Set PROCTOR_HOME to a folder that can.")
    free = shutil.disk_usage(nearest).free
    detail = f"{home}, {format_size(free)} free"
    if free < _SPACE_FOR_QUICK_SUITE:
        return Diagnostic("home", "warning", f"{detail}. Free 2 GB, or set PROCTOR_HOME to a larger disk.")
    return Diagnostic("home", "ok", detail)


def _bubblewrap_failure() -> list[Diagnostic]:
    """Explains why the usual default on Linux does not work, if it does not."""
    try:
        if sys.platform == "linux":
            Bubblewrap().check()
    except ProctorError as error:
        return [Diagnostic("bubblewrap", "warning", str(error))]
    return []


def _gpus() -> Diagnostic:
    try:
        return Diagnostic("gpus", "ok", ", ".join(gpu.name for gpu in find_gpus()) or "none, which only --gpus needs")
    except ProctorError as error:
        return Diagnostic("gpus", "warning", str(error))


def _environment() -> Diagnostic:
    state = "is built" if find_environment("standard").folder.is_dir() else "will be built on first use"
    return Diagnostic("environment", "ok", f"'standard' {state}")
