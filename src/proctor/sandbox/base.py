"""The base class of sandboxes, with defaults for one that runs this machine's own programs and uses no images."""

from abc import ABC, abstractmethod

import psutil

from proctor.core.errors import ProctorError
from proctor.sandbox.cgroups import own_memory_limits
from proctor.sandbox.environments import Environment
from proctor.sandbox.limits import Enforcement, Limit
from proctor.sandbox.protocol import Diagnostic, Job, Outcome
from proctor.sandbox.pythons import Python, ensure_python, running_python


class BaseSandbox(ABC):
    """Implements `Sandbox`, which documents each member, except for `run` and `enforcement`."""

    name = "unnamed"
    isolates = False
    binds_mounts = True
    runs_images = False
    base_image: str | None = None

    @abstractmethod
    def run(self, job: Job) -> Outcome: ...

    @abstractmethod
    def enforcement(self) -> dict[Limit, Enforcement]: ...

    @property
    def shares_pipes(self) -> bool:
        return True

    def check(self) -> None:
        return None

    def diagnose(self) -> list[Diagnostic]:
        try:
            self.check()
        except ProctorError as error:
            return [Diagnostic("sandbox", "failed", str(error))]
        if not self.isolates:
            return [Diagnostic("sandbox", "warning", f"{self.name}: agents run as you, and are never ranked")]
        return [Diagnostic("sandbox", "ok", f"{self.name} starts")]

    def python(self, versions: str | None = None) -> Python:
        return ensure_python(versions) if versions else running_python()

    def image(self, environment: Environment, agent_environment: Environment | None = None) -> str | None:
        return None

    def base_digest(self) -> str | None:
        return None

    def memory(self) -> int:
        return min([psutil.virtual_memory().total, *own_memory_limits()])
