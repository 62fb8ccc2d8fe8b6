"""How to mend a machine on which the sandbox does not work."""

import os
import shutil
from pathlib import Path

from proctor.base.text import last_lines

_INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "yum": "yum install",
    "zypper": "zypper install",
    "pacman": "pacman -S",
    "apk": "apk add",
}


def install_command(package: str) -> str:
    installer = next((line for name, line in _INSTALLERS.items() if shutil.which(name)), "apt-get install")
    return f"{'' if os.geteuid() == 0 else 'sudo '}{installer} {package}"


def bubblewrap_failure(program: str, output: str, settings: Path = Path("/proc/sys")) -> str:
    """The likeliest cause of a failed trial run, from the kernel's settings, and its cure."""

    def setting(name: str) -> str | None:
        path = settings / name
        return path.read_text().strip() if os.access(path, os.R_OK) else None

    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = f"abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}"
        cure = (
            "AppArmor blocks user namespaces here, as on Ubuntu 24.04. Allow them for bubblewrap alone:\n"
            f"  echo '{profile}' | sudo tee /etc/apparmor.d/bwrap\n"
            "  sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    elif setting("kernel/unprivileged_userns_clone") == "0":
        cure = "User namespaces are off. Turn them on: sudo sysctl kernel.unprivileged_userns_clone=1"
    elif setting("user/max_user_namespaces") == "0":
        cure = "User namespaces are off. Turn them on: sudo sysctl user.max_user_namespaces=15000"
    else:
        cure = (
            "This system does not let it make namespaces. In a container, start it with --privileged; "
            "elsewhere ask the administrator to allow user namespaces."
        )
    return (
        f"bubblewrap cannot start a sandbox:\n{last_lines(output, 2)}\n{cure}\n"
        "For an agent that you trust, `--sandbox none` runs without one; such results are never ranked."
    )
