"""Where attempts run: the `Executor` protocol, its registry, and the executor that uses this machine."""

from collections.abc import Callable
from typing import Protocol

from proctor.core.registry import Registry
from proctor.records.result import Attempt
from proctor.runner.attempt import run_attempt
from proctor.runner.context import ReadyTask, RunContext
from proctor.runner.scheduler import Machine, this_machine
from proctor.sandbox.protocol import Sandbox


class Executor(Protocol):
    """Runs the attempts of one run. What is registered under `proctor.executors` is called as `LocalExecutor` is.

    Attributes:
        sandbox: The sandbox for the driver's own work, such as preparing tasks.
        machines: The machines that attempts can run on; at least one. Limits are fitted to the smallest.
        is_local: Whether attempts run on the driver's machine. The driver then queues them until its cores, memory
            and GPUs have room. Otherwise it starts `--jobs` attempts at once, and the executor places them.
        warnings: What the user is told before the first attempt, such as a machine that is left out.
    """

    sandbox: Sandbox
    machines: list[Machine]
    is_local: bool
    warnings: list[str]

    def run_attempt(self, context: RunContext, ready: ReadyTask, seed: int) -> Attempt:
        """Runs and grades one attempt. It is called from several threads, and must end soon once `context.stop` is set.

        Args:
            context: The run: its folder, plan, resources and funds.
            ready: The task, prepared on the driver's machine.
            seed: The attempt's seed.

        Returns:
            The attempt, with its records in the run's folder. After a fault of a machine it is not `done`.

        Raises:
            Exception: Any error counts as such a fault: the run goes on, and `resume` tries the attempt again.
        """

    def close(self) -> None:
        """Releases what it holds. It is called once, also when the run fails or is stopped."""


class LocalExecutor:
    """Runs each attempt in a thread of the driver.

    Args:
        sandbox: The run's sandbox, which is known to work on the driver's machine.
        cores: The cores that an attempt needs; 1 if that is not known yet.
        gpus: The GPUs that an attempt needs.
    """

    is_local = True

    def __init__(self, sandbox: Sandbox, cores: int, gpus: int) -> None:
        self.sandbox = sandbox
        self.machines = [this_machine(sandbox, with_gpus=bool(gpus))]
        self.warnings: list[str] = []

    def run_attempt(self, context: RunContext, ready: ReadyTask, seed: int) -> Attempt:
        return run_attempt(context, ready, seed)

    def close(self) -> None:
        pass


EXECUTORS = Registry[Callable[[Sandbox, int, int], Executor]]("executor", "proctor.executors", {"local": LocalExecutor})
