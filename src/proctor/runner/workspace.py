"""Laying out what an agent finds in its sandbox."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from proctor.core.errors import InfrastructureError
from proctor.core.files import files_in, hash_file, remove_tree, write_atomically
from proctor.core.home import proctor_home
from proctor.core.scratch import scratch
from proctor.core.untrusted import copy_plain_files
from proctor.records.folder import AGENT
from proctor.records.layout import CODE, FOLDERS
from proctor.records.plan import Plan
from proctor.records.usage import last_start
from proctor.runner.context import ReadyTask, RunContext, Try
from proctor.tasks.names import cache_name
from proctor.tasks.starter import write_development_grader, write_solutions, write_starter


@dataclass(frozen=True)
class Workspace:
    job: Path
    """The sandbox's own folder, which holds its home."""
    uploads: Path
    continued: bool
    """Whether the workspace is that of an earlier try, which the agent resumes."""
    starter: dict[str, str] | None
    """The SHA-256 of each file of starter code, by path. None if the workspace is continued."""

    @property
    def home(self) -> Path:
        return self.job / "home"


@contextmanager
def workspace(current: Try, number: int) -> Iterator[Workspace]:
    """Lays out a try's workspace. If the agent can resume, it is kept for later tries until `discard_workspace`."""
    context, ready, seed = current.context, current.ready, current.seed
    with scratch() as temporary:
        folder = _kept_folder(context.plan, ready.task.id, seed) if context.plan.agent.resume else temporary
        last_try = folder / "laid-out"
        # A later try may have run on another machine, and what this one holds is then out of date.
        started = last_start(current.folder)
        continued = started is not None and last_try.exists() and int(last_try.read_text()) >= started.number
        starter = None
        if not continued:
            last_try.unlink(missing_ok=True)
            remove_tree(folder / "job")
            if folder != temporary:
                folder.parents[1].mkdir(mode=0o700, exist_ok=True)
            _fill_home(context, ready, folder / "job" / "home")
            code = folder / "job" / "home" / CODE
            starter = {file.relative_to(code).as_posix(): hash_file(file) for file in files_in(code)}
        if context.plan.agent.resume:
            write_atomically(last_try, str(number).encode())
        yield Workspace(folder / "job", temporary, continued, starter)


def discard_workspace(plan: Plan, task: str, seed: int) -> None:
    if plan.agent.resume:
        folder = _kept_folder(plan, task, seed)
        remove_tree(folder)
        with suppress(OSError):  # others of the run may still be there
            folder.parent.rmdir()


def _kept_folder(plan: Plan, task: str, seed: int) -> Path:
    return proctor_home() / "unfinished" / plan.id / f"{cache_name(task)}-{seed}"


def _fill_home(context: RunContext, ready: ReadyTask, home: Path) -> None:
    for name in FOLDERS:
        (home / name).mkdir(parents=True)
    if not context.plan.agent.image:  # which holds the files where its Dockerfile put them
        copy_plain_files(context.run / AGENT, home / "agent")
    if context.plan.agent.gets_solutions:
        write_solutions(ready.task, home / "solutions")
    if ready.task.config.program.development:
        write_development_grader(ready.task, home / "grader")
    if ready.task.part("starter").is_dir() or ready.task.grades_folder:
        write_starter(ready.task, home / CODE)
        _start_repository(home / CODE)


def _start_repository(code: Path) -> None:
    git = ["git", "-c", "user.name=starter", "-c", "user.email=starter@sandbox", "-c", "init.defaultBranch=main"]
    variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        for arguments in (["init", "--template="], ["add", "--all"], ["commit", "--allow-empty", "-m", "Starter"]):
            subprocess.run([*git, *arguments], cwd=code, env=variables, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise InfrastructureError(f"Could not put the starter under git: {error}. Run `proctor doctor`.") from None
