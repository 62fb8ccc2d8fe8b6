"""An agent's image: built from its own Dockerfile on first use, and started under a /home that is a mount."""

import logging
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from string import Template

from proctor.contrib.benchmarks.mle_bench.agent import MleBenchAgent
from proctor.core.errors import ProctorError
from proctor.core.files import files_in, hash_folder, hash_value, open_to_others
from proctor.core.home import proctor_home
from proctor.core.locks import locked
from proctor.core.progress import activity
from proctor.core.schemas import read_text
from proctor.core.text import last_lines
from proctor.sandbox.docker.engine import LABEL, docker
from proctor.sandbox.docker.images import inspect

_BASE = "mlebench-env"
_ARGUMENTS = {f"{name.upper()}_DIR": f"/home/{name}" for name in ("submission", "logs", "code", "agent")}
_ARG = re.compile(r"\s*ARG\s+(\w+)=(\S+)\s*", re.IGNORECASE)
_FROM = re.compile(r"\s*FROM\s+(?:--\S+\s+)*(\S+)(?:\s+AS\s+(\S+))?\s*", re.IGNORECASE)
_KEPT = "/opt/proctor-agent"
# The image's /home is set aside for the attempt to copy, links and all, so the host never unpacks an image.
# /mlebench is their whole checkout, with each task's preparer and any data that was in it.
_LAST_STEPS = f"""

USER 0
RUN ["/bin/sh", "-c", "mkdir -p {_KEPT} /home && pwd > {_KEPT}/workdir && cp -a /home {_KEPT}/home && \
cd {_KEPT}/home && rm -rf data weights instructions.txt instructions_obfuscated.txt validate_submission.sh \
/mlebench /private && mkdir -p nonroot && chmod -R a+rX,u+w {_KEPT}"]
"""

_log = logging.getLogger(__name__)


def in_own_home(command: str) -> str:
    """Wraps a command to run among the files, and in the working folder, that the Dockerfile left."""
    return f'cp -RPp {_KEPT}/home/. /home && cd "$(cat {_KEPT}/workdir)" && {command}'


def ensure_image(agent: MleBenchAgent, context: Path, prebuilt: str | None) -> str:
    """Returns the image's digest. It is built from `context`, a copy of the agent's folder, or else from `prebuilt`."""
    if prebuilt:
        inspect(prebuilt)
    recipe = f"FROM {prebuilt}" if prebuilt else read_text(agent.dockerfile)
    bases = [_ensure_base(name, agent) for name in _bases(recipe)]
    runnable = [file.relative_to(context).as_posix() for file in files_in(context) if file.stat().st_mode & 0o100]
    key = hash_value([recipe, _LAST_STEPS, bases, None if prebuilt else [hash_folder(context), runnable]])[:12]
    name = f"proctor-agent-{'-'.join(re.findall('[a-z0-9]+', agent.folder.name.lower()))[:60] or 'own'}:{key}"
    _log.info("The image of the agent %r is %s", agent.id, name)
    locks = proctor_home() / "environments"
    locks.mkdir(parents=True, exist_ok=True)
    with locked(locks / f"{name.replace(':', '-')}.building"):
        if not (facts := _local_image(name)):
            open_to_others(context)
            # Their base is amd64 on any machine, and Docker would look for one of the machine's own kind.
            options = [f"--platform={platform}" for _, platform in bases[-1:]]
            options += [f"--build-arg={key}={value}" for key, value in _ARGUMENTS.items()]
            options += ["--force-rm", f"--label={LABEL}", f"--tag={name}", "--file=-"]
            with activity(f"Building the image of the agent '{agent.id}'"):
                done = docker("build", *options, context, text=recipe + _LAST_STEPS)
            if done.returncode or not (facts := _local_image(name)):
                raise ProctorError(
                    f"Could not build the image of '{agent.id}'. Fix {prebuilt or agent.dockerfile}, or check the "
                    f"network. Docker said:\n{last_lines(done.stdout + done.stderr, 12)}"
                )
    if not (image := inspect(facts[0])).python:
        raise ProctorError(f"The image of '{agent.id}' has no Python from 3.8 on, which a sandbox needs. Add one.")
    return image.digest


def _bases(recipe: str) -> Iterator[str]:
    """Yields the images that a Dockerfile's stages start from."""
    defaults: dict[str, str] = {}
    stages = {"scratch"}
    for line in re.sub(r"\\[ \t]*\n", " ", recipe).splitlines():
        if found := _ARG.fullmatch(line):
            defaults.setdefault(found[1], found[2].strip("\"'"))
        elif found := _FROM.fullmatch(line):
            name = Template(found[1]).safe_substitute(defaults)
            if name.lower() not in stages and "$" not in name:
                yield name
            stages.add((found[2] or "").lower())


def _ensure_base(name: str, agent: MleBenchAgent) -> tuple[str, str]:
    if facts := _local_image(name):
        return facts
    if name.partition(":")[0] == _BASE:  # it is in no registry, so whatever a pull found would be untrusted
        checkouts = [parent for parent in agent.folder.parents if (parent / "environment" / "Dockerfile").is_file()]
        where = shlex.quote(str(checkouts[0])) if checkouts else "YOUR-MLE-BENCH-CHECKOUT"
        raise ProctorError(
            f"The agent '{agent.id}' is built on the image {name}, which is not on this machine. Build it first:\n"
            f"  cd {where} && docker build --platform=linux/amd64 -t {name} -f environment/Dockerfile .\n"
            "Add --build-arg INSTALL_HEAVY_DEPENDENCIES=false for a small one, without torch and the like."
        )
    with activity(f"Pulling the image {name}"):
        pulled = docker("pull", "--quiet", "--", name)
    if facts := _local_image(name):
        return facts
    raise ProctorError(
        f"{agent.dockerfile} starts from the image '{name}', which is not on this machine and could not be pulled. "
        f"Build it, or check its name and the network. Docker said:\n{last_lines(pulled.stderr, 2)}"
    )


def _local_image(name: str) -> tuple[str, str] | None:
    """Returns an image's digest and platform, or None if it is not on this machine."""
    done = docker("image", "inspect", "--format={{.Id}} {{.Os}}/{{.Architecture}}", "--", name, timeout=60)
    digest, _, platform = done.stdout.strip().partition(" ")
    return None if done.returncode else (digest, platform)
