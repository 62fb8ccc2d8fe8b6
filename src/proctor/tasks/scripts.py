"""Running a task's own prepare.py or grade.py, which may be a stranger's, in a sandbox of its own."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from proctor.base.errors import ProctorError
from proctor.base.files import is_by_product, read_tail
from proctor.base.home import CATALOG
from proctor.base.text import last_lines
from proctor.base.untrusted import copy_plain_files
from proctor.sandbox.environments import ensure_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Job, Sandbox
from proctor.tasks.task import Task

KIT = CATALOG / "kit"


class ScriptError(ProctorError):
    """The task's own code failed."""


def run_script(
    task: Task,
    script: str,
    arguments: Sequence[str],
    *,
    sandbox: Sandbox,
    scratch: Path,
    limits: Limits,
    mounts: Mapping[str, Path],
    host_network: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Has the kit's `call_<script>` call the task's script. What it wrote stays in `scratch/home`."""
    home = scratch / "home"
    (home / "task").mkdir(parents=True)
    for module in task.folder.glob("*.py"):
        shutil.copyfile(module, home / "task" / module.name)
    copy_plain_files(KIT, home / "kit", skip=is_by_product)
    job = Job(
        command=["python", f"/home/kit/call_{script}", *arguments],
        scratch=scratch,
        log=scratch / "log",
        environment=ensure_environment(task.config.environment),
        limits=limits,
        mounts=mounts,
        # One thread and a fixed hash seed, so that sums and sets come out the same every time.
        variables={"PYTHONPATH": "/home/task", "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"},
        host_network=host_network,
        should_stop=should_stop,
    )
    outcome = sandbox.run(job)
    if outcome.stopped:
        raise InterruptedError
    if outcome.exit_code != 0 or outcome.limit:
        raise ScriptError(
            f"{task.folder / script} {outcome.describe(limits)}. Mend it and try again. "
            f"Its last output:\n{last_lines(read_tail(job.log))}"
        )
