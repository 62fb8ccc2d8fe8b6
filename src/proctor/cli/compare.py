"""The command `compare`."""

from typing import Annotated

import typer

from proctor.cli import flags
from proctor.cli.common import Json, handling, print_json


def compare(
    paths: flags.Runs,
    measures: Annotated[
        list[str] | None,
        typer.Option("--measure", metavar="NAME", help="What to compare, such as percentile. Can be repeated."),
    ] = None,
    regraded: flags.Regraded = False,
    as_json: Json = False,
) -> None:
    """Test whether runs differ on the tasks that they share, or estimate how many seeds or tasks that needs."""
    with handling(as_json):
        from proctor.api import reports
        from proctor.cli.comparisons import print_comparison
        from proctor.cli.results import tell_damaged

        comparison = reports.compare(*paths, measures=measures or [], regraded=regraded)
        if as_json:
            print_json(comparison.model_dump(mode="json"))
        else:
            print_comparison(comparison)
        tell_damaged(comparison.damaged)
