"""The base class of sandboxes, the job that a sandbox runs, and its outcome."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

from proctor.core.errors import ProctorError
from proctor.core.masking import Writable
from proctor.sandbox.environments import Environment
from proctor.sandbox.gpus import Gpu
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.sandbox.pythons import Python, ensure_python, running_python

Accept = Callable[[socket.socket], None]
"""Takes over a connection that the job made, without blocking."""
CpuMeter = Callable[[], float]
"""Returns the processor time that a job has used so far, with all its threads and children, in seconds."""


@dataclass(frozen=True)
class Job:
    """One command to run. Paths in the command, variables and texts are those inside the sandbox."""

    command: Sequence[str]
    scratch: Path
    """A host folder for this job alone. Its subfolder `home` is the job's `/home`, which the caller reads later."""
    log: Path
    """The host file to which standard output and error are appended."""
    environment: Environment
    """The task's Python environment: read-only, and first on PATH."""
    limits: Limits
    agent_environment: Environment | None = None
    """The agent's own environment: read-only, named by the variable AGENT_ENV, and not on PATH."""
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """Read-only files and folders, by their path under `/home`."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """Read-only files made from text, by their path under `/home`. One that starts `#!` can be run."""
    variables: Mapping[str, str] = field(default_factory=dict)
    workdir: str = "/home"
    ports: Mapping[int, Accept] = field(default_factory=dict)
    """Ports on the sandbox's own loopback that the harness answers."""
    host_network: bool = False
    """Only for a `prepare.py` that downloads; never for an agent."""
    hidden: Sequence[Path] = ()
    """Host folders that must stay out of sight even if they are among the system's files."""
    should_stop: Callable[[], bool] = lambda: False
    """Is polled while the job runs, which is ended once it returns true."""
    cores: Sequence[int] = ()
    """The numbers of the CPU cores that the job is pinned to. If empty, it may use all."""
    gpus: Sequence[Gpu] = ()
    image: str | None = None
    """The user's own image, which replaces the environments. Only a sandbox that `runs_images` is given one."""
    log_filter: Callable[[BinaryIO], AbstractContextManager[Writable]] = nullcontext
    """Wraps the opened log, and so sees all output before it is stored."""
    take_cpu_meter: Callable[[CpuMeter], None] | None = None
    """Is called before the command starts, with a function that returns the job's processor time so far."""
    counts_cpu_time: bool = False
    """Whether its time limit counts processor time. Wall-clock time is then capped at WALL_FACTOR times the limit."""
    may_trap_signals: bool = True
    """Whether the command might exit with 0 on a signal. If not, the host does not wait to rule out a signal."""

    def all_variables(self, path: str, agent_environment: str) -> dict[str, str]:
        """Returns the job's complete environment variables: the standard ones, overridden by `variables`.

        Args:
            path: The value of PATH inside the sandbox.
            agent_environment: Where the sandbox has put the agent's environment.
        """
        given = {"PATH": path, "HOME": "/home", "USER": "agent", "LANG": "C.UTF-8"}
        if self.agent_environment:
            given["AGENT_ENV"] = agent_environment
        if self.gpus:
            given["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in self.gpus)
        return given | dict(self.variables)

    @property
    def home(self) -> Path:
        """The host folder that the job sees as `/home`."""
        return self.scratch / "home"


@dataclass(frozen=True)
class Outcome:
    """How a job ended."""

    seconds: float
    exit_code: int | None
    """The command's exit status, or 128 plus the signal that killed it. None if the host ended the job."""
    limit: Limit | None = None
    """The limit that it reached."""

    @property
    def stopped(self) -> bool:
        """Whether it was ended because `should_stop` said so."""
        return self.exit_code is None and self.limit is None

    def describe(self, limits: Limits) -> str:
        """Returns words that complete "The job ...", given the `limits` that it ran under."""
        if self.limit:
            return f"reached the {self.limit} limit of {limits.describe(self.limit)}"
        return "was stopped" if self.stopped else f"exited with status {self.exit_code}"


@dataclass(frozen=True)
class Diagnostic:
    """One line of `proctor doctor`. The `detail` of a warning or a failure says how to fix it."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


class Sandbox(ABC):
    """Runs jobs: agents, their programs, and tasks' scripts. Register a subclass in the group `proctor.sandboxes`.

    Proctor calls the class without arguments, or with `base_image=` if it `runs_images` and the user names one.
    The capabilities `isolates`, `binds_mounts` and `runs_images` are class attributes. Implement `run` and
    `enforcement`; the other members have defaults for a sandbox that runs this machine's programs and uses no images.
    """

    name: str = "unnamed"
    """The name under which it is registered. Proctor sets it."""
    isolates: bool = False
    """Whether a job is kept from the host's files, variables, processes and network, except for what `Job` gives it.

    If not, its runs are never ranked, and it is used neither on a cluster nor to replay a stored run.
    """
    binds_mounts: bool = True
    """Whether `Job.mounts` are read-only mounts that can be nested. If not, they are links to the host's files."""
    runs_images: bool = False
    """Whether it runs images of this machine's Docker engine, and so accepts `Job.image` and `--base-image`."""
    base_image: str | None = None
    """The container image that task images are built from; None if this back end uses no images."""

    @property
    def shares_pipes(self) -> bool:
        """Whether two jobs can talk through a FIFO in a folder that both have mounted."""
        return True

    @abstractmethod
    def run(self, job: Job) -> Outcome:
        """Runs a job under its limits, and returns once none of its processes is left. Several threads call it at once.

        Args:
            job: The command, and all that it is given.

        Returns:
            How the job ended. An exit status is always the command's own.

        Raises:
            InfrastructureError: If the host fails: the command cannot be started, or the job is ended from outside.
                If `job.should_stop()` is true by then, the outcome is `stopped` instead.
        """

    @abstractmethod
    def enforcement(self) -> dict[Limit, Enforcement]:
        """Returns how each of the six limits is enforced on this machine, with "none" for one that is not."""

    def check(self) -> None:
        """Checks that it can run jobs on this machine. It is called often, so a slow check should be cached.

        Raises:
            ProctorError: If it cannot. The message says how to fix that.
        """
        return

    def diagnose(self) -> list[Diagnostic]:
        """Returns its lines for `proctor doctor`. The first is named "sandbox"; if that failed, no attempt is tried."""
        try:
            self.check()
        except ProctorError as error:
            return [Diagnostic("sandbox", "failed", str(error))]
        if not self.isolates:
            return [Diagnostic("sandbox", "warning", f"{self.name}: agents run as you, and are never ranked")]
        return [Diagnostic("sandbox", "ok", f"{self.name} starts")]

    def memory(self) -> int:
        """Returns the bytes of memory that all its jobs together can use."""
        from proctor.sandbox.cgroups import usable_memory

        return usable_memory()

    def python(self, versions: str | None = None) -> Python:
        """Returns the interpreter that its environments are made from.

        Args:
            versions: The versions that will do, such as ">=3.12".

        Raises:
            ProctorError: If it has no such Python.
        """
        return ensure_python(versions) if versions else running_python()

    def image(self, environment: Environment, agent_environment: Environment | None = None) -> str | None:
        """Builds the image that holds these environments, unless it exists.

        Args:
            environment: The task's environment.
            agent_environment: The agent's own, if it has one.

        Returns:
            The image's digest; None if this back end uses no images.
        """
        return None

    def base_digest(self) -> str | None:
        """Returns the digest of the base image, after pulling it if necessary; None if this back end uses no images."""
        return None
