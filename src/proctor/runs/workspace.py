"""Laying out what an agent finds in its sandbox."""

import math
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from proctor.agents.instructions import VALIDATE_SCRIPT, instructions
from proctor.base.errors import InfrastructureError
from proctor.base.untrusted import copy_plain_files
from proctor.grading.collection import CONSOLE_LOG, FOLDERS
from proctor.runs.folder import AGENT
from proctor.runs.plan import Plan, PlannedTask
from proctor.sandbox.environments import Environment
from proctor.sandbox.protocol import Accept, Job
from proctor.tasks.task import Task, TaskData

_VALIDATION_PORT = 5000
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


@dataclass(frozen=True)
class ReadyTask:
    """A planned task, with all that its attempts need on this machine."""

    planned: PlannedTask
    task: Task
    data: TaskData
    environment: Environment


def lay_out(
    run: Path,
    plan: Plan,
    ready: ReadyTask,
    seed: int,
    *,
    attempt: Path,
    scratch: Path,
    validation: Accept,
    should_stop: Callable[[], bool],
) -> Job:
    """Fills the sandbox's home in `scratch`, and returns the job that runs the agent there."""
    task, limits, home = ready.task, ready.planned.limits, scratch / "home"
    for name in FOLDERS:
        (home / name).mkdir(parents=True)
        (attempt / name).mkdir(exist_ok=True)
    copy_plain_files(run / AGENT, home / "agent")
    if plan.agent.gets_solutions:
        copy_plain_files(task.folder / "solutions", home / "solutions")
    if (task.folder / "starter").is_dir():
        _start_repository(task.folder / "starter", home / "code")
    packages = plan.environments[ready.planned.environment].packages
    return Job(
        command=["/bin/sh", "-c", plan.agent.command],
        scratch=scratch,
        log=attempt / CONSOLE_LOG,
        environment=ready.environment,
        limits=limits,
        mounts={"/home/data": ready.data.public},
        texts={
            "/home/instructions.txt": instructions(task, limits, plan.threads, packages),
            "/home/validate_submission.sh": VALIDATE_SCRIPT,
        },
        variables={
            **dict.fromkeys(_THREAD_VARIABLES, str(plan.threads)),
            "OMP_WAIT_POLICY": "passive",  # threads that spin while they wait are ten times slower on shared cores
            "PYTHONUNBUFFERED": "1",  # or the last output of an agent that is ended would be lost
            **plan.agent.env,
            "PROCTOR_SEED": str(seed),
            "COMPETITION_ID": task.id,
            "TIME_LIMIT_SECS": str(math.ceil(limits.time)),
            "STEP_LIMIT": str(10**6),  # agents do sums with it, so no limit is a large one
            "DATA_DIR": "/home/data",
            "SUBMISSION_DIR": "/home/submission",
            "LOGS_DIR": "/home/logs",
            "CODE_DIR": "/home/code",
            "AGENT_DIR": "/home/agent",
        },
        workdir="/home/code",
        ports={_VALIDATION_PORT: validation},
        hidden=[run, *(Path(other.origin) for other in plan.tasks if other.origin != other.id)],
        should_stop=should_stop,
    )


def _start_repository(starter: Path, code: Path) -> None:
    # Its own history could hold what was withheld, and settings that run commands.
    copy_plain_files(starter, code, skip=lambda path: path.rpartition("/")[2] in (".git", "__pycache__"))
    git = [
        "git",
        "-c",
        "user.name=starter",
        "-c",
        "user.email=starter@sandbox",
        "-c",
        "init.defaultBranch=main",
    ]
    variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        for arguments in (
            ["init", "--template="],
            ["add", "--all"],
            ["commit", "--allow-empty", "-m", "Starter"],
        ):
            subprocess.run([*git, *arguments], cwd=code, env=variables, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise InfrastructureError(f"Could not put the starter under git: {error}. Run `proctor doctor`.") from None
