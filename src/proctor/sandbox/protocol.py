"""What every sandbox offers."""

import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol

from proctor.core.masking import Writable
from proctor.sandbox.environments import Environment
from proctor.sandbox.gpus import Gpu
from proctor.sandbox.limits import Enforcement, Limit, Limits
from proctor.sandbox.pythons import Python

Accept = Callable[[socket.socket], None]
"""Takes over a connection that the job made, without blocking."""
CpuMeter = Callable[[], float]
"""Returns the processor time that a job has used so far, with all its threads and children, in seconds."""


@dataclass(frozen=True)
class Job:
    """One command to run. Paths in the command, variables and texts are those inside the sandbox."""

    command: Sequence[str]
    scratch: Path
    """A folder of the job's own. Its `home` is `/home`, and stays for the caller to read."""
    log: Path
    """Gets standard output and error."""
    environment: Environment
    limits: Limits
    agent_environment: Environment | None = None
    """Read-only too, where the variable AGENT_ENV says, and not on PATH."""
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
    """Host folders that must stay out of sight even if they lie among the system's files."""
    should_stop: Callable[[], bool] = lambda: False
    cores: Sequence[int] = ()
    """The numbers of those that it is held to. Without any, it has them all."""
    gpus: Sequence[Gpu] = ()
    image: str | None = None
    """For Docker: the user's own, which takes the place of the environments."""
    log_filter: Callable[[BinaryIO], AbstractContextManager[Writable]] = nullcontext
    """Wraps the opened log, and so sees all output before it is stored."""
    take_cpu_meter: Callable[[CpuMeter], None] | None = None
    """Is given the job's meter before the command starts."""
    counts_cpu_time: bool = False
    """Whether it may go on past its time until it has had that much processor time, within WALL_FACTOR."""
    may_trap_signals: bool = True
    """Whether a signal could make it exit with status 0. If not, that status is believed at once."""

    def all_variables(self, path: str, agent_environment: str) -> dict[str, str]:
        """Its own, over those that every job has. The arguments say where the sandbox has put things."""
        given = {"PATH": path, "HOME": "/home", "USER": "agent", "LANG": "C.UTF-8"}
        if self.agent_environment:
            given["AGENT_ENV"] = agent_environment
        if self.gpus:
            given["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in self.gpus)
        return given | dict(self.variables)

    @property
    def home(self) -> Path:
        return self.scratch / "home"


@dataclass(frozen=True)
class Outcome:
    seconds: float
    exit_code: int | None
    """None if the host ended the job."""
    limit: Limit | None = None
    """The limit that it reached."""

    @property
    def stopped(self) -> bool:
        """Whether it was ended because `should_stop` said so."""
        return self.exit_code is None and self.limit is None

    def describe(self, limits: Limits) -> str:
        if self.limit:
            return f"reached the {self.limit} limit of {limits.describe(self.limit)}"
        return "was stopped" if self.stopped else f"exited with status {self.exit_code}"


class Sandbox(Protocol):
    name: str
    base_image: str | None
    """That its images are built on."""

    @property
    def shares_pipes(self) -> bool:
        """Whether two jobs can talk through a FIFO in a folder that both have mounted."""

    def python(self, versions: str | None = None) -> Python:
        """The interpreter that its environments are made from."""

    def image(self, environment: Environment, agent_environment: Environment | None = None) -> str | None:
        """The digest of the image that holds these, which is built now if need be. None if it uses no images."""

    def base_digest(self) -> str | None:
        """Of the base image, which is pulled now if need be."""

    def memory(self) -> int:
        """The bytes that all its jobs together can have."""

    def check(self) -> None:
        """Raises ProctorError, with the way to fix it, if this sandbox cannot work here."""

    def enforcement(self) -> dict[Limit, Enforcement]: ...

    def run(self, job: Job) -> Outcome:
        """Returns once no process of the job is left. An exit status in the outcome is always the command's own.

        Raises InfrastructureError if the host fails: if the command cannot be started, or the job is ended from
        outside. If `should_stop` is true by then, the outcome is `stopped` instead.
        """
