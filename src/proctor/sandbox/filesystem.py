"""Which of the host's files a sandbox sees, and which user owns the job's files."""

import os
import random
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from proctor.core.catalogs import catalogs
from proctor.core.home import PACKAGE, proctor_home
from proctor.core.untrusted import walk
from proctor.sandbox.pythons import base_python

ENVIRONMENT = "/opt/environment"
"""Where the task's environment is mounted."""
AGENT_ENVIRONMENT = "/opt/agent"

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_NOBODY = 65534

# Not all of /usr: /usr/local and /usr/src are where people keep their own projects and data.
_SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")),
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/os-release", "/etc/mime.types"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust"),
    *("/etc/ca-certificates", "/etc/crypto-policies", "/etc/protocols", "/etc/services"),
)

# Installed libraries bundle data sets, and Proctor itself may be among them.
LIBRARIES = ("python*/site-packages", "python*/dist-packages", "R/library", "R/site-library")


@cache
def _system_paths(pythons: tuple[Path, ...]) -> list[Path]:
    shown = [path for name in _SYSTEM if (path := Path(name)).exists()]
    for python in (base_python(), *pythons):
        prefix = Path(sys.base_prefix).resolve() if python == base_python() else python.parent.parent
        for path in (python, prefix / "lib", prefix / "lib64"):
            if path.exists() and not any(path.is_relative_to(folder) for folder in shown):
                shown.append(path)
    return shown


def _is_alias(path: Path, shown: list[Path]) -> bool:
    """Returns whether `path` is a link, such as /lib, to a folder that is mounted anyway."""
    return path.is_symlink() and path.is_dir() and path.resolve() in shown


@cache
def _libraries(pythons: tuple[Path, ...]) -> list[Path]:
    shown = _system_paths(pythons)
    folders = [folder for folder in shown if folder.name.startswith("lib") and not _is_alias(folder, shown)]
    return [path for folder in folders for pattern in LIBRARIES for path in folder.glob(pattern)]


def system_arguments(hidden: Iterable[Path] = (), pythons: tuple[Path, ...] = ()) -> list[str]:
    """Returns bubblewrap's arguments to mount the system and base Pythons read-only, and cover what must be hidden."""
    secrets = frozenset(path.resolve() for path in (PACKAGE, proctor_home(), *catalogs(), *hidden))
    arguments = [*_system_mounts(pythons)]
    covered: list[Path] = []
    for path in _paths_to_cover(secrets, pythons):
        if path.is_dir() and not any(folder in covered for folder in path.parents):
            covered.append(path)
            arguments += ["--tmpfs", str(path), "--remount-ro", str(path)]
    return arguments


@lru_cache(maxsize=64)
def _paths_to_cover(secrets: frozenset[Path], pythons: tuple[Path, ...]) -> list[Path]:
    paths = secrets | {path.resolve() for path in _libraries(pythons)}
    return sorted(path for path in paths if any(map(path.is_relative_to, _system_paths(pythons))))


@cache
def _system_mounts(pythons: tuple[Path, ...]) -> list[str]:
    shown = _system_paths(pythons)
    arguments: list[str] = []
    for path in shown:
        arguments += ["--dir", str(path.parent)]  # bubblewrap would make it closed to other users
        if _is_alias(path, shown):
            arguments += ["--symlink", str(path.resolve()), str(path)]
        else:
            arguments += ["--ro-bind", str(path), str(path)]
    return arguments


def clear_mount_points(scratch: Path, targets: Iterable[str], pythons: tuple[Path, ...]) -> None:
    """Removes links along the path of each mount point. An earlier try of the job may have put them there."""
    for target in (*map(Path, targets), *_system_paths(pythons)):
        if target.parts[1] in ("home", "tmp"):
            with suppress(PermissionError):
                for step in (*reversed(target.parents), target):
                    if (path := scratch / step.relative_to("/")).is_symlink():
                        path.unlink()


def prepare_scratch(scratch: Path, workdir: str) -> None:
    """Makes a job's `/home`, `/tmp` and working folder. An earlier try may have removed or locked the last."""
    for name in ("home", "tmp"):
        (scratch / name).mkdir(exist_ok=True)
    folder = scratch
    for name in Path(workdir).parts[1:]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            folder.unlink()
        folder.mkdir(exist_ok=True)
        folder.chmod(folder.stat().st_mode | 0o700)


def text_files(scratch: Path, texts: Mapping[str, str]) -> dict[str, Path]:
    """Writes each text to a file that is out of the job's reach, and returns those by where they are to be mounted."""
    (scratch / "texts").mkdir(exist_ok=True)
    files = {}
    for number, (target, text) in enumerate(texts.items()):
        files[target] = file = scratch / "texts" / str(number)
        file.unlink(missing_ok=True)
        file.write_text(text, encoding="utf-8")
        file.chmod(0o555 if text.startswith("#!") else 0o444)
    return files


def etc_files(user: int) -> dict[str, str]:
    """Returns replacements for the files in /etc that programs need, since the real ones describe the host."""
    # The agent comes first, since under a rootless Docker its id is 0 too.
    return {
        "/etc/passwd": f"agent:x:{user}:{user}::/home:/bin/sh\nroot:x:0:0::/:/bin/false\n",
        "/etc/group": f"agent:x:{user}:\nroot:x:0:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "/etc/gitconfig": "[user]\nname = agent\nemail = agent@sandbox\n[init]\ndefaultBranch = main\n",
    }


def spare_user() -> int:
    """Returns a user id for a job that root starts: an unused random one, or `nobody` where ids are restricted."""
    ids = Path("/proc/self/uid_map")
    every_id_is_mapped = not ids.exists() or ids.read_text().split() == ["0", "0", "4294967295"]
    return random.SystemRandom().randrange(1_900_000_000, 2_100_000_000) if every_id_is_mapped else _NOBODY


def chown_tree(folder: Path, user: int) -> None:
    for entry in walk(folder):
        os.chown(entry.name, user, user, dir_fd=entry.parent, follow_symlinks=False)
