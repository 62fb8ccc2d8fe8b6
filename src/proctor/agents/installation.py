"""An agent's own environment, from the requirements.txt in its folder."""

import logging
import re
import shlex
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_file, hash_value
from proctor.core.schemas import read_prose
from proctor.records.plan import Install
from proctor.sandbox.environments import (
    Environment,
    bundled_data,
    finalize_environment,
    install_packages,
    locate_environment,
    site_packages,
)
from proctor.sandbox.pythons import Python, ensure_python

_log = logging.getLogger(__name__)

_PIN = re.compile(r"[\w.-]+\s*(\[[^]]*\])?\s*(===?\s*[\w.!+-]+|@\s*https://\S+\.whl(#\S+)?)\s*(;.*|--hash.*)?")
_INDEX = re.compile(r"--(extra-)?index-url[= ]\S+")


def ensure_agent_environment(name: str, folder: Path, install: Install, python: Python | None = None) -> Environment:
    """Builds the agent's environment unless it is cached. A copy of `folder`, such as a run's, finds the same one."""
    requirements = folder.absolute() / "requirements.txt"
    if not requirements.is_file():
        raise ProctorError(f"Agent '{name}' has [install] but no {requirements}. {_how_to_pin(folder)}")
    for line in _lines(requirements):
        if not (_PIN.fullmatch(line) or _INDEX.fullmatch(line)):
            raise ProctorError(f"{requirements} has '{line}', which is not one exact version. {_how_to_pin(folder)}")
    for pattern in install.remove:
        _check_pattern(name, pattern)
    remove = [*bundled_data("standard"), *install.remove]
    excluded = _excluded(folder)
    digest = hash_value([hash_file(requirements), remove, excluded])
    python = python or ensure_python(install.python)
    environment = locate_environment(f"agent-{name}", digest, python)

    def build(partial: Path) -> None:
        _log.info("Installing the packages of the agent %r", name)
        install_packages(environment, partial, requirements)
        if unmet := _unmet(site_packages(partial), python, excluded):
            more = f", and {len(unmet) - 3} more" if len(unmet) > 3 else ""
            raise ProctorError(f"{requirements} is not complete: {', '.join(unmet[:3])}{more}. {_how_to_pin(folder)}")
        finalize_environment(environment, partial, remove)

    cached(environment.folder, build)
    return environment


def _how_to_pin(folder: Path) -> str:
    excludes = " --excludes excludes.txt" if (folder / "excludes.txt").is_file() else ""
    return (
        "List what the agent needs in requirements.in, and pin it with all its dependencies:\n"
        f"  cd {shlex.quote(str(folder))} && uv pip compile requirements.in{excludes} --universal -o requirements.txt"
    )


def _lines(file: Path) -> list[str]:
    """Returns the lines of a requirements file, without comments and blank lines."""
    text = read_prose(file).replace("\\\n", " ")
    return [line for raw in text.splitlines() if (line := re.sub(r"(^|\s)#.*", "", raw).strip())]


def _check_pattern(name: str, pattern: str) -> None:
    # What it matches is deleted on the host.
    parts = PurePosixPath(pattern).parts
    if not parts or pattern.startswith("/") or any(part == ".." or ("**" in part and part != "**") for part in parts):
        raise ProctorError(
            f"Agent '{name}' has '{pattern}' in [install] remove. Give a pattern under site-packages, "
            "such as 'package/data/**/*.csv'."
        )


def _excluded(folder: Path) -> list[str]:
    """Returns the dependencies that the author left out on purpose."""
    from packaging.utils import canonicalize_name

    file = folder / "excludes.txt"
    lines = _lines(file) if file.is_file() else []
    return sorted({canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines})


def _unmet(packages: Path, python: Python, excluded: list[str]) -> list[str]:
    """Lists the requirements that are not met. `uv pip check` will not do: it may start the environment's Python."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    installed = {canonicalize_name(each.name): each for each in distributions(path=[str(packages)])}
    machine = {"python_full_version": python.version, "python_version": python.version.rpartition(".")[0]}
    wanted = [(name, "") for name in sorted(installed)]
    unmet: list[str] = []
    for name, extra in wanted:  # it grows, by the extras that packages ask of each other
        for text in installed[name].requires or []:
            try:
                need = Requirement(text)
            except InvalidRequirement:
                continue  # old packages have some, which installers forgive
            other = canonicalize_name(need.name)
            if other in excluded or (need.marker and not need.marker.evaluate({**machine, "extra": extra})):
                continue
            if other in installed and need.specifier.contains(installed[other].version, prereleases=True):
                wanted += [(other, each) for each in sorted(need.extras) if (other, each) not in wanted]
            else:
                unmet.append(f"{name} needs {other}{need.specifier}")
    return list(dict.fromkeys(unmet))
