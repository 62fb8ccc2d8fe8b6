"""Writing a report's tables and charts as files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from proctor.core.errors import ProctorError, did_you_mean, os_errors_explained
from proctor.core.files import hash_value
from proctor.core.outputs import write_outputs
from proctor.core.text import quoted
from proctor.records.folder import Run
from proctor.reports.charts.distribution import distribution_chart
from proctor.reports.charts.overview import curves_chart, dates_chart, failures_chart, frontier_chart, leaderboard_chart
from proctor.reports.charts.style import Spec
from proctor.reports.figures import Report
from proctor.reports.loading import enclosing_run
from proctor.reports.tables.export_tables import tables_of
from proctor.reports.tables.formats import to_csv, to_latex, to_markdown
from proctor.reports.tables.frames import ATTEMPTS, frame_of
from proctor.reports.tables.peers import peers_of
from proctor.tasks.names import folder_name

_log = logging.getLogger(__name__)

FORMATS = ("csv", "md", "tex", "svg", "png")
_MANIFEST = ".proctor-export"
_PIXELS_PER_POINT = 3


def write_exports(runs: Sequence[Run], report: Report, folder: Path, formats: Sequence[str] = ()) -> list[Path]:
    """Writes `NAME.FORMAT` for each table and chart, in place of an earlier export. No `formats` means all.

    Other formats of an earlier export stay if they show the same figures.
    """
    for name in formats:
        if name not in FORMATS:
            hint = did_you_mean({"latex": "tex", "markdown": "md"}.get(name.lower(), name.lower()), FORMATS)
            raise ProctorError(f"{quoted(name)} is no format.{hint} Choose from {', '.join(FORMATS)}.")
    _log.info("Exporting %s to %s", ", ".join(formats or FORMATS), folder)
    with os_errors_explained():
        _check_folder(folder, runs)
        files = _files(runs, report, formats or FORMATS)
        return write_outputs(folder, _MANIFEST, files, edition=hash_value(report.model_dump_json()))


def _check_folder(folder: Path, runs: Sequence[Run]) -> None:
    target = folder.resolve()
    if run := enclosing_run(target, runs):
        raise ProctorError(f"{folder} is in the run {run}, which must stay as it is. Export to another folder.")
    if (target / "task.toml").exists():
        raise ProctorError(f"{folder} is a task, which would read leaderboard.csv as its own. Export elsewhere.")
    if target.exists() and not target.is_dir():
        raise ProctorError(f"{folder} is a file. Give a folder to export to.")


def _files(runs: Sequence[Run], report: Report, formats: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    tables = tables_of(report)
    if "csv" in formats:
        yield from ((f"{name}.csv", to_csv(frame_of(name, runs, report)).encode()) for name in [*tables, ATTEMPTS])
    if "md" in formats:
        yield from ((f"{name}.md", to_markdown(table).encode()) for name, table in tables.items())
    if "tex" in formats:
        yield from ((f"{name}.tex", to_latex(table, name).encode()) for name, table in tables.items())
    charts = charts_of(runs, report) if {"svg", "png"} & set(formats) else {}
    for name, spec in charts.items():
        svg = to_svg(spec)
        if "svg" in formats:
            yield f"{name}.svg", svg.encode()
        if "png" in formats:
            yield f"{name}.png", to_png(svg)


def to_svg(spec: Spec) -> str:
    import vl_convert  # it holds a JavaScript engine, which tables do not need

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def to_png(svg: str) -> bytes:
    import vl_convert

    return vl_convert.svg_to_png(svg, ppi=72 * _PIXELS_PER_POINT)


def charts_of(runs: Sequence[Run], report: Report) -> dict[str, Spec]:
    """Returns every chart by its file name, which ends with the task set if the report has several."""
    peers = peers_of(report)
    charts: dict[str, Spec] = {}
    for task_set, groups in peers.items():
        specs = {
            "leaderboard": leaderboard_chart(report, task_set),
            "against_time": curves_chart(report, task_set),
            "against_cost": curves_chart(report, task_set, against="cost"),
            "frontier": frontier_chart(report, task_set),
            "failures": failures_chart(report, task_set),
            "by_date": dates_chart(report, task_set),
        }
        for task in (task.task for task in groups[0].tasks if task.leaderboard):
            specs[f"distribution-{folder_name(task)}"] = distribution_chart(runs, report, task, task_set)
        charts |= {name + f"-{task_set}" * (len(peers) > 1): spec for name, spec in specs.items() if spec}
    return charts
