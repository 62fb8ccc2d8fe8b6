"""How to fix a machine on which the sandbox does not work."""

import os
import shutil
from pathlib import Path

from proctor.core.errors import InfrastructureError
from proctor.core.text import last_lines
from proctor.sandbox.filesystem import SYSTEM_PATH
from proctor.sandbox.limits import Enforcement, Limit
from proctor.sandbox.protocol import Diagnostic

ENDED_FROM_OUTSIDE = "was ended from outside"

_INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "yum": "yum install",
    "zypper": "zypper install",
    "pacman": "pacman -S",
    "apk": "apk add",
}
_NAMESPACES = ("user", "net", "mnt", "pid", "ipc", "uts")
_FIXES = {
    "from outside": "A scheduler, a shutdown or another user may have sent a signal.",
    "out-of-memory killer": "Lower --jobs or --memory, or free some of the machine's memory.",
    "could not change its user": (
        "Root's bubblewrap is denied its capabilities, as by Ubuntu 25.04's AppArmor profile bwrap-userns-restrict. "
        "Run Proctor as an ordinary user, or with --sandbox docker."
    ),
    "could not filter system calls": (
        "An image that is emulated, such as one for amd64 on an ARM machine, cannot be confined. "
        "Build or pull the image for this machine's own processor, or use a machine of the image's kind."
    ),
    "exec format error": "The image is for another processor. Build or pull it for this machine's own.",
    "could not select device driver": "Install NVIDIA's container toolkit, and restart Docker.",
    "bind source path does not exist": (
        "Docker cannot see Proctor's files. Use an engine on this machine, and point PROCTOR_HOME at a folder that "
        "it shares: for Snap's Docker, one in your home whose name starts with no dot."
    ),
}
"""Advice, by the words in an error that identify its cause."""


def fault(what: str) -> InfrastructureError:
    """Returns the error for a job that the host has failed. `what` completes the sentence "The sandbox ..."."""
    return InfrastructureError(f"The sandbox {what}. {_fix_for(what)}")


def failed_start(output: str) -> InfrastructureError:
    return InfrastructureError(f"The sandbox did not start. {_fix_for(output)} It said:\n{last_lines(output)}")


def _fix_for(symptom: str) -> str:
    return next((fix for words, fix in _FIXES.items() if words in symptom), "`proctor doctor` checks the machine.")


def install_command(package: str) -> str:
    installer = next((line for name, line in _INSTALLERS.items() if shutil.which(name)), "apt-get install")
    return f"{'' if os.geteuid() == 0 else 'sudo '}{installer} {package}"


def bubblewrap_failure(program: str, output: str, settings: Path = Path("/proc/sys")) -> str:
    """Explains a failed trial run: its likeliest cause, judged from the kernel's settings, and the fix."""

    def setting(name: str) -> str | None:
        path = settings / name
        return path.read_text().strip() if os.access(path, os.R_OK) else None

    if off := [kind for kind in _NAMESPACES if setting(f"user/max_{kind}_namespaces") == "0"]:
        settings_needed = " ".join(f"user.max_{kind}_namespaces=15000" for kind in off)
        fix = f"Namespaces that it needs are off. Have the administrator turn them on: sudo sysctl {settings_needed}"
        if shutil.which("apptainer") or shutil.which("singularity"):
            fix += "\nApptainer often runs without them, but Proctor cannot use it. Use Docker, or another node."
    elif "APPTAINER_CONTAINER" in os.environ or "SINGULARITY_CONTAINER" in os.environ:
        fix = "This Apptainer container does not let it make namespaces. Run Proctor on the node itself."
    elif setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = f"abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}"
        fix = (
            "AppArmor blocks user namespaces here, as on Ubuntu 24.04. Allow them for bubblewrap alone:\n"
            f"  echo '{profile}' | sudo tee /etc/apparmor.d/bwrap\n"
            "  sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    elif setting("kernel/unprivileged_userns_clone") == "0":
        fix = "User namespaces are off. Turn them on: sudo sysctl kernel.unprivileged_userns_clone=1"
    else:
        fix = (
            "This system does not let it make namespaces. In a container, start it with --privileged; "
            "elsewhere ask the administrator to allow user namespaces."
        )
    return (
        f"bubblewrap cannot start a sandbox:\n{last_lines(output, 2)}\n{fix}\n"
        "For an agent that you trust, `--sandbox none` runs without one; such results are never ranked."
    )


def diagnose_limits(enforcement: dict[Limit, Enforcement]) -> Diagnostic:
    detail = f"memory by {enforcement['memory']}, processes by {enforcement['processes']}"
    if enforcement["memory"] == enforcement["processes"] == "cgroup":
        return Diagnostic("limits", "ok", detail)
    return Diagnostic(
        "limits",
        "warning",
        f"{detail}: no cgroups can be made here, so an attempt may\n"
        "briefly overshoot its memory before it is ended. For exact limits, start Proctor as\n"
        "  systemd-run --user --scope -p Delegate=yes proctor run ...",
    )


def diagnose_tools() -> Diagnostic:
    """Checks the host for the programs and libraries that agents are promised."""
    import ctypes.util

    missing = [tool for tool in ("git", "curl") if not shutil.which(tool, path=SYSTEM_PATH)]
    if not ctypes.util.find_library("gomp"):
        missing.append("libgomp1" if shutil.which("apt-get") else "libgomp")
    if missing:
        command = install_command(" ".join(missing))
        return Diagnostic("tools", "failed", f"Agents need what is missing. Install it: {command}")
    return Diagnostic("tools", "ok", "git, curl and OpenMP (for LightGBM) are there for agents")
