"""Running a task's own prepare.py or grade.py, which is untrusted, in a sandbox of its own."""

import json
import logging
import shutil
import stat
from collections.abc import Sequence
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
from proctor.sandbox.protocol import Job, Outcome, Sandbox
from proctor.tasks.task import Task

KIT = CATALOG / "kit"
REPEATABLE = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PJRT_NPROC": "1"}
"""One thread (the last name is JAX's) and a fixed hash seed, so that sums and sets come out the same every time."""

_MAX_VERDICT_SIZE = 2**22

_log = logging.getLogger(__name__)


class ScriptError(ProctorError):
    """The task's own code failed."""

    def __init__(self, message: str, outcome: Outcome) -> None:
        super().__init__(message)
        self.outcome = outcome


def script_job(
    task: Task, command: Sequence[str], sandbox: Sandbox, scratch: Path, limits: Limits, environment: str | None = None
) -> Job:
    """Returns a job that runs one of the kit's scripts beside the task's modules. Its files stay in `scratch/home`."""
    home = scratch / "home"
    (home / "task").mkdir(parents=True)
    for module in task.modules:
        shutil.copyfile(module, home / "task" / module.name)
    copy_plain_files(KIT, home / "kit", skip=is_by_product)
    _log.info("Running the kit's %s for %r", command[0], task.id)
    return Job(
        command=["python", f"/home/kit/{command[0]}", *command[1:]],
        scratch=scratch,
        log=scratch / "log",
        environment=ensure_environment(environment or task.config.environment, sandbox.python()),
        limits=limits,
        variables={"PYTHONPATH": "/home/task", **REPEATABLE},
        hidden=task.secret_paths,
    )


def run_script(sandbox: Sandbox, job: Job, script: Path) -> None:
    """Runs a `script_job`, and blames a failure on the task's file `script`."""
    run_to_success(sandbox, job, str(script), " Fix it and try again.")


def run_to_success(sandbox: Sandbox, job: Job, what: str, advice: str = "") -> None:
    """Runs a job. If it fails, raises ScriptError, which names `what` and quotes its output."""
    outcome = sandbox.run(replace(job, may_trap_signals=False))
    if outcome.stopped:
        raise InterruptedError
    if outcome.exit_code != 0 or outcome.limit:
        said = last_lines(read_tail(job.log))
        raise ScriptError(f"{what} {outcome.describe(job.limits)}.{advice} Its last output:\n{said}", outcome)


def read_verdict(scratch: Path) -> Any:
    """Returns the verdict.json that a script left. Raises ValueError unless that is a plain file of JSON."""
    file = scratch / "home" / "verdict.json"
    try:
        if stat.S_ISREG((info := file.lstat()).st_mode) and info.st_size <= _MAX_VERDICT_SIZE:
            return json.loads(file.read_bytes())
    except (FileNotFoundError, RecursionError):
        pass
    raise ValueError
