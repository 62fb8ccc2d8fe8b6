"""The commands `run` and `resume`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.cli import flags
from proctor.cli.common import OUR_FAULT, TASKS_HELP, Json, handling, print_json
from proctor.cli.competitions import competition_tools
from proctor.core.config import OPTIONS, flag
from proctor.core.errors import ProctorError

if TYPE_CHECKING:
    from proctor.records.folder import Run


@flags.run_options(OPTIONS)
def run(
    names: Annotated[list[str] | None, typer.Argument(metavar="TASKS...", help=TASKS_HELP)] = None,
    competition_set: Annotated[Path | None, typer.Option(metavar="FILE", help="A text file of upstream ids.")] = None,
    benchmark: flags.Benchmark = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="AGENT", help="A built-in agent, or a folder: ours or MLE-bench's."),
    ] = None,
    agent_id: Annotated[str | None, typer.Option(metavar="ID", help="An id in an MLE-bench config.yaml.")] = None,
    command: Annotated[str | None, typer.Option(metavar="SH", help="A shell command to run as the agent.")] = None,
    *,
    judges: Annotated[
        list[str] | None, typer.Option("--judge", metavar="P/NAME", help="A model to judge the attempts afterwards.")
    ] = None,
    judge_budget: Annotated[float | None, typer.Option(metavar="USD", help="Dollar limit of all judging.")] = None,
    judge_price: Annotated[str | None, typer.Option(metavar="IN,OUT", help="The judge's price.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run an agent on tasks, and grade each attempt.

    Limits default to each task's own.
    """
    with handling(as_json):
        from proctor.api import runs

        pairs = options["env"] or []
        for pair in pairs:
            if "=" not in pair:
                raise ProctorError(f"--env {pair} has no value. Write --env {pair}=VALUE, or --secret {pair}.")
        options["env"] = dict(pair.split("=", 1) for pair in pairs)
        options |= {name: _by_alias(name, options[name] or []) for name in ("extra_models", "extra_prices")}
        listed = competition_tools().tasks((), competition_set, benchmark) if competition_set else []
        options |= {"judges": judges or (), "judge_budget": judge_budget, "judge_price": judge_price}
        done = runs.run([*(names or []), *listed], agent=agent, agent_id=agent_id, command=command, **options)
        _finish(done, as_json)


def _by_alias(option: str, pairs: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        alias, equals, value = pair.partition("=")
        if not equals:
            raise ProctorError(f"{flag(option)} {pair} has no alias. Write {flag(option)} {OPTIONS[option].metavar}.")
        if alias in values:
            raise ProctorError(f"{flag(option)} names the alias '{alias}' twice. Give each model its own.")
        values[alias] = value
    return values


def resume(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Attempts at once. By default, as planned.")] = None,
    executor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where attempts run. By default, as planned.")
    ] = None,
    instance: flags.Instance = None,
    run_budget: Annotated[
        float | None, typer.Option(metavar="USD", help="A new dollar limit of the whole run, with what it has spent.")
    ] = None,
    secrets: Annotated[
        list[str] | None,
        typer.Option(
            "--secret", metavar="NAME", help="A variable that holds a credential which the run did not store."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the attempts of a run that have no result yet."""
    with handling(as_json):
        from proctor.api import runs

        resumed = runs.resume(
            path, jobs=jobs, executor=executor, instance=instance, run_budget=run_budget, secrets=secrets or ()
        )
        _finish(resumed, as_json)


def merge(
    shards: Annotated[list[Path], typer.Argument(metavar="SHARDS...", help="Their folders, or one that holds them.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the whole run.")],
    as_json: Json = False,
) -> None:
    """Join the shards of a run into one run."""
    with handling(as_json):
        from proctor.api import runs

        _finish(runs.merge(shards, out=out), as_json)


def _finish(run: "Run", as_json: bool) -> None:
    from proctor.cli.results import print_run, tell_unfinished

    if as_json:
        print_json({"run": str(run.path), "attempts": [attempt.model_dump(mode="json") for attempt in run.attempts]})
    else:
        print_run(run)
    tell_unfinished(run)
    if not run.complete:
        raise typer.Exit(OUR_FAULT)
