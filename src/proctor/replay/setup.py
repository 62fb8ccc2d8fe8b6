"""Preparing what a stored plan names, when the plan is untrusted.

The plan decides what runs inside the sandbox. It decides nothing that the host reads, fetches or builds.
"""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from proctor.agents.agent import load_agent
from proctor.agents.weights import find_staged
from proctor.core.catalogs import folders_with
from proctor.core.errors import ProctorError
from proctor.core.files import files_in, hash_file, hash_folder
from proctor.core.home import CATALOG, proctor_home
from proctor.core.schemas import read_text
from proctor.core.text import quoted
from proctor.core.untrusted import copy_plain_files
from proctor.records.folder import AGENT, Run
from proctor.records.local_tasks import UnavailableError
from proctor.records.plan import Plan, PlannedTask
from proctor.runner.context import ReadyTask
from proctor.runner.setup import install_agent, ready_as_planned
from proctor.sandbox.environments import Environment
from proctor.sandbox.protocol import Job, Sandbox
from proctor.sandbox.registry import isolating_sandbox
from proctor.sandbox.wrapper import wrap_sandbox
from proctor.tasks.names import is_plain_name
from proctor.verification.inventory import is_os_metadata
from proctor.verification.task_locator import TaskLocator

_MAX_AGENT_SIZE = 2 * 2**30
_MOST_OF_MACHINE = 0.9
_MOST_PROCESSES = 32768
_HASH = r"--hash[= ]sha256:[0-9a-f]{64}"
_PLAIN_PIN = re.compile(
    rf"([a-z0-9][\w.-]*(\[[\w ,.-]*\])? *===? *[\w.!+]+( *;([\w '\"<>=!~.*()]|-(?!-))*)?)?( *{_HASH})*", re.I | re.A
)


def guarded(sandbox: Sandbox, hidden: Sequence[Path]) -> Sandbox:
    """Wraps a sandbox so that no job sees the stored run, has the host's network, or may take the whole machine."""

    def guard(job: Job) -> Job:
        room = int(shutil.disk_usage(proctor_home()).free * _MOST_OF_MACHINE)
        memory = int(psutil.virtual_memory().total * _MOST_OF_MACHINE)
        most = {"memory": memory, "disk": room, "log": room, "processes": _MOST_PROCESSES}
        limits = job.limits.model_copy(update={name: min(getattr(job.limits, name), most[name]) for name in most})
        return replace(job, limits=limits, hidden=[*job.hidden, *hidden], host_network=False)

    return wrap_sandbox(sandbox, guard)


def real_sandbox(plan: Plan, chosen: str | None) -> Sandbox:
    """Returns an isolating sandbox: the user's choice, or else the plan's if it works here."""
    return isolating_sandbox(chosen, plan.sandbox, needs_images=bool(plan.image or plan.agent.image))


def ready_again(plan: Plan, planned: PlannedTask, locator: TaskLocator) -> ReadyTask:
    """Makes a planned task ready. Raises ProctorError if the task or its data is not here, or not the same."""
    try:
        found = locator.prepared(planned, locator.matching(planned))
    except UnavailableError as error:
        raise ProctorError(str(error)) from None
    if found.data.digest != planned.data_digest:
        raise ProctorError("The task's data here is not the data that it ran on. Name that task with --task.")
    ready = ready_as_planned(found.task, plan, planned, locator.sandbox)
    if ready.planned.environment not in plan.environments:
        raise ProctorError("Its plan does not describe the task's environment. Restore plan.json from a copy.")
    return ready


def copy_agent(run: Run, target: Path) -> None:
    copy_plain_files(run.path / AGENT, target, max_size=_MAX_AGENT_SIZE)
    agent = run.plan.agent
    if hash_folder(target) != agent.digest:  # perhaps only by what packing it has left there
        for file in [file for file in files_in(target) if is_os_metadata(file.name)]:
            file.unlink()
    if hash_folder(target) != agent.digest:
        raise ProctorError(f"The folder '{AGENT}' is not the one that the plan names. Restore it from a copy.")
    if agent.gets_solutions:
        reference = load_agent(CATALOG / "agents" / "reference").config
        if (agent.command, agent.install, set(agent.env)) != (reference.command, None, set(reference.env)):
            raise ProctorError("Its plan asks for the task's solutions, which only the agent 'reference' gets.")


def agent_environment(plan: Plan, folder: Path, sandbox: Sandbox) -> Environment | None:
    """Installs the agent from this machine's own index. Only a catalogue agent's pins may name another source."""
    if not plan.agent.install:
        return None
    pins = folder / "requirements.txt"
    if not is_plain_name(plan.agent.name) or not pins.is_file():
        raise ProctorError("Its plan installs an agent that has no plain name, or no requirements.txt.")
    known = (each / pins.name for each in folders_with("agents", "agent.toml").values())
    if hash_file(pins) not in (hash_file(file) for file in known if file.is_file()):
        # Line by line, since installers disagree on whether a comment can be continued.
        for line in read_text(pins).splitlines():
            if not _PLAIN_PIN.fullmatch(said := re.sub(r"(^|\s)#.*", "", line).removesuffix("\\").strip()):
                raise ProctorError(
                    f"The agent's requirements.txt has {quoted(said, 80)}, and a stored run may not choose where "
                    f"this machine downloads from. If you trust it, copy the run's '{AGENT}' into a folder that "
                    "PROCTOR_CATALOGS names."
                )
    return install_agent(plan.agent.name, folder, plan.agent.install, sandbox)


def local_image(plan: Plan) -> str | None:
    """Returns the digest of the plan's image, which must be here: none is pulled, or built from the run's files."""
    if not (plan.image or plan.agent.image):
        return None
    from proctor.sandbox.docker.images import is_local_image

    digest = plan.agent.image or next((each.image for each in plan.environments.values()), None) or ""
    with suppress(ProctorError):
        if re.fullmatch(r"(sha256|content):[0-9a-f]{64}", digest) and is_local_image(digest):
            return digest
    raise ProctorError(
        f"It ran in the image {quoted(plan.image or plan.agent.name, 80)} ({quoted(digest, 72)}), which is not on "
        "this machine. If you trust it, get it with `docker pull` or `docker load`."
    )


def staged_weights(plan: Plan) -> dict[str, Path]:
    """Finds the plan's weights among those staged here, by digest: an origin could name any folder of the host."""
    folders = {}
    for weights in plan.weights:
        if not (folder := find_staged(weights.digest)) or not re.fullmatch(r"\w[\w.-]*", weights.name):
            raise ProctorError(
                f"It used the weights {quoted(weights.origin, 120)}, which are not staged on this machine. "
                "If an agent may read them, stage them with `proctor run TASK --agent sample --weights WEIGHTS`."
            )
        folders[weights.name] = folder
    return folders
