"""Running a job in a container."""

import csv
import io
import os
from contextlib import closing
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.sandbox.docker.container import Container
from proctor.sandbox.docker.engine import engine
from proctor.sandbox.docker.images import DEFAULT_BASE, Image, inspect, with_environment, with_tools
from proctor.sandbox.environments import Environment
from proctor.sandbox.filesystem import (
    AGENT_ENVIRONMENT,
    ENVIRONMENT,
    chown_tree,
    clear_mount_points,
    etc_files,
    prepare_scratch,
    spare_user,
    text_files,
)
from proctor.sandbox.limits import SUPERVISED, Enforcement, Limit
from proctor.sandbox.monitors import Monitor, disk_monitor
from proctor.sandbox.protocol import Diagnostic, Job, Outcome, Sandbox
from proctor.sandbox.pythons import Python, python_range
from proctor.sandbox.seccomp import system_call_filter
from proctor.sandbox.supervisor import supervise

_OLDEST_PYTHON = ">=3.11"
_LEAST_MEMORY = 32 * 2**20


class Docker(Sandbox):
    """Runs each job in a container, on `base_image` or else the image that PROCTOR_BASE_IMAGE names."""

    name = "docker"
    isolates = True
    runs_images = True

    def __init__(self, base_image: str | None = None) -> None:
        self.base_image: str = base_image or os.environ.get("PROCTOR_BASE_IMAGE") or DEFAULT_BASE

    def check(self) -> None:
        engine()

    def diagnose(self) -> list[Diagnostic]:
        try:
            found = engine()
        except ProctorError as error:
            return [Diagnostic("sandbox", "failed", f"not available. {error}")]
        enforced = {"memory": found.limits_memory, "processes": found.limits_processes, "CPU": found.limits_cores}
        answers = f"{'Podman' if found.is_podman else 'Docker'} {found.version} answers"
        if unenforced := [name for name in enforced if not enforced[name]]:
            return [Diagnostic("sandbox", "warning", f"{answers}, but cannot limit {' or '.join(unenforced)}")]
        return [Diagnostic("sandbox", "ok", f"{answers}; images are built on {self.base_image}")]

    def enforcement(self) -> dict[Limit, Enforcement]:
        return {
            **SUPERVISED,
            "memory": "cgroup" if engine().limits_memory else "none",
            "processes": "cgroup" if engine().limits_processes else "none",
            "cores": "cgroup" if engine().limits_cores or engine().pins_cores else "none",
        }

    @property
    def shares_pipes(self) -> bool:
        return engine().is_native

    def python(self, versions: str | None = None) -> Python:
        python, wanted = self._base().python, python_range(versions or _OLDEST_PYTHON)
        if not python or not wanted.contains(python.version, prereleases=True):
            raise ProctorError(
                f"This needs Python {wanted}, and the image '{self.base_image}' has "
                f"{python.version if python else 'none'}. Name another with --base-image, such as {DEFAULT_BASE}."
            )
        return python

    def image(self, environment: Environment, agent_environment: Environment | None = None) -> str:
        return self._image(environment, agent_environment).digest

    def base_digest(self) -> str:
        return inspect(self.base_image).digest

    def memory(self) -> int:
        return engine().memory

    def run(self, job: Job) -> Outcome:
        image = inspect(job.image) if job.image else self._image(job.environment, job.agent_environment)
        if not image.python:
            raise ProctorError(f"The image '{image.name}' has no Python from 3.8 on, which a sandbox needs. Add one.")
        # A rootless engine's root is the user, and no other of its users could write to the job's folders.
        user = 0 if engine().is_rootless else os.geteuid() or spare_user()
        hidden = image.secrets if job.image else image.secrets + image.libraries
        empty = "ro,notmpcopyup" if engine().is_podman else "ro"  # Podman would fill it with what it covers
        options = [*confinement(job, user), *_mounts(job, user), *(f"--tmpfs={each}:{empty}" for each in hidden)]
        if os.geteuid() == 0:
            chown_tree(job.scratch, user)
        path = image.variables["PATH"] if job.image else f"{ENVIRONMENT}/bin:{image.variables['PATH']}"
        # Claude Code will not run unattended as root, unless it is told that it is in a sandbox.
        as_root = {} if user else {"IS_SANDBOX": "1"}
        spec = {
            "command": list(job.command),
            "variables": image.variables | as_root | job.all_variables(path, AGENT_ENVIRONMENT),
            "workdir": job.workdir,
            "ports": list(job.ports),
            "disk": job.limits.disk,
            "has_cgroups": engine().limits_memory,
            "filter": (system_call_filter(engine().machine) or b"").hex(),
        }
        with closing(Container(options, image.id, image.python.path, job.ports)) as container:
            if job.take_cpu_meter:
                job.take_cpu_meter(container.cpu_seconds)
            container.start(spec)
            return supervise(
                job,
                container,
                output=container.output,
                listeners={},
                monitors=[Monitor(lambda: container.limit), disk_monitor(job, lambda: container.unlinked_bytes)],
                end_all=container.end,
                has_ended=container.has_ended,
            )

    def _base(self) -> Image:
        engine()
        return with_tools(inspect(self.base_image))

    def _image(self, environment: Environment, agent_environment: Environment | None) -> Image:
        image = with_environment(self._base(), environment, ENVIRONMENT)
        return with_environment(image, agent_environment, AGENT_ENVIRONMENT) if agent_environment else image


def confinement(job: Job, user: int) -> list[str]:
    """Returns the options of `docker run` that isolate a job and apply its limits."""
    memory = max(job.limits.memory, _LEAST_MEMORY)
    options = [f"--user={user}:{user}", "--cap-drop=ALL", "--read-only"]
    if not engine().is_snap:  # AppArmor would start no program; the first process sets it for the command in any case
        options.append("--security-opt=no-new-privileges")
    if engine().is_podman:  # it would add folders that no monitor sees, and the host's proxy settings
        options += ["--read-only-tmpfs=false", "--http-proxy=false", "--image-volume=ignore"]
    options += ["--network=host"] if job.host_network else ["--network=none", "--hostname=sandbox"]
    # Shared memory counts toward the limit on memory, and needs none of its own.
    options += ["--workdir=/", "--ipc=private", f"--shm-size={2 * memory}"]
    if engine().limits_memory:
        options += [f"--memory={memory}", f"--memory-swap={memory}"]
    if engine().limits_processes:
        options.append(f"--pids-limit={job.limits.processes}")
    if job.cores and engine().pins_cores and max(job.cores) < engine().cores:
        options.append(f"--cpuset-cpus={','.join(map(str, job.cores))}")
    elif job.cores and engine().limits_cores:  # as much time as they have, on whichever cores
        options.append(f"--cpus={min(len(job.cores), engine().cores)}")
    if job.gpus and engine().is_podman:
        options += [f"--device=nvidia.com/gpu={gpu.uuid}" for gpu in job.gpus]
    elif job.gpus:
        options.append(f"--gpus={_fields('device=' + ','.join(gpu.uuid for gpu in job.gpus))}")
    else:  # an image may ask for them all, and NVIDIA's runtime be the default
        options.append("--env=NVIDIA_VISIBLE_DEVICES=void")
    return options


def _mounts(job: Job, user: int) -> list[str]:
    texts = {name: text for name, text in etc_files(user).items() if name != "/etc/hosts" or not job.host_network}
    prepare_scratch(job.scratch, job.workdir)
    mounts = {**job.mounts, **text_files(job.scratch, {**texts, **job.texts})}
    clear_mount_points(job.scratch, mounts, ())
    # Docker would make each mount point as root, and the user could then not remove it.
    for target, source in mounts.items():
        if target.startswith("/home/") and not os.path.lexists(point := job.scratch / target.lstrip("/")):
            point.parent.mkdir(parents=True, exist_ok=True)
            (point.mkdir if source.is_dir() else point.touch)()
    binds = [_bind(job.home, "/home"), _bind(job.scratch / "tmp", "/tmp")]
    return binds + [_bind(source, target, "readonly") for target, source in mounts.items()]


def _bind(source: Path, target: str, *flags: str) -> str:
    return f"--mount={_fields('type=bind', f'source={source.resolve()}', f'target={target}', *flags)}"


def _fields(*fields: str) -> str:
    """Joins the fields of an option, which Docker reads as a line of CSV."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(fields)
    return line.getvalue()
