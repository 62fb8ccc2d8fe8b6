"""What `proctor doctor` looks at."""

import ctypes.util
import os
import platform
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from proctor.core.errors import ProctorError, explain
from proctor.core.home import proctor_home
from proctor.core.units import format_size
from proctor.sandbox.advice import install_command
from proctor.sandbox.bubblewrap import Bubblewrap
from proctor.sandbox.docker.engine import engine
from proctor.sandbox.docker.sandbox import Docker
from proctor.sandbox.environments import find_environment
from proctor.sandbox.filesystem import SYSTEM_PATH
from proctor.sandbox.gpus import find_gpus
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.seccomp import system_call_filter

_ROOM_FOR_QUICK = 2 * 2**30


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def diagnose(sandbox: Sandbox, trial: Callable[[], str]) -> list[Check]:
    """`trial` makes a whole attempt in the sandbox, and says what it has proved or raises ProctorError."""
    system = Check("system", "ok", f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    checks = [system, _home()]
    if sandbox.name == "docker":
        if sys.platform == "linux" and (unused := _bubblewrap()).status == "failed":
            checks.append(replace(unused, name="bubblewrap", status="warning"))
        checks.append(replace(_docker(sandbox), name="sandbox"))
    elif sandbox.name == "bubblewrap":
        checks += [_bubblewrap(), *([_limits(), _tools()] if sys.platform == "linux" else [])]
        checks += [_environment(), replace(_docker(Docker()), status="ok")]  # it is only an option
    else:
        checks += [Check("sandbox", "warning", "none: agents run as you, and are never ranked"), _environment()]
    can_try = all(check.status != "failed" for check in checks if check.name in ("home", "sandbox"))
    return [*checks, _gpus(), *([_attempt(trial)] if can_try else [])]


def _attempt(trial: Callable[[], str]) -> Check:
    try:
        return Check("attempt", "ok", trial())
    except (ProctorError, OSError) as error:
        return Check("attempt", "failed", explain(error))


def _home() -> Check:
    home = proctor_home()
    nearest = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        return Check("home", "failed", f"{home} cannot be written. Set PROCTOR_HOME to a folder that can.")
    free = shutil.disk_usage(nearest).free
    detail = f"{home}, {format_size(free)} free"
    if free < _ROOM_FOR_QUICK:
        return Check("home", "warning", f"{detail}. Free 2 GB, or set PROCTOR_HOME to a larger disk.")
    return Check("home", "ok", detail)


def _bubblewrap() -> Check:
    try:
        Bubblewrap().check()
    except ProctorError as error:
        return Check("sandbox", "failed", str(error))
    if not system_call_filter(platform.machine()):
        return Check("sandbox", "warning", "bubblewrap starts, but with no system call filter on this processor")
    return Check("sandbox", "ok", "bubblewrap starts")


def _docker(sandbox: Sandbox) -> Check:
    try:
        found = engine()
    except ProctorError as error:
        return Check("docker", "failed", f"not available. {error}")
    kept = {"memory": found.limits_memory, "processes": found.limits_processes, "CPU": found.limits_cores}
    answers = f"{'Podman' if found.is_podman else 'Docker'} {found.version} answers"
    if unkept := [name for name in kept if not kept[name]]:
        return Check("docker", "warning", f"{answers}, but cannot limit {' or '.join(unkept)}")
    return Check("docker", "ok", f"{answers}; images are built on {sandbox.base_image}")


def _gpus() -> Check:
    try:
        return Check("gpus", "ok", ", ".join(gpu.name for gpu in find_gpus()) or "none, which only --gpus needs")
    except ProctorError as error:
        return Check("gpus", "warning", str(error))


def _limits() -> Check:
    enforcement = Bubblewrap().enforcement()
    detail = ", ".join(f"{limit} by {enforcement[limit]}" for limit in ("memory", "processes"))
    if enforcement["memory"] == enforcement["processes"] == "cgroup":
        return Check("limits", "ok", detail)
    return Check(
        "limits",
        "warning",
        f"{detail}: no cgroups can be made here, so an attempt may\n"
        "briefly overshoot its memory before it is ended. For exact limits, start Proctor as\n"
        "  systemd-run --user --scope -p Delegate=yes proctor run ...",
    )


def _tools() -> Check:
    missing = [tool for tool in ("git", "curl") if not shutil.which(tool, path=SYSTEM_PATH)]
    if not ctypes.util.find_library("gomp"):
        missing.append("libgomp1" if shutil.which("apt-get") else "libgomp")
    if missing:
        return Check(
            "tools",
            "failed",
            f"Agents need what is missing. Install it: {install_command(' '.join(missing))}",
        )
    return Check("tools", "ok", "git, curl and OpenMP (for LightGBM) are there for agents")


def _environment() -> Check:
    is_built = find_environment("standard").folder.is_dir()
    return Check("environment", "ok", "'standard' is built" if is_built else "'standard' will be built on first use")
