"""The list of commands."""

from typing import Annotated

import typer

from proctor.cli import (
    auditing,
    authoring,
    catalog,
    cleaning,
    comparing,
    contamination,
    creating,
    exchange,
    experiments,
    grading,
    judging,
    machine,
    papers,
    preparing,
    reporting,
    running,
    shell,
    upstream,
    verifying,
    viewing,
)
from proctor.cli.common import print_json
from proctor.version import __version__

# Plain help, since importing rich for it would triple the time that it takes.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: proctor run quick --agent automl",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"proctor {__version__}")
        raise typer.Exit


@app.callback()
def _proctor(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Run any AI agent on machine-learning tasks and get a score that others can trust."""


for command in (
    running.run,
    running.resume,
    running.merge,
    reporting.report,
    comparing.compare,
    viewing.view,
    experiments.experiment,
    verifying.verify,
    verifying.regrade,
    auditing.audit,
    contamination.contamination,
    judging.judge,
    shell.shell,
    grading.grade,
    grading.validate,
    catalog.tasks,
    catalog.agents,
    preparing.prepare,
    cleaning.clean,
    machine.doctor,
    exchange.export,
):
    app.command()(command)
app.command("import")(exchange.import_reports)
app.command()(grading.grade_sample)

_task = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Make and prove tasks.")
for task_command in (creating.new, authoring.check, authoring.derive, authoring.measure, papers.cards):
    _task.command()(task_command)
_task.command("filter")(papers.filter_cards)
_task.command()(papers.skeleton)
app.add_typer(_task, name="task")

_upstream = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Use other benchmarks' tasks, from your checkout."
)
_upstream.command()(upstream.add)
_upstream.command("list")(upstream.list_tasks)
_upstream.command()(upstream.remove)
_upstream.command()(upstream.parity)
app.add_typer(_upstream, name="upstream")


def run_command(arguments: list[str]) -> int:
    """Gives the exit status."""
    try:
        return int(app(arguments, prog_name="proctor", standalone_mode=False) or 0)
    except typer.TyperException as error:  # the arguments could not be parsed, so no command has seen --json
        error.show()  # type: ignore[attr-defined]
        if "--json" in arguments:
            print_json({"error": error.format_message()})
        return error.exit_code
