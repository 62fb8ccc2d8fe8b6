"""Running one of the upstream kit's callers on a benchmark's code, in a sandbox."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from proctor.core.home import CATALOG
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job, Sandbox
from proctor.tasks.scripts import REPEATABLE, run_to_success
from proctor.tasks.upstream import ENVIRONMENT

_KIT = CATALOG / "upstream_kit"
_SCORING_PACKAGES = ("numpy", "pandas", "scikit-learn", "scipy", "torch")


def run_caller(
    caller: str,
    arguments: Sequence[str],
    *,
    code: Path,
    sandbox: Sandbox,
    scratch: Path,
    limits: Limits,
    mounts: Mapping[str, Path],
    environment: str = ENVIRONMENT,
    hidden: Sequence[Path] = (),
    host_network: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """`code` is put on its PYTHONPATH. What it wrote stays in `scratch/home`."""
    (kit := scratch / "home" / "kit").mkdir(parents=True)
    for module in _KIT.glob("*.py"):  # callers import each other
        shutil.copyfile(module, kit / module.name)
    job = Job(
        command=["python", f"/home/kit/{caller}", *arguments],
        scratch=scratch,
        log=scratch / "log",
        environment=ensure_environment(environment, sandbox.python()),
        limits=limits,
        mounts={"/home/upstream": code, **mounts},
        variables={"PYTHONPATH": "/home/upstream", "PYTHONDONTWRITEBYTECODE": "1", **REPEATABLE},
        hidden=hidden,
        host_network=host_network,
        should_stop=should_stop,
        counts_cpu_time=True,  # a busy machine must not make a submission invalid
    )
    run_to_success(sandbox, job, "The upstream code")


def scoring_packages(sandbox: Sandbox, environment: str = ENVIRONMENT) -> dict[str, str]:
    """The versions that their graders' scores depend on."""
    installed = ensure_environment(environment, sandbox.python()).packages()
    return {name: installed[name] for name in _SCORING_PACKAGES if name in installed}
