"""Reporting on runs, and comparing them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError, os_errors_explained
from proctor.reports.cutoffs import Cutoff, cutoffs_of
from proctor.reports.figures import Report
from proctor.reports.loading import Gathered, Given, gather
from proctor.reports.measures import check_measure
from proctor.reports.summary import summarise

if TYPE_CHECKING:
    import polars

    from proctor.reports.differences import Comparison


@os_errors_explained()
def report(
    *runs: Given,
    measure: str | None = None,
    training_cutoff: Cutoff = None,
    regraded: bool = False,
    html: str | os.PathLike[str] | None = None,
    attempt_pages: bool = True,
    export: str | os.PathLike[str] | None = None,
    formats: str | Sequence[str] = (),
) -> Report:
    """The figures of `proctor report`, whose arguments these are, with every breakdown."""
    check_outputs(html, attempt_pages, export, formats)
    found = gather(runs, regraded=regraded)
    figures = _summarise(found, measure, training_cutoff)
    write_outputs(found, figures, html, attempt_pages, export, formats)
    return figures


@os_errors_explained()
def frame(
    *runs: Given,
    table: str = "attempts",
    measure: str | None = None,
    training_cutoff: Cutoff = None,
    regraded: bool = False,
) -> "polars.DataFrame":
    """A row for each attempt, or any other table of `proctor report --export` by its name."""
    from proctor.reports.tables.frames import frame_of

    found = gather(runs, regraded=regraded)
    if found.damaged:  # a frame has no place to name them
        import warnings

        warnings.warn("Left out: " + "\n".join(found.damaged.values()), stacklevel=3)
    return frame_of(table, found.runs, _summarise(found, measure, training_cutoff))


@os_errors_explained()
def compare(*runs: Given, measures: str | Sequence[str] = (), regraded: bool = False) -> "Comparison":
    """Each pair of the runs, task by task. A folder of runs stands for its groups."""
    from proctor.reports.comparison import compare_runs

    names = [check_measure(name) for name in ([measures] if isinstance(measures, str) else measures)]
    return compare_runs(gather(runs, regraded=regraded), list(dict.fromkeys(names)))


def check_outputs(html: object, attempt_pages: bool, export: object, formats: str | Sequence[str]) -> None:
    if formats and export is None:
        raise ProctorError("--format says what --export writes. Add --export DIR; or use --json for standard output.")
    if not attempt_pages and html is None:
        raise ProctorError("--no-attempt-pages is for a site. Add --html DIR.")


def write_outputs(
    found: Gathered,
    figures: Report,
    html: str | os.PathLike[str] | None,
    attempt_pages: bool,
    export: str | os.PathLike[str] | None,
    formats: str | Sequence[str],
) -> tuple[Path | None, list[Path]]:
    """Gives the site's first page, and the exported files."""
    index, files = None, []
    if export is not None:
        from proctor.reports.export import write_exports

        names = [
            name.strip() for each in ([formats] if isinstance(formats, str) else formats) for name in each.split(",")
        ]
        files = write_exports(found.runs, figures, Path(export), names)
    if html is not None:
        from proctor.viewer.site import write_site

        index = write_site(found.runs, figures, Path(html), attempts=attempt_pages)
    return index, files


def _summarise(found: Gathered, measure: str | None, cutoff: Cutoff) -> Report:
    chosen = check_measure(measure) if measure is not None else None
    return summarise(found.runs, measure=chosen, training_cutoffs=cutoffs_of(cutoff, found.runs), damaged=found.damaged)
