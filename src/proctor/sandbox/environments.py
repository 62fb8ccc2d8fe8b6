"""Pinned Python environments, for tasks and agents, built once and mounted read-only."""

import os
import platform
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from proctor.core.cache import cached
from proctor.core.catalogs import folders_with
from proctor.core.errors import InfrastructureError, ProctorError, did_you_mean
from proctor.core.files import hash_file, hash_value, open_to_others, remove_tree
from proctor.core.home import proctor_home
from proctor.core.package_index import download_failure
from proctor.core.progress import activity
from proctor.core.schemas import Settings
from proctor.core.text import last_lines
from proctor.sandbox.pythons import Python, run_uv, running_python

_RELOCATABLE = b"#!/bin/sh\n'''exec' \"$(dirname -- \"$0\")/python\" \"$0\" \"$@\"\n' '''\n"
"""The start of a script that is both sh and Python, and finds its interpreter beside it."""
_COMMAND = '#!/bin/sh\nENVIRONMENT=$(dirname -- "$0")/..\nexec {line} "$@"\n'

BUILD_SCRIPT, BUILT = "build.py", "built"
"""A recipe's optional script, which is given a folder to fill, and the name of that folder in the environment."""


class EnvironmentConfig(Settings):
    schema_version: Literal[1] = Field(alias="schema")
    remove: tuple[str, ...] = ()
    """Patterns under site-packages: bundled data sets, which could hold a task's answers."""
    commands: dict[Annotated[str, Field(pattern=r"^\w[\w.+-]*$")], str] = {}
    """Programs to put on PATH. Each is a shell command, in which `$ENVIRONMENT` is the environment's folder."""
    note: str = ""
    """A line for the agent's instructions, about what the environment has besides packages."""
    speed_matters: bool = False
    """Whether scores in it depend on the processor, so that runs on different ones are not pooled."""


@dataclass(frozen=True)
class Environment:
    """A pinned Python environment on the host."""

    name: str
    digest: str
    """The hash of the pinned versions, which is the same on every machine."""
    folder: Path
    """A virtual environment that works from any path."""
    python: Python
    """The interpreter that it was made from, which must be in the sandbox too."""

    def packages(self) -> dict[str, str]:
        """Returns the installed versions, by package."""
        folders = sorted(self.folder.glob("lib/python*/site-packages/*.dist-info"))
        pairs = (folder.stem.rsplit("-", 1) for folder in folders)
        return {name.replace("_", "-"): version for name, version in pairs}


def find_environment(name: str, python: Python | None = None) -> Environment:
    """Returns a task environment's digest and location, without building it."""
    recipe = _recipe(name)
    files = [recipe / "requirements.txt", recipe / "environment.toml", *recipe.glob(BUILD_SCRIPT)]
    digest = hash_value([hash_file(file) for file in files])
    return locate_environment(name, digest, python or running_python())


def ensure_environment(name: str, python: Python | None = None) -> Environment:
    """Returns a task environment for `python`, by default the running one, and builds it if necessary."""
    environment = find_environment(name, python)

    def build(folder: Path) -> None:
        install_packages(environment, folder, _recipe(name) / "requirements.txt")
        _add_programs(name, folder)
        finalize_environment(environment, folder, bundled_data(name))
        # An image runs the script while it is built, since the host cannot run its Python.
        if (folder / BUILD_SCRIPT).exists() and not environment.python.platform:
            from proctor.sandbox.environment_build import run_build_script

            run_build_script(replace(environment, folder=folder))

    cached(environment.folder, build)
    return environment


def empty_environment(python: Python) -> Environment:
    """Returns an environment without packages, which is built in a moment and needs no network."""
    environment = locate_environment("empty", "", python)

    def build(folder: Path) -> None:
        install_packages(environment, folder, Path(os.devnull))
        finalize_environment(environment, folder, ())

    cached(environment.folder, build)
    return environment


def bundled_data(name: str) -> tuple[str, ...]:
    """Returns the patterns of the bundled data sets that are removed from a task environment."""
    return _config(name).remove


def environment_note(name: str) -> str:
    """Returns what agents are told about a task environment besides its packages, which may be nothing."""
    return _config(name).note


def speed_matters(name: str) -> bool:
    """Returns whether a task environment says that scores in it depend on the processor."""
    return _config(name).speed_matters


def locate_environment(name: str, digest: str, python: Python) -> Environment:
    key = hash_value([digest, str(python.path), python.version, python.platform or platform.machine()])
    return Environment(name, digest, proctor_home() / "environments" / f"{name}-{key[:12]}", python)


def install_packages(environment: Environment, folder: Path, requirements: Path) -> None:
    """Makes `folder` a virtual environment that holds exactly these pins."""
    with activity(f"Installing the '{environment.name}' environment"):
        # Wheels only, so that no package's code runs outside a sandbox.
        install = ("pip", "install", "--no-deps", "--only-binary", ":all:", "-r", requirements)
        python = environment.python
        if not python.platform:
            _uv(environment.name, "venv", "--relocatable", "--no-project", "--python", python.path, folder)
            _uv(environment.name, *install, "--python", folder / "bin" / "python")
            return
        # The host installs for an image too, so that the user's index settings and keys never enter one.
        packages = folder / f"lib/python{python.version.rpartition('.')[0]}/site-packages"
        packages.mkdir(parents=True)
        target = ("--target", packages, "--python-version", python.version, "--python-platform", python.platform)
        _uv(environment.name, *install, "--python", running_python().path, *target)
        _make_virtual(folder, packages, python)


def _make_virtual(folder: Path, packages: Path, python: Python) -> None:
    """Adds what makes installed packages a virtual environment, for a Python that exists only in an image."""
    (folder / "pyvenv.cfg").write_text(f"home = {python.path.parent}\ninclude-system-site-packages = false\n")
    (folder / "bin").mkdir()
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(python.path)
    for script in [path for path in packages.glob("bin/*") if path.is_file()]:
        content = script.read_bytes()
        first, _, rest = content.partition(b"\n")
        if content.startswith(b"#!/bin/sh\n'''exec'"):  # uv's form for a path that no first line can hold
            first, rest = b"#!python", rest.split(b"\n", 2)[2]
        is_python = first.startswith(b"#!") and b"python" in first
        (folder / "bin" / script.name).write_bytes(_RELOCATABLE + rest if is_python else content)
        (folder / "bin" / script.name).chmod(0o755)
        script.unlink()


def finalize_environment(environment: Environment, folder: Path, remove: Iterable[str]) -> None:
    """Prepares installed packages for a sandbox: removes bundled data, compiles them and makes them readable."""
    packages = site_packages(folder)
    for path in [path for pattern in remove for path in packages.glob(pattern)]:
        if path.is_dir():
            remove_tree(path)
        else:
            path.unlink(missing_ok=True)
    # A sandbox cannot write bytecode, and would compile pandas again at every start. The base Python does
    # it: the environment's own would run the packages' .pth files.
    if not environment.python.platform:
        with activity(f"Compiling the '{environment.name}' environment"):
            command = [str(environment.python.path), "-I", "-m", "compileall", "-qq", "-j0", str(packages)]
            # Some files never compile. But after Ctrl-C, which raises nothing in a thread, half would be left.
            if subprocess.run(command, capture_output=True, check=False).returncode < 0:
                raise InfrastructureError(f"Compiling '{environment.name}' was ended by a signal. Try again.")
    open_to_others(folder)


def site_packages(folder: Path) -> Path:
    (packages,) = folder.glob("lib/python*/site-packages")
    return packages


def _add_programs(name: str, folder: Path) -> None:
    """Puts a recipe's commands and its build script into the environment."""
    for command, line in _config(name).commands.items():
        file = folder / "bin" / command
        file.unlink(missing_ok=True)  # it may be a link to the host's Python, or a hard link into uv's cache
        file.write_text(_COMMAND.format(line=line.strip()))
        file.chmod(0o755)
    for script in _recipe(name).glob(BUILD_SCRIPT):
        shutil.copyfile(script, folder / BUILD_SCRIPT)


def _config(name: str) -> EnvironmentConfig:
    return EnvironmentConfig.read(_recipe(name) / "environment.toml")


def _recipe(name: str) -> Path:
    known = folders_with("environments", "environment.toml")
    if name not in known:
        raise ProctorError(
            f"There is no environment '{name}'.{did_you_mean(name, known)} Choose from: {', '.join(known)}."
        )
    return known[name]


def _uv(name: str, *arguments: str | Path) -> None:
    done = run_uv(*arguments)
    if done.returncode and "no usable wheels" in done.stderr:
        raise ProctorError(
            f"A package of the '{name}' environment has no wheel for this machine, and building one would run "
            f"its code outside a sandbox. Pin a version that has one. The installer said:\n{last_lines(done.stderr, 4)}"
        )
    if done.returncode:
        raise download_failure(f"the '{name}' environment", done.stderr)
