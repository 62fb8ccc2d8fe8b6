"""The commands `run`, `resume` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.base.errors import ProctorError
from proctor.cli.common import (
    OUR_FAULT,
    TASKS_HELP,
    Json,
    SandboxName,
    handling,
    print_json,
    resume_hint,
    tell,
)

if TYPE_CHECKING:
    from proctor.runs.folder import Run

_JOBS_HELP = "Attempts to run at once."


def run(
    names: Annotated[list[str], typer.Argument(metavar="TASKS...", help=TASKS_HELP)],
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="AGENT", help="A built-in agent, or a folder with an agent.toml."),
    ] = None,
    command: Annotated[str | None, typer.Option(metavar="SH", help="A shell command to run as the agent.")] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Attempts at each task.")] = 1,
    jobs: Annotated[int, typer.Option(metavar="N", help=_JOBS_HELP)] = 1,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run folder; by default a new one in ./runs.")
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="90s", help="Time limit of each attempt.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="4GB", help="Memory limit of each attempt.")] = None,
    disk: Annotated[str | None, typer.Option(metavar="10GB", help="Disk limit of each attempt.")] = None,
    processes: Annotated[int | None, typer.Option(metavar="N", help="Limit on its processes and threads.")] = None,
    log_size: Annotated[str | None, typer.Option(metavar="64MB", help="Limit on its printed output.")] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A variable for the agent, kept in the plan."),
    ] = None,
    sandbox: SandboxName = None,
    as_json: Json = False,
) -> None:
    """Run an agent on tasks, and grade each attempt.

    Limits default to each task's own.
    """
    with handling(as_json):
        from proctor.api import running

        for pair in env or []:
            if "=" not in pair:
                raise ProctorError(f"--env {pair} has no value. Write --env {pair}=VALUE.")
        finished = running.run(
            names,
            agent=agent,
            command=command,
            seeds=seeds,
            jobs=jobs,
            out=out,
            sandbox=sandbox,
            time=time,
            memory=memory,
            disk=disk,
            processes=processes,
            log_size=log_size,
            env=dict(pair.split("=", 1) for pair in env or []),
        )
        _finish(finished, as_json)


def resume(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    jobs: Annotated[int | None, typer.Option(metavar="N", help=f"{_JOBS_HELP} By default, as planned.")] = None,
    as_json: Json = False,
) -> None:
    """Run the attempts of a run that have no result yet."""
    with handling(as_json):
        from proctor.api import running

        _finish(running.resume(path, jobs=jobs), as_json)


def report(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")], as_json: Json = False
) -> None:
    """Summarise runs, with standard errors over seeds."""
    with handling(as_json):
        from proctor.cli.results import print_report
        from proctor.reports.summary import summarise
        from proctor.runs.folder import read_run

        runs = [read_run(path) for path in paths]
        if as_json:
            print_json(summarise(runs).model_dump(mode="json"))
        else:
            print_report(summarise(runs))
        for each in runs:
            _tell_unfinished(each)


def _finish(run: "Run", as_json: bool) -> None:
    if as_json:
        print_json({"run": str(run.path), "attempts": [attempt.model_dump(mode="json") for attempt in run.attempts]})
    else:
        from proctor.cli.results import print_run

        print_run(run)
    _tell_unfinished(run)
    if not run.complete:
        raise typer.Exit(OUR_FAULT)


def _tell_unfinished(run: "Run") -> None:
    from proctor.base.text import SHOWN, counted

    if unfinished := [attempt for attempt in run.attempts if not attempt.done]:
        faults = list(dict.fromkeys(attempt.detail for attempt in unfinished if attempt.ended == "infrastructure"))
        tell(
            "\n".join(
                [
                    f"\n{counted(len(unfinished), 'attempt')} without a result.",
                    *faults[:SHOWN],
                    resume_hint(run.path),
                ]
            )
        )
