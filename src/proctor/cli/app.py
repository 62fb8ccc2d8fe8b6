"""The registered commands, and the application that is built from them."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from proctor.cli.common import Verbose, handling, print_json
from proctor.core.errors import ProctorError
from proctor.core.registry import Registry
from proctor.version import __version__

Command = Callable[..., None] | typer.Typer
"""A function as Typer takes it, or a group that holds only its help. The name `task.new` puts `new` in `task`."""

COMMANDS = Registry[Command](
    "command",
    "proctor.commands",
    {
        "run": "proctor.cli.run:run",
        "resume": "proctor.cli.run:resume",
        "merge": "proctor.cli.run:merge",
        "report": "proctor.cli.report:report",
        "compare": "proctor.cli.compare:compare",
        "view": "proctor.cli.view:view",
        "experiment": "proctor.cli.experiment:experiment",
        "verify": "proctor.cli.verify:verify",
        "regrade": "proctor.cli.verify:regrade",
        "audit": "proctor.cli.audit:audit",
        "judge": "proctor.cli.judge:judge",
        "shell": "proctor.cli.shell:shell",
        "grade": "proctor.cli.grade:grade",
        "validate": "proctor.cli.grade:validate",
        "grade-sample": "proctor.cli.grade:grade_sample",
        "tasks": "proctor.cli.catalog:tasks",
        "agents": "proctor.cli.catalog:agents",
        "plugins": "proctor.cli.plugins:plugins",
        "prepare": "proctor.cli.prepare:prepare",
        "clean": "proctor.cli.clean:clean",
        "doctor": "proctor.cli.doctor:doctor",
        "task": typer.Typer(help="Make and prove tasks."),
        "task.new": "proctor.cli.task_new:new",
        "task.check": "proctor.cli.task:check",
        "task.derive": "proctor.cli.task:derive",
        "task.measure": "proctor.cli.task:measure",
    },
)


def build_app(names: Iterable[str] | None = None) -> typer.Typer:
    """Builds the application.

    Args:
        names: The commands to load; by default all the built-in ones.
    """
    # Plain help, since importing rich for it would triple the time that it takes.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Start with: proctor run quick --agent automl",
    )
    app.callback()(_proctor)
    groups = {"": app}
    for name in sorted(COMMANDS.builtin_names() if names is None else names, key=lambda name: "." in name):
        command = COMMANDS.get(name)
        group, _, word = name.rpartition(".")
        if isinstance(command, typer.Typer):
            groups[name] = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=command.info.help)
            app.add_typer(groups[name], name=name)
        elif group in groups:
            groups[group].command(word)(_with_verbose(command))
        else:
            raise ProctorError(f"The command '{name}' is under '{group}', which is no group. Fix its package.")
    return app


def run_command(arguments: list[str]) -> int:
    """Runs the command that `arguments` name, and returns its exit status."""
    try:
        return int(_app_for(arguments)(arguments, prog_name="proctor", standalone_mode=False) or 0)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:  # the arguments could not be parsed, so no command has seen --json
        error.show()  # type: ignore[attr-defined]
        if "--json" in arguments:
            print_json({"error": error.format_message()})
        return error.exit_code


def _app_for(arguments: list[str]) -> typer.Typer:
    """Loads only the command that is asked for. Installed packages are scanned only for a name that is not built in."""
    words = [word for word in arguments if not word.startswith("-")]
    if not words:
        return build_app()
    builtin, subcommand = COMMANDS.builtin_names(), ".".join(words[:2])
    if len(words) > 1 and subcommand in builtin:
        return build_app({words[0], subcommand})
    if words[0] in builtin and not isinstance(COMMANDS.get(words[0]), typer.Typer):
        return build_app(words[:1])
    related = [name for name in COMMANDS.names() if name.partition(".")[0] == words[0]]
    related = [name for name in related if name in (words[0], subcommand) or not COMMANDS.load_error(name)]
    with handling("--json" in arguments):  # another package's command may fail to load
        return build_app(related or None)


def _with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flag --verbose, so that it works after the command's name as well as before it."""

    @functools.wraps(command)
    def wrapper(*, verbose: bool, **arguments: Any) -> None:
        command(**arguments)

    flag = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Verbose)
    parameters = [*inspect.signature(command, eval_str=True).parameters.values(), flag]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"proctor {__version__}")
        raise typer.Exit


def _proctor(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Run any AI agent on machine-learning tasks and get a score that others can trust."""
