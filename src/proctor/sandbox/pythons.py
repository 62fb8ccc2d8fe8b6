"""Finding, or getting, a Python interpreter of the version that an environment needs."""

import logging
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import open_to_others, remove_tree
from proctor.core.home import proctor_home
from proctor.core.package_index import uv_index_variables
from proctor.core.progress import activity
from proctor.core.text import last_lines

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

_log = logging.getLogger(__name__)

_MINORS = range(8, 30)
_DESCRIBE = "import sys; print(sys._base_executable); print('%d.%d.%d' % sys.version_info[:3])"


@dataclass(frozen=True)
class Python:
    """A Python interpreter, on the host or in an image."""

    path: Path
    """The program itself: no link, shim or virtual environment. Its library is in ../lib."""
    version: str
    platform: str | None = None
    """For an interpreter in an image, which the host cannot run: uv's name for its platform."""


def base_python() -> Path:
    """Returns the interpreter that Proctor's own virtual environment, and each task's, is made from."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def running_python() -> Python:
    return Python(base_python(), platform.python_version())


def python_range(versions: str | None) -> "SpecifierSet":
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return SpecifierSet(versions or "")
    except InvalidSpecifier:
        raise ProctorError(
            f"'{versions}' is no range of Python versions. Write it as '>=3.12' or '==3.12.*'."
        ) from None


def ensure_python(versions: str | None) -> Python:
    """Returns a Python within `versions`, such as `>=3.12`: the running one, another on this machine, or a new one."""
    wanted = python_range(versions)
    if wanted.contains(platform.python_version(), prereleases=True):
        return running_python()
    # The nearest to the running one, not the newest, for which the pinned packages may have no wheels.
    nearest = sorted(_MINORS, key=lambda minor: (abs(minor - sys.version_info.minor), -minor))
    releases = [f"3.{minor}" for minor in nearest if any(f"3.{minor}.{patch}" in wanted for patch in range(50))]
    if not releases:
        raise ProctorError(f"No Python from 3.{_MINORS[0]} on is '{versions}'. Write it as '>=3.12' or '==3.12.*'.")
    for program in _installed(releases, wanted):
        if (python := _describe(program)) and python.version in wanted:
            _log.info("Using %s for Python %s", python.path, wanted)
            return python
    folder = cached(_downloaded(releases[0]), lambda partial: _download(releases[0], wanted, partial))
    if (python := _describe(folder / "bin/python3")) and python.version in wanted:
        return python
    raise ProctorError(f"{folder} holds no working Python {wanted}. Remove it, or put such a Python on PATH.")


def run_uv(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    return _run(find_uv_bin(), "--quiet", *arguments, variables=uv_index_variables())


def _downloaded(release: str) -> Path:
    return proctor_home() / "environments" / f"python-{release}"


def _installed(releases: list[str], wanted: "SpecifierSet") -> Iterator[Path]:
    """Yields installed interpreters that may match, the likeliest first."""
    from uv import find_uv_bin

    yield from (_downloaded(release) / "bin/python3" for release in releases)
    options = ("--system", "--no-project", "--no-python-downloads")
    found = _run(find_uv_bin(), "python", "find", *options, f"cpython{wanted}")
    if not found.returncode:
        yield Path(found.stdout.strip())
    # uv sees only the versions that pyenv has been told to use.
    pyenv = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))  # noqa: PTH111, which may raise
    for release in releases:
        yield from sorted(pyenv.glob(f"versions/{release}.*[0-9]/bin/python3"), reverse=True)


def _describe(program: Path) -> Python | None:
    if not os.path.isfile(program) or not os.access(program, os.X_OK):
        return None
    lines = _run(program, "-I", "-S", "-c", _DESCRIBE).stdout.splitlines()
    return Python(Path(lines[0]).resolve(), lines[1]) if len(lines) == 2 else None


def _download(release: str, wanted: "SpecifierSet", folder: Path) -> None:
    with activity(f"Installing Python {release}"):
        done = run_uv("python", "install", "--no-bin", "--install-dir", folder / "uv", f"cpython{wanted},=={release}.*")
        if not done.returncode:
            (prefix,) = {program.resolve().parent.parent for program in folder.glob("uv/*/bin/python3")}
            for entry in prefix.iterdir():
                entry.rename(folder / entry.name)
            remove_tree(folder / "uv")
        elif micromamba := shutil.which("micromamba"):
            remove_tree(folder)  # it makes the folder itself
            place = ("--prefix", folder, "--relocate-prefix", _downloaded(release))
            channel = ("--override-channels", "--channel", "conda-forge")
            done = _run(micromamba, "create", "--yes", "--quiet", *place, *channel, f"python={release}")
    if done.returncode:
        raise ProctorError(
            f"This needs Python {wanted}, which was not found and could not be downloaded. Install Python {release} "
            f"with your system's package manager, `uv python install {release}` or `pyenv install {release}`, "
            f"and try again. The installer said:\n{last_lines(done.stderr, 4)}"
        )
    open_to_others(folder)


def _run(*command: str | Path, variables: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env={**(variables or {}), **os.environ},
        cwd="/",  # away from a project whose settings are not meant for this
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
