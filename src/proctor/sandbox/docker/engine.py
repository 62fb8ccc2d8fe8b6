"""Talking to Docker, through its command, so that the user's contexts and settings apply."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.text import last_lines

LABEL = "proctor"
"""On every container and image that Proctor makes."""


@dataclass(frozen=True)
class Engine:
    """What the Docker or Podman engine reports about itself, and which limits it can enforce."""

    version: str
    machine: str
    cores: int
    memory: int
    limits_memory: bool
    limits_processes: bool
    limits_cores: bool
    pins_cores: bool
    is_rootless: bool
    is_native: bool
    """Whether containers share this machine's kernel."""
    is_snap: bool = False
    is_podman: bool = False


def docker(*arguments: str | Path, text: str = "", timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    command = [program(), *map(str, arguments)]
    try:
        return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", timeout=timeout)
    except subprocess.TimeoutExpired:
        raise InfrastructureError(
            f"Docker did not answer `docker {arguments[0]}`. Restart it, and try again."
        ) from None


def program() -> str:
    if not (found := shutil.which("docker")):
        raise ProctorError("The Docker sandbox needs the `docker` command. Install Docker Engine or Docker Desktop.")
    return found


@cache
def engine() -> Engine:
    done = docker("info", "--format", "{{json .}}", timeout=60)
    facts = json.loads(done.stdout) if done.stdout.startswith("{") else {}
    if "host" in facts:
        return _podman(facts)
    if not facts.get("ServerVersion"):
        said = "\n".join([*(facts.get("ServerErrors") or []), done.stderr])
        fix = "Join the group docker, and log in again" if "permission denied" in said else "Start Docker"
        raise ProctorError(f"Docker's engine cannot be reached. {fix}. It said:\n{last_lines(said, 2)}")
    if facts["OSType"] != "linux":
        raise ProctorError("Docker is set to Windows containers. Switch it to Linux containers.")
    return Engine(
        version=facts["ServerVersion"],
        machine=facts["Architecture"],
        cores=facts["NCPU"],
        memory=facts["MemTotal"],
        limits_memory=facts["MemoryLimit"],
        limits_processes=facts["PidsLimit"],
        limits_cores=facts["CpuCfsQuota"],
        pins_cores=facts["CPUSet"],
        is_rootless=any("rootless" in option for option in facts.get("SecurityOptions") or []),
        is_native=sys.platform == "linux" and "Docker Desktop" not in facts["OperatingSystem"],
        is_snap=facts.get("DockerRootDir", "").startswith("/var/snap/"),
    )


def _podman(facts: dict[str, Any]) -> Engine:
    """Reads the output of `docker info` in Podman's format."""
    host = facts["host"]
    is_rootless = host["security"]["rootless"]
    # With version 1 it lists the machine's controllers, though only root can use them.
    controllers = [] if is_rootless and host["cgroupVersion"] == "v1" else host.get("cgroupControllers") or []
    return Engine(
        version=facts["version"]["Version"],
        machine={"amd64": "x86_64", "arm64": "aarch64"}.get(host["arch"], host["arch"]),
        cores=host["cpus"],
        memory=host["memTotal"],
        limits_memory="memory" in controllers,
        limits_processes="pids" in controllers,
        limits_cores="cpu" in controllers,
        pins_cores="cpuset" in controllers,
        is_rootless=is_rootless,
        is_native=sys.platform == "linux",
        is_podman=True,
    )
