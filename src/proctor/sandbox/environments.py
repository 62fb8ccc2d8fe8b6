"""Pinned Python environments for tasks, built once and mounted read-only."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from proctor.base.cache import cached
from proctor.base.errors import ProctorError, did_you_mean
from proctor.base.files import hash_file, hash_value, open_to_others, remove_tree
from proctor.base.home import CATALOG, proctor_home
from proctor.base.index import download_failure, uv_index_variables
from proctor.base.progress import activity
from proctor.base.records import Settings


class EnvironmentConfig(Settings):
    schema_version: Literal[1] = Field(alias="schema")
    remove: tuple[str, ...] = ()
    """Patterns under site-packages: bundled data sets, which could hold a task's answers."""


@dataclass(frozen=True)
class Environment:
    name: str
    digest: str
    """Of the pins, so it is the same on every machine."""
    folder: Path
    """A virtual environment that works from any path."""
    python: Path
    """The interpreter that it was made from, which must be in the sandbox too."""

    def packages(self) -> dict[str, str]:
        """Installed versions, by package."""
        folders = sorted(self.folder.glob("lib/python*/site-packages/*.dist-info"))
        pairs = (folder.stem.rsplit("-", 1) for folder in folders)
        return {name.replace("_", "-"): version for name, version in pairs}


def base_python() -> Path:
    """The interpreter that Proctor's own virtual environment, and each task's, is made from."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def find_environment(name: str) -> Environment:
    """The environment as it is, or will be once it is built."""
    known = sorted(folder.name for folder in (CATALOG / "environments").iterdir())
    if name not in known:
        raise ProctorError(
            f"There is no environment '{name}'.{did_you_mean(name, known)} Choose from: {', '.join(known)}."
        )
    recipe = CATALOG / "environments" / name
    digest = hash_value([hash_file(recipe / "requirements.txt"), hash_file(recipe / "environment.toml")])
    key = hash_value([digest, str(base_python()), platform.python_version(), platform.machine()])
    return Environment(name, digest, proctor_home() / "environments" / f"{name}-{key[:12]}", base_python())


def ensure_environment(name: str) -> Environment:
    environment = find_environment(name)
    cached(environment.folder, lambda folder: _build(name, folder))
    return environment


def _build(name: str, folder: Path) -> None:
    recipe = CATALOG / "environments" / name
    config = EnvironmentConfig.read(recipe / "environment.toml")
    with activity(f"Installing the '{name}' environment"):
        _uv(name, "venv", "--relocatable", "--no-project", "--python", base_python(), folder)
        # Wheels only, so that no package's code runs outside a sandbox.
        pins = ("--no-deps", "--only-binary", ":all:", "-r", recipe / "requirements.txt")
        _uv(name, "pip", "install", "--python", folder / "bin" / "python", *pins)
    (packages,) = folder.glob("lib/python*/site-packages")
    for path in [path for pattern in config.remove for path in packages.glob(pattern)]:
        if path.is_dir():
            remove_tree(path)
        else:
            path.unlink(missing_ok=True)
    # A sandbox cannot write bytecode, and would compile pandas anew at every start.
    with activity(f"Compiling the '{name}' environment"):
        command = [str(base_python()), "-I", "-m", "compileall", "-qq", "-j0", str(packages)]
        subprocess.run(command, capture_output=True, check=False)
    open_to_others(folder)


def _uv(name: str, *arguments: str | Path) -> None:
    from uv import find_uv_bin

    done = subprocess.run(
        [find_uv_bin(), "--quiet", *arguments],
        env={**uv_index_variables(), **os.environ},
        cwd="/",  # away from a project whose uv settings are not meant for this
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise download_failure(f"the '{name}' environment", done.stderr)
