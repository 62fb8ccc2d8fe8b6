"""Running an agent, and reporting on runs."""

import os
from collections.abc import Iterable, Mapping

from proctor.agents.agent import command_agent, load_agent
from proctor.base.errors import ProctorError, os_errors_explained
from proctor.reports.summary import Report, summarise
from proctor.runs.driver import resume_run, start_run
from proctor.runs.folder import Run, read_run
from proctor.tasks.catalog import TaskName, load_tasks


@os_errors_explained()
def run(
    tasks: TaskName | Iterable[TaskName],
    *,
    agent: str | os.PathLike[str] | None = None,
    command: str | None = None,
    seeds: int = 1,
    jobs: int = 1,
    out: str | os.PathLike[str] | None = None,
    sandbox: str | None = None,
    time: str | float | None = None,
    memory: str | int | None = None,
    disk: str | int | None = None,
    processes: int | None = None,
    log_size: str | int | None = None,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Runs an agent (a name or a folder) or a shell command on tasks, and grades each attempt.

    The arguments are those of `proctor run`. Limits are per attempt, and default to each task's own.
    """
    if agent is not None and command is None:
        chosen = load_agent(agent)
    elif command is not None and agent is None:
        chosen = command_agent(command)
    else:
        raise ProctorError("Give either --agent or --command. To try one out: --agent automl")
    return start_run(
        load_tasks(tasks),
        chosen,
        seeds=seeds,
        jobs=jobs,
        out=out,
        sandbox_name=sandbox,
        limits={"time": time, "memory": memory, "disk": disk, "processes": processes, "log": log_size},
        env=env or {},
    )


@os_errors_explained()
def resume(run: Run | str | os.PathLike[str], *, jobs: int | None = None) -> Run:
    """Runs the attempts of a run that have no result yet."""
    return resume_run(run.path if isinstance(run, Run) else run, jobs=jobs)


@os_errors_explained()
def report(*runs: Run | str | os.PathLike[str]) -> Report:
    """The figures of `proctor report`."""
    return summarise(run if isinstance(run, Run) else read_run(run) for run in runs)
