"""Running a task's own prepare.py or grade.py, which may be a stranger's, in a sandbox of its own."""

import json
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from proctor.core.errors import ProctorError
from proctor.core.files import is_by_product, read_tail
from proctor.core.home import CATALOG
from proctor.core.text import last_lines
from proctor.core.untrusted import copy_plain_files
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Accept, Job, Outcome, Sandbox
from proctor.tasks.task import Task

KIT = CATALOG / "kit"
REPEATABLE = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""One thread and a fixed hash seed, so that sums and sets come out the same every time."""

_MAX_VERDICT_SIZE = 2**22


class ScriptError(ProctorError):
    """The task's own code failed."""

    def __init__(self, message: str, outcome: Outcome) -> None:
        super().__init__(message)
        self.outcome = outcome


def run_script(
    task: Task,
    script: str,
    arguments: Sequence[str],
    *,
    sandbox: Sandbox,
    scratch: Path,
    limits: Limits,
    mounts: Mapping[str, Path],
    caller: str | None = None,
    environment: str | None = None,
    variables: Mapping[str, str] | None = None,
    ports: Mapping[int, Accept] | None = None,
    host_network: bool = False,
    counts_cpu_time: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Has the kit's `caller`, or `call_<script>`, call the task's script. What it wrote stays in `scratch/home`."""
    home = scratch / "home"
    (home / "task").mkdir(parents=True)
    for module in task.modules:
        shutil.copyfile(module, home / "task" / module.name)
    copy_plain_files(KIT, home / "kit", skip=is_by_product)
    job = Job(
        command=["python", f"/home/kit/{caller or f'call_{script}'}", *arguments],
        scratch=scratch,
        log=scratch / "log",
        environment=ensure_environment(environment or task.config.environment, sandbox.python()),
        limits=limits,
        mounts=mounts,
        variables={"PYTHONPATH": "/home/task", **REPEATABLE, **(variables or {})},
        ports=ports or {},
        hidden=task.secret_paths,
        host_network=host_network,
        counts_cpu_time=counts_cpu_time,
        should_stop=should_stop,
    )
    run_to_success(sandbox, job, str(task.part(script)), " Fix it and try again.")


def run_to_success(sandbox: Sandbox, job: Job, what: str, advice: str = "") -> None:
    """Raises ScriptError, which names `what` and quotes its output, unless the job ends well."""
    outcome = sandbox.run(replace(job, may_trap_signals=False))
    if outcome.stopped:
        raise InterruptedError
    if outcome.exit_code != 0 or outcome.limit:
        said = last_lines(read_tail(job.log))
        raise ScriptError(f"{what} {outcome.describe(job.limits)}.{advice} Its last output:\n{said}", outcome)


def read_verdict(scratch: Path) -> Any:
    """The verdict.json that a script left. Raises ValueError unless that is a plain file of JSON."""
    file = scratch / "home" / "verdict.json"
    try:
        if stat.S_ISREG((info := file.lstat()).st_mode) and info.st_size <= _MAX_VERDICT_SIZE:
            return json.loads(file.read_bytes())
    except (FileNotFoundError, RecursionError):
        pass
    raise ValueError
