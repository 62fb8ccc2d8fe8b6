"""The commands `export` and `import`, for other tools' formats."""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import Json, handling, print_json, tell
from proctor.core.text import printable


def export(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder; for Inspect, also a folder of runs.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the run group, or the logs.")],
    form: Annotated[
        str, typer.Option("--format", metavar="NAME", help="Whose tools are to read it: mle-bench or inspect.")
    ] = "mle-bench",
    one_report: Annotated[
        bool, typer.Option("--one-report", help="Put all seeds in one grading report, not each in its own.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a run as MLE-bench's run group, with its grading reports, or as Inspect's logs."""
    with handling(as_json):
        from proctor.contrib.integrations.formats import EXPORT_FORMATS

        done = EXPORT_FORMATS.get(form)(path, out, one_report=one_report)
        if as_json:
            print_json({"out": str(done.folder), **done.files, "warnings": done.warnings})
            return
        print(printable(done.message), flush=True)
        for warning in done.warnings:
            tell(f"Warning: {warning}")


def import_reports(
    paths: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="Grading reports, or their run groups.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the run.")],
    agent: Annotated[str | None, typer.Option("--agent", metavar="NAME", help="What to call the agent.")] = None,
    benchmark: flags.Benchmark = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Count only this split, such as low, or a text file of ids.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option("--seeds", "--num-seeds", metavar="N", help="Use only the first seeds.")
    ] = None,
    pad_missing: Annotated[
        bool, typer.Option("--pad-missing", help="Keep incomplete seeds, counting what they lack as failed.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Read MLE-bench's grading reports into a run, which is self-reported and never ranked."""
    with handling(as_json):
        from proctor.cli.results import print_report
        from proctor.contrib.integrations.mlebench import importer
        from proctor.reports.summary import summarise

        benchmark = benchmark or "mle-bench"
        run = importer.import_reports(
            paths, out, agent=agent, benchmark=benchmark, split=split, seeds=seeds, pad_missing=pad_missing
        )
        if as_json:
            attempts = [attempt.model_dump(mode="json") for attempt in run.attempts]
            print_json({"run": str(run.path), "warnings": run.plan.warnings, "attempts": attempts})
        else:
            print_report(summarise([run]))
