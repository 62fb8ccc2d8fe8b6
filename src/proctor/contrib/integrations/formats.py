"""The formats that `proctor export` writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from proctor.cli.common import shown_path
from proctor.core.errors import ProctorError
from proctor.core.registry import Registry
from proctor.core.text import counted


@dataclass(frozen=True)
class ExportSummary:
    """What an export wrote."""

    folder: Path
    files: dict[str, object]
    """The keys that --json prints between `out` and `warnings`."""
    message: str
    warnings: list[str]


class ExportFormat(Protocol):
    """A function that is registered under `proctor.export_formats`."""

    def __call__(self, path: Path, out: Path, *, one_report: bool) -> ExportSummary:
        """Writes the run at `path` into the new folder `out`. Raises ProctorError for a flag that it does not take."""


EXPORT_FORMATS = Registry[ExportFormat]("export format", "proctor.export_formats")


def export_run_group(path: Path, out: Path, *, one_report: bool) -> ExportSummary:
    from proctor.contrib.integrations.mlebench.exporter import SUBMISSIONS, export_run
    from proctor.records.folder import read_run, require_whole

    run = read_run(path)
    require_whole(run.path, run.plan)
    done = export_run(run, out, one_report=one_report)
    what = f"{counted(len(run.attempts), 'attempt')} and {counted(len(done.reports), 'grading report')}"
    files: dict[str, object] = {"submissions": str(done.folder / SUBMISSIONS), "reports": list(map(str, done.reports))}
    return ExportSummary(done.folder, files, f"Wrote {what} to {shown_path(done.folder)}", done.warnings)


def export_inspect_logs(path: Path, out: Path, *, one_report: bool) -> ExportSummary:
    if one_report:
        raise ProctorError("--one-report is for MLE-bench's format. An Inspect log always holds all seeds.")
    from proctor.contrib.integrations.inspect.export import export_logs

    done = export_logs(path, out)
    what, folder = f"{counted(done.attempts, 'attempt')} in {counted(len(done.logs), 'log')}", shown_path(done.folder)
    message = f"Wrote {what} to {folder}\nTo see them: inspect view --log-dir {folder}"
    return ExportSummary(done.folder, {"logs": list(map(str, done.logs))}, message, done.warnings)
