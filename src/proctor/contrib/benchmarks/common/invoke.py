"""Running a benchmark's code in a sandbox."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

from proctor.contrib.benchmarks.common.data import is_closed_to_sandbox, require_registered
from proctor.contrib.benchmarks.common.paths import code_beside
from proctor.core.files import open_to_others
from proctor.core.home import CATALOG
from proctor.core.scratch import scratch
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job, Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.scripts import REPEATABLE, read_verdict, run_to_success
from proctor.tasks.upstream import ENVIRONMENT

_KIT = CATALOG / "upstream_kit"
_SCORING_PACKAGES = ("numpy", "pandas", "scikit-learn", "scipy", "torch")

_log = logging.getLogger(__name__)


@dataclass
class CodeRunner:
    """Runs the upstream kit's callers in a sandbox that has a benchmark's modules on its PYTHONPATH."""

    code: Path
    chosen: str | Sandbox | None
    work: Path
    hidden: Sequence[Path] = ()
    should_stop: Callable[[], bool] = lambda: False
    host_network: bool = False

    @classmethod
    @contextmanager
    def of(cls, request: GradingRequest) -> Iterator[Self]:
        """Gives a runner for a request, with a work folder that is removed afterwards."""
        task = request.task
        require_registered(task)
        with scratch() as work:
            yield cls(code_beside(task.folder), request.sandbox, work, task.secret_paths, request.should_stop)

    @cached_property
    def sandbox(self) -> Sandbox:
        """Chosen on first use, since a file that fails Proctor's own checks needs no sandbox."""
        sandbox = choose_sandbox(self.chosen)
        sandbox.check()
        return sandbox

    def run(
        self,
        caller: str,
        arguments: Sequence[str],
        mounts: Mapping[str, Path],
        limits: Limits,
        environment: str = ENVIRONMENT,
    ) -> Any:
        """Returns the caller's verdict, or None if it left none. Raises ScriptError if it fails."""
        kit = self.home(caller) / "kit"
        kit.mkdir(parents=True)
        for module in _KIT.glob("*.py"):  # callers import each other
            shutil.copyfile(module, kit / module.name)
        job = Job(
            command=["python", f"/home/kit/{caller}.py", *arguments],
            scratch=self.work / caller,
            log=self.work / caller / "log",
            environment=ensure_environment(environment, self.sandbox.python()),
            limits=limits,
            mounts={"/home/upstream": self.code, **mounts},
            variables={"PYTHONPATH": "/home/upstream", "PYTHONDONTWRITEBYTECODE": "1", **REPEATABLE},
            hidden=self.hidden,
            host_network=self.host_network,
            should_stop=self.should_stop,
            counts_cpu_time=True,  # a busy machine must not make a submission invalid
        )
        _log.info("Running %s on the benchmark's code, in the environment '%s'", caller, environment)
        run_to_success(self.sandbox, job, "The upstream code")
        try:
            return read_verdict(job.scratch)
        except ValueError:
            return None

    def home(self, caller: str) -> Path:
        """Returns the folder that is the caller's /home."""
        return self.work / caller / "home"

    def readable(self, path: Path) -> Path:
        """Returns what to mount for a path: itself, or a copy if the sandbox's user may not read it."""
        if not is_closed_to_sandbox(path):
            return path.resolve()
        copy = Path(mkdtemp(dir=self.work), path.name)
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
        open_to_others(copy.parent)
        return copy


def scoring_packages(sandbox: Sandbox, environment: str = ENVIRONMENT) -> dict[str, str]:
    """Returns the versions of the packages that a benchmark's scores depend on."""
    installed = ensure_environment(environment, sandbox.python()).packages()
    return {name: installed[name] for name in _SCORING_PACKAGES if name in installed}
