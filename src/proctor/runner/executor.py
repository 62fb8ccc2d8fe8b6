"""Where attempts run: on this machine, or on a Ray cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Protocol

from proctor.core.errors import ProctorError
from proctor.records.plan import ResourceRequest
from proctor.records.result import Attempt
from proctor.runner.attempt import run_attempt
from proctor.runner.context import Context, ReadyTask
from proctor.runner.scheduler import Machine, this_machine
from proctor.sandbox.gpus import GpuPool
from proctor.sandbox.protocol import Sandbox


class Executor(Protocol):
    sandbox: Sandbox
    """For the driver's own work, such as preparing."""
    machines: list[Machine]
    warnings: list[str]
    room: ResourceRequest | None
    """What the driver has to pack attempts into. None if that is done elsewhere."""

    def gpus(self, jobs: int) -> GpuPool:
        """Those that the driver lends out."""

    def run_attempt(self, context: Context, ready: ReadyTask, seed: int) -> Attempt:
        """Its records are in the run's folder when it returns. A fault is an attempt that is not done."""


class Local:
    def __init__(self, sandbox: Sandbox, gpus: int) -> None:
        self.sandbox, self._gpus = sandbox, gpus
        self.machines = [this_machine(sandbox, with_gpus=bool(gpus))]
        self.warnings: list[str] = []
        self.room: ResourceRequest | None = self.machines[0].room

    def gpus(self, jobs: int) -> GpuPool:
        return GpuPool(self._gpus, jobs)

    def run_attempt(self, context: Context, ready: ReadyTask, seed: int) -> Attempt:
        return run_attempt(context, ready, seed)


@contextmanager
def open_executor(name: str, sandbox: Sandbox, gpus: int, cores: int | None = None) -> Iterator[Executor]:
    """`gpus` and `cores` are those that each attempt needs. A cluster that can grow is asked for such a node."""
    if name == "local":
        yield Local(sandbox, gpus)
        return
    if not find_spec("ray"):
        raise ProctorError("--executor ray needs an extra. Run `pip install 'ml-proctor[ray]'` on every node.")
    from proctor.contrib.ray.executor import on_ray

    with on_ray(sandbox, gpus, cores or 1) as executor:
        yield executor
