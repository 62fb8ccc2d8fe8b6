"""Inspecting Docker images, and building the images that hold Proctor's environments on first use."""

import json
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from proctor.core.cache import cached
from proctor.core.errors import InfrastructureError, ProctorError
from proctor.core.files import hash_value
from proctor.core.home import proctor_home
from proctor.core.progress import activity
from proctor.core.registry import Registry
from proctor.core.text import last_lines
from proctor.sandbox.docker.engine import LABEL, docker, engine
from proctor.sandbox.environments import BUILD_SCRIPT, BUILT, Environment
from proctor.sandbox.filesystem import LIBRARIES, SYSTEM_PATH
from proctor.sandbox.pythons import Python

DEFAULT_BASE = "python:3.12-slim-bookworm"

HIDDEN_FOLDERS = Registry[tuple[str, ...]]("list of hidden folders", "proctor.hidden_folders")
"""By benchmark, the folders in which its own images keep preparers and answers. Only built-in entries are read."""

_PREFIXES = ("/usr", "/usr/local", "/opt/conda")
_LIBRARIES = " ".join(f"{prefix}/lib/{name}" for prefix in _PREFIXES for name in LIBRARIES)
_SECRETS = " ".join(folder for name in HIDDEN_FOLDERS.builtin_names() for folder in HIDDEN_FOLDERS.get(name))
_PROBE = f"""libraries='{_LIBRARIES}'
for folder in $libraries; do [ -d $folder ] && [ "$(realpath $folder)" = $folder ] && echo "library $folder"; done
for tool in git curl; do command -v $tool >/dev/null || echo "lacks $tool"; done
for folder in {_SECRETS} /private; do [ -d $folder ] && echo "secret $folder"; done
[ -d /opt/conda/envs/agent/bin ] && echo "programs /opt/conda/envs/agent/bin"
for python in python3 python /opt/conda/bin/python; do
    $python -I -c '
import ctypes, os, platform, sys
assert sys.version_info >= (3, 8)
print("python", os.path.realpath(getattr(sys, "_base_executable", sys.executable)))
print("version %d.%d.%d" % sys.version_info[:3])
print("libc", platform.libc_ver()[1] if platform.libc_ver()[0] == "glibc" else "")
try: ctypes.CDLL("libgomp.so.1")
except OSError: print("lacks libgomp1")
' 2>/dev/null && exit
done
echo "lacks python3 libgomp1"
"""
_TOOLS = """\
USER 0
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    ca-certificates {packages} && rm -rf /var/lib/apt/lists/*
"""
# The base's own Python compiles, so that no package's code runs.
_ENVIRONMENT = """\
USER 0
COPY . {place}
RUN ["{python}", "-I", "-c", "import compileall; compileall.compile_dir('{place}/lib', quiet=2, workers=0)"]
"""
_MANYLINUX = (17, 28, *range(31, 41))
_CONTENT = "content:"
_SETTINGS = ("Env", "Entrypoint", "Cmd", "WorkingDir", "User", "Volumes")
_building = threading.RLock()


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    """The engine's id for it. Saving and loading can change it, since Docker's image stores hash differently."""
    digest: str
    """The hash of its layers and settings, which is the same on every engine. Plans record this."""
    variables: dict[str, str]
    python: Python | None
    missing_packages: list[str]
    """The Debian packages that it needs to have the tools that agents are promised."""
    secrets: list[str]
    """The folders in which other benchmarks' images keep their preparers and answers."""
    libraries: list[str]
    """The folders of its own Python and R packages, which bundle data sets."""


def is_local_image(name: str) -> bool:
    """Returns whether this machine has an image. Here and below, `name` may also be an id or a digest."""
    return _facts(name) is not None


def is_same_image(digest: str | None, recorded: str | None) -> bool:
    """Returns whether a plan's record names the image with this digest. Older plans hold the engine's id."""
    if digest == recorded or not digest or not recorded:
        return digest == recorded
    facts = _facts(recorded)
    return facts is not None and _digest(facts) == digest


def save(digest: str, file: Path) -> None:
    if (done := docker("save", "--output", file, "--", inspect(digest).id)).returncode:
        raise InfrastructureError(f"The image {digest} could not be saved. Docker said:\n{last_lines(done.stderr, 2)}")


def load(file: Path) -> None:
    if (done := docker("load", "--quiet", "--input", file)).returncode:
        raise InfrastructureError(f"An image could not be loaded. Docker said:\n{last_lines(done.stderr, 2)}")


@cache
def inspect(name: str) -> Image:
    """Returns what an image contains, after pulling it if this machine does not have it."""
    if (found := _facts(name)) is None:
        if name.startswith(_CONTENT):
            raise ProctorError(f"The image {name} is not on this machine. Bring it back with `docker load`.")
        with activity(f"Pulling the image {name}"):
            pulled = docker("pull", "--quiet", "--", name)
        if (found := _facts(name)) is None:
            raise ProctorError(
                f"The image '{name}' is not on this machine, and could not be pulled. Check its name and the "
                f"network, or name a local one with --base-image. Docker said:\n{last_lines(pulled.stderr, 2)}"
            )
    digest, settings = _digest(found), (found.get("Config") or {}).get("Env") or []
    folder = proctor_home() / "environments" / f"image-{hash_value([digest, _PROBE])[:12]}"
    lines = (cached(folder, lambda partial: _probe(name, found["Id"], partial)) / "probe").read_text().splitlines()
    said = [line.partition(" ")[::2] for line in lines]
    facts, python = dict(said), None
    if "python" in facts:
        minors = [minor for minor in _MANYLINUX if facts["libc"] and minor <= int(facts["libc"].split(".")[1])]
        platform = (
            f"{engine().machine}-manylinux_2_{minors[-1]}" if minors else f"{engine().machine}-unknown-linux-musl"
        )
        python = Python(Path(facts["python"]), facts["version"], platform)
    variables = {"PATH": SYSTEM_PATH} | dict(each.partition("=")[::2] for each in settings)
    if "programs" in facts:  # a benchmark's image may keep its libraries in a conda environment that nothing activates
        variables["PATH"] = f"{facts['programs']}:{variables['PATH']}"
    missing, secrets, libraries = (
        [word for key, rest in said if key == kind for word in rest.split()] for kind in ("lacks", "secret", "library")
    )
    return Image(name, found["Id"], digest, variables, python, missing, secrets, libraries)


def with_tools(base: Image) -> Image:
    """Returns the base image with Python, git, curl and OpenMP added. No other build step needs the network."""
    if not base.missing_packages:
        return base
    return _built("base", base, _TOOLS.format(packages=" ".join(base.missing_packages)), None)


def with_environment(base: Image, environment: Environment, place: str) -> Image:
    steps = _ENVIRONMENT.format(place=place, python=environment.python.path)
    if (environment.folder / BUILD_SCRIPT).exists():
        steps += f"RUN mkdir {place}/{BUILT} && {place}/bin/python {place}/{BUILD_SCRIPT} {place}/{BUILT}\n"
    return _built(environment.name, base, steps, environment.folder)


def _facts(name: str) -> dict[str, Any] | None:
    """Returns what Docker says of an image, if it is here."""
    if not name.startswith(_CONTENT):
        return next(iter(_inspected([name])), None)
    ids = set(docker("images", "--all", "--quiet", "--no-trunc", timeout=60).stdout.split())
    return next((facts for facts in _inspected(sorted(ids)) if _digest(facts) == name), None)


def _inspected(names: list[str]) -> list[dict[str, Any]]:
    """Returns Docker's description of each of these images that this machine has."""
    return list(json.loads(docker("image", "inspect", "--", *names, timeout=60).stdout.strip() or "[]"))


def _digest(facts: dict[str, Any]) -> str:
    # Engines differ in whether they leave out an empty setting.
    settings = [(facts.get("Config") or {}).get(name) or None for name in _SETTINGS]
    return _CONTENT + hash_value([facts["Architecture"], (facts.get("RootFS") or {}).get("Layers"), settings])


def _probe(name: str, image_id: str, folder: Path) -> None:
    options = ["--rm", "--network=none", "--cap-drop=ALL", "--user=65534", f"--label={LABEL}", "--entrypoint=sh"]
    done = docker("run", *options, image_id, "-c", _PROBE, timeout=300)
    if done.returncode:
        raise ProctorError(f"The image '{name}' cannot run `sh`. Name another. Docker said:\n{last_lines(done.stderr)}")
    (folder / "probe").write_text(done.stdout)


def _built(what: str, base: Image, steps: str, context: Path | None) -> Image:
    name, older_name = (
        f"proctor-{what.lower().strip('._-')}:{hash_value([key, steps, context and context.name])[:12]}"
        for key in (base.digest, base.id)
    )
    with _building:
        return _build_once(name, older_name, f"FROM {base.name}\n{steps}", context)


@cache
def _build_once(name: str, older_name: str, recipe: str, context: Path | None) -> Image:
    """Builds an image unless it exists. One under `older_name` is reused, since stored runs resume only in that."""
    locks = proctor_home() / "environments"
    locks.mkdir(parents=True, exist_ok=True)
    with FileLock(locks / f"{name.replace(':', '-')}.building"):
        if _facts(name) is None and docker("tag", older_name, name, timeout=60).returncode:
            where: list[str | Path] = ["--network=none", "--file=-", context] if context else ["-"]
            with activity(f"Building the image {name}"):
                done = docker("build", "--force-rm", f"--label={LABEL}", f"--tag={name}", *where, text=recipe)
            if done.returncode:
                fix = "" if context else " Check the network, or name a base with Python, git, curl and libgomp."
                if context and engine().is_snap:
                    fix = " Snap's Docker reads only your home, and no hidden folder: set PROCTOR_HOME to ~/proctor."
                raise ProctorError(
                    f"Could not build {name}.{fix} Docker said:\n{last_lines(done.stdout + done.stderr)}"
                )
    return inspect(name)
