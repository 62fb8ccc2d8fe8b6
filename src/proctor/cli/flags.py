"""The flags and arguments that commands share."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from proctor.core.config import OPTIONS, RunConfig, flag

Instance = Annotated[str | None, typer.Option(metavar="SECRET", help=OPTIONS["instance"].help)]
Benchmark = Annotated[
    str | None, typer.Option(metavar="NAME", help="Whose competition ids are meant: mle-bench or timeseriesgym.")
]
DataDir = Annotated[Path | None, typer.Option(metavar="DIR", help="Must be the one that `upstream add` was given.")]

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
RunOrArchive = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or a zip or tar archive of one.")]
Price = Annotated[str | None, typer.Option(metavar="IN,OUT", help="Dollars per million tokens.")]
TotalBudget = Annotated[float | None, typer.Option(metavar="USD", help="Dollars for all attempts together.")]
Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs, or folders of runs.")]
Regraded = Annotated[bool, typer.Option("--regraded", help="Use the latest grades of `proctor regrade`.")]
TaskPlaces = Annotated[
    list[str] | None,
    typer.Option("--task", metavar="TASK", help="Where one of the run's tasks is here. Can be repeated."),
]
MaxSize = Annotated[str | None, typer.Option(metavar="10GB", help="The most that an archive may unpack to.")]


def run_options(names: Iterable[str]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command a flag for each of these options of a run. It gets their values as keyword arguments."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(command).parameters.values()
        first = [each for each in own if each.kind == each.POSITIONAL_OR_KEYWORD]
        last = [each for each in own if each.kind == each.KEYWORD_ONLY]
        parameters = [*first, *map(_parameter, names), *last]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    declared, option = next(each for each in fields(RunConfig) if each.name == name), OPTIONS[name]
    kind: Any = declared.type
    default = declared.default
    if get_origin(kind) in (Sequence, Mapping):  # a flag that can be repeated
        kind, default = list[str], None
    elif get_args(kind):  # the first type of a union is the one that is typed in
        kind = get_args(kind)[0]
    described = typer.Option(*(option.flags or [flag(name)]), metavar=option.metavar, help=option.help)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, described]
    )
