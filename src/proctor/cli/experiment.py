"""The command `experiment`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli.common import INTERRUPTED, OUR_FAULT, Json, handling, print_json, shown_path, tell
from proctor.core.text import counted, first_few, printable

if TYPE_CHECKING:
    from proctor.runner.experiments.status import Experiment

_INDENT = " " * 11


def experiment(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file of agents, models, limits and tasks.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of its runs; by default runs/NAME beside the file.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the cells, and the most that they can cost.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Attempts of a cell to run at once.")] = None,
    as_json: Json = False,
) -> None:
    """Run every combination of the settings in one file.

    Run it again to finish it, or after adding cells or seeds.
    """
    again = f"proctor experiment {shlex.quote(str(file))}"
    again += (f" --out {shlex.quote(str(out))}" if out else "") + (f" --jobs {jobs}" if jobs else "")
    with handling(as_json):
        from proctor.authoring.derive import derive_task
        from proctor.runner.experiments.runner import run_experiment

        try:
            found = run_experiment(file, out, dry_run=dry_run, jobs=jobs, derive=derive_task, say=tell)
        except KeyboardInterrupt:  # the usual advice would resume one run, outside the budget
            tell(message := f"Stopped. Finished attempts are kept. Continue with: {again}")
            if as_json:
                print_json({"error": message})
            raise typer.Exit(INTERRUPTED) from None
        if as_json:
            print_json(found.model_dump(mode="json"))
        else:
            lines = _print_estimate(found, again) if dry_run else _print_outcome(found, again)
            print(printable("\n".join(["", *lines])))
        if not (dry_run or found.complete):
            raise typer.Exit(OUR_FAULT)


def _print_estimate(found: "Experiment", again: str) -> list[str]:
    from proctor.cli.tables import print_table

    left = found.left
    print_table(
        ["Cell", ">Attempts", ">Left", ">Machine h", ">GPU h", ">Wall h", ">Dollars"],
        (
            [
                cell.name,
                *(f"{count:,}" for count in (cell.attempts, cell.left.attempts)),
                *map(_hours, (cell.left.machine_hours, cell.left.gpu_hours, cell.left.wall_hours)),
                "no bound" if cell.left.cost is None else _dollars(cell.left.cost),
            ]
            for cell in found.cells
        ),
    )
    size = f"{counted(len(found.cells), 'cell')} and {counted(found.attempts, 'attempt')} in {shown_path(found.path)}."
    if found.complete:
        return [f"{size} All are done.", *_next_steps(found)]
    gpus = f", {_hours(left.gpu_hours)} GPU" if left.gpu_hours else ""
    hours = f"{_hours(left.machine_hours)} machine{gpus}, {_hours(left.wall_hours)} wall"
    return [
        f"{size} At most, for the {left.attempts:,} left:",
        f"  Hours    {hours}. Preparing and grading come on top.",
        f"  Dollars  {_cost_bound(found)}",
        f"Nothing was run. Start with: {again}",
    ]


def _cost_bound(found: "Experiment") -> str:
    if found.left.cost is None:
        unbounded = first_few([cell.name for cell in found.cells if cell.left.cost is None])
        return (
            f"Nothing bounds them in {unbounded}.\n"
            f"{_INDENT}`steps` and `time` limit the calls, but not their size. Add `budget` for each attempt,\n"
            f"{_INDENT}or `run_budget` for each run. With either, `total_budget` can cap the sum."
        )
    of_cells = sum(cell.left.cost or 0 for cell in found.cells)
    spent = f" {_dollars(found.cost)} is spent already." if found.cost else ""
    if of_cells > found.left.cost + 1e-9:
        return (
            f"{_dollars(found.left.cost)}, which total_budget leaves.{spent} "
            f"The cells could take {_dollars(of_cells)}, so some may stay unfinished."
        )
    overrun = " Each budget can be overrun by one call." if of_cells else ""
    return f"{_dollars(found.left.cost)}.{overrun}{spent}"


def _print_outcome(found: "Experiment", again: str) -> list[str]:
    from proctor.cli.tables import print_table

    print_table(
        ["Cell", ">Done", ">Cost", "Finished"],
        (
            [
                cell.name,
                f"{cell.attempts - cell.left.attempts:,} of {cell.attempts:,}",
                "unknown" if cell.cost is None else _dollars(cell.cost),
                "no" if cell.left.attempts else "yes",
            ]
            for cell in found.cells
        ),
    )
    lines = [f"{cell.name}: {cell.fault}" for cell in found.cells if cell.fault]
    if found.total_budget:
        lines.append(f"{_dollars(found.cost)} of the total_budget of {_dollars(found.total_budget)} is spent.")
    if not found.complete:
        lines.append(f"{counted(found.left.attempts, 'attempt')} without a result. Continue with: {again}")
    return [*lines, *_next_steps(found)]


def _next_steps(found: "Experiment") -> list[str]:
    started, folder = sum(bool(cell.runs) for cell in found.cells), shown_path(found.path)
    obfuscated = [
        cell
        for cell in found.cells
        if "instance_variable" in cell.keys or {"kind": "obfuscate"} in cell.keys.get("changes", [])
    ]
    steps = {"report": started, "compare": started > 1, "contamination": started > 1 and obfuscated, "view": started}
    lines = [f"  proctor {command} {folder}" for command, applies in steps.items() if applies]
    return ["Next:", *lines] if lines else []


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"


def _dollars(dollars: float) -> str:
    return f"${dollars:.2g}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"
