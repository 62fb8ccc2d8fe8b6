"""The command `report`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import Json, handling, print_json, shown_path, tell
from proctor.core.errors import ProctorError, one_of
from proctor.core.text import counted


def report(
    paths: flags.Runs,
    measure: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The measure to rank by, such as gap_closed, any_medal or anchored."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROPERTY",
            help="Break it down by complexity, category, problem_type, domain, skill, family or year. Can be repeated.",
        ),
    ] = None,
    training_cutoff: Annotated[
        list[str] | None,
        typer.Option(metavar="[MODEL=]DATE", help="Compare tasks from before this date with later ones."),
    ] = None,
    regraded: flags.Regraded = False,
    html: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a static HTML site.")] = None,
    no_attempt_pages: Annotated[
        bool, typer.Option("--no-attempt-pages", help="Leave transcripts and code out of the site.")
    ] = False,
    export: Annotated[Path | None, typer.Option(metavar="DIR", help="Write tables and charts as files.")] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="NAME", help="Export only csv, md, tex, svg or png. Can be repeated."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Summarise runs: their scores with confidence intervals, their cost, and why attempts failed."""
    with handling(as_json):
        from proctor.api.reports import build_report, check_outputs, write_outputs
        from proctor.cli.results import print_report, tell_unfinished
        from proctor.reports.breakdowns import PROPERTIES
        from proctor.reports.loading import load_runs

        asked = [one_of(name, PROPERTIES, "property of tasks") for name in by or []]
        shown = list(dict.fromkeys([*asked, "training_cutoff"] if training_cutoff else asked))
        if "training_cutoff" in shown and not training_cutoff:
            raise ProctorError("--by training_cutoff needs the date. Add --training-cutoff 2024-06-30.")
        check_outputs(html, not no_attempt_pages, export, formats or [])
        gc.disable()  # everything read stays alive, and one collection would take a tenth of the time
        found = load_runs(paths, regraded=regraded)
        needs_all = bool(as_json or html or export)
        figures = build_report(found, measure, training_cutoff, PROPERTIES if needs_all else shown, curves=needs_all)
        gc.freeze()
        gc.enable()
        index, files = write_outputs(found, figures, html, not no_attempt_pages, export, formats or [])
        if as_json:
            print_json(figures.model_dump(mode="json"))
        else:
            print_report(figures, shown)
        tell_unfinished(*found.runs, damaged=found.damaged)
        if export:
            tell(f"Exported {counted(len(files), 'file')} to {shown_path(export)}")
        if index:
            tell(f"The site starts at {shown_path(index)}")
