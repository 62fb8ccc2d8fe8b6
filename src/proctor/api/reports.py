"""Reporting on runs, and comparing them."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError, did_you_mean, one_of, os_errors_explained
from proctor.records.folder import Run
from proctor.reports.breakdowns import PROPERTIES
from proctor.reports.figures import Report
from proctor.reports.loading import Given, LoadedRuns, load_runs
from proctor.reports.measures import MEASURES
from proctor.reports.summary import Cutoffs, summarise

if TYPE_CHECKING:
    import polars

    from proctor.reports.differences import Comparison

Cutoff = str | date | Mapping[str, str | date] | Sequence[str] | None
"""One date for all models, dates by model, or a list of `[MODEL=]DATE`."""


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
    """Summarises runs, as `proctor report` does, with every breakdown.

    Args:
        *runs: Runs, their folders, or folders of runs.
        measure: The measure to rank by, such as `any_medal`. By default, the one that applies to most tasks.
        training_cutoff: A date, dates by model, or a list of `[MODEL=]DATE`, at which to split the tasks.
        regraded: Use every attempt's latest grade. By default a later grade only replaces a grader fault.
        html: A folder to write a static site to.
        attempt_pages: Whether that site includes transcripts and code.
        export: A folder to write tables and charts to.
        formats: Which of `csv`, `md`, `tex`, `svg` and `png` to export. By default, all.

    Returns:
        The figures of each group of equivalent runs. Runs that cannot be read are listed in `damaged`.

    Raises:
        ProctorError: An argument is invalid, a path holds no run, no run can be read, or a folder cannot be written.
    """
    check_outputs(html, attempt_pages, export, formats)
    found = load_runs(runs, regraded=regraded)
    figures = build_report(found, measure, training_cutoff)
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
    """Returns one table of a report as a polars data frame, and warns of runs that cannot be read.

    Args:
        *runs: Runs, their folders, or folders of runs.
        table: `attempts` for a row per attempt, or the name of any table that `proctor report --export` writes.
        measure: The measure to rank by, such as `any_medal`. By default, the one that applies to most tasks.
        training_cutoff: A date, dates by model, or a list of `[MODEL=]DATE`, at which to split the tasks.
        regraded: Use every attempt's latest grade. By default a later grade only replaces a grader fault.

    Returns:
        One observation per row, with unrounded numbers. A table that does not apply has its columns and no rows.

    Raises:
        ProctorError: An argument is invalid, a path holds no run, or no run can be read.
    """
    from proctor.reports.tables.frames import frame_of

    found = load_runs(runs, regraded=regraded)
    if found.damaged:  # a frame has no place to name them
        import warnings

        warnings.warn("Left out: " + "\n".join(found.damaged.values()), stacklevel=3)
    return frame_of(table, found.runs, build_report(found, measure, training_cutoff))


@os_errors_explained()
def compare(*runs: Given, measures: str | Sequence[str] = (), regraded: bool = False) -> "Comparison":
    """Tests whether runs differ, pair by pair, on the tasks that they share.

    Args:
        *runs: Runs or their folders. A folder of runs stands for each of its groups of equivalent runs.
        measures: The measures to compare by. By default, the one that applies to most shared tasks.
        regraded: Use every attempt's latest grade. By default a later grade only replaces a grader fault.

    Returns:
        A difference for each pair and measure, with p-values corrected for the number of tests.

    Raises:
        ProctorError: A measure is unknown, a path holds no run, or no two groups can be compared.
    """
    from proctor.reports.comparison import compare_runs

    names = [one_of(name, MEASURES, "measure") for name in _as_list(measures)]
    return compare_runs(load_runs(runs, regraded=regraded), list(dict.fromkeys(names)))


def check_outputs(html: object, attempt_pages: bool, export: object, formats: str | Sequence[str]) -> None:
    if formats and export is None:
        raise ProctorError("--format says what --export writes. Add --export DIR; or use --json for standard output.")
    if not attempt_pages and html is None:
        raise ProctorError("--no-attempt-pages is for a site. Add --html DIR.")


def write_outputs(
    found: LoadedRuns,
    figures: Report,
    html: str | os.PathLike[str] | None,
    attempt_pages: bool,
    export: str | os.PathLike[str] | None,
    formats: str | Sequence[str],
) -> tuple[Path | None, list[Path]]:
    """Writes the export and the site, if asked for. Returns the site's index page and the exported files."""
    index, files = None, []
    if export is not None:
        from proctor.reports.export import write_exports

        names = [name.strip() for each in _as_list(formats) for name in each.split(",")]
        files = write_exports(found.runs, figures, Path(export), names)
    if html is not None:
        from proctor.viewer.site import write_site

        index = write_site(found.runs, figures, Path(html), attempts=attempt_pages)
    return index, files


def build_report(
    found: LoadedRuns, measure: str | None, cutoff: Cutoff, by: Collection[str] = PROPERTIES, curves: bool = True
) -> Report:
    """Checks the user's measure and cut-off, and summarises the runs."""
    chosen = None if measure is None else one_of(measure, MEASURES, "measure")
    cutoffs = _cutoffs(cutoff, found.runs)
    return summarise(found.runs, measure=chosen, training_cutoffs=cutoffs, damaged=found.damaged, by=by, curves=curves)


def _as_list(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _cutoffs(given: Cutoff, runs: Iterable[Run]) -> Cutoffs:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, date):
        pairs = [("", given)]
    else:
        pairs = [each.rpartition("=")[::2] for each in _as_list(given or [])]
    used = {str(run.plan.models.model): run.plan.models.model for run in runs if run.plan.models}
    cutoffs: dict[str | None, date] = {}
    for name, day in pairs:
        models = [label for label, model in used.items() if name in (label, model.id, model.name)]
        if name and not models:
            known = f"They used {', '.join(used)}." if used else "They used none: give the date alone."
            raise ProctorError(f"None of these runs used the model '{name}'.{did_you_mean(name, used)} {known}")
        cutoffs.update(dict.fromkeys(models, _date(day)) if name else {None: _date(day)})
    return cutoffs


def _date(given: str | date) -> date:
    if isinstance(given, date):
        return given.date() if isinstance(given, datetime) else given
    try:
        return date.fromisoformat(given.strip())
    except ValueError:
        raise ProctorError(f"{given!r} is no date. Write --training-cutoff 2024-06-30, or MODEL=2024-06-30.") from None
