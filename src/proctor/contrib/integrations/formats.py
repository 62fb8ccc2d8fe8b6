"""The formats that `proctor export` writes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from proctor.core.errors import ProctorError
from proctor.core.files import remove_tree
from proctor.core.registry import Registry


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
        """Writes a run in another tool's format.

        Args:
            path: The run's folder.
            out: A new or empty folder to fill.
            one_report: Whether --one-report was given.

        Returns:
            What was written.

        Raises:
            ProctorError: If the run cannot be exported, or the format does not take a flag.
        """


EXPORT_FORMATS = Registry[ExportFormat]("export format", "proctor.export_formats")


@contextmanager
def new_folder(out: Path, runs: Iterable[Path]) -> Iterator[Path]:
    """Makes an export's folder, which must be outside the runs, and empties it again if the export fails."""
    out = out.resolve()
    if any(out.is_relative_to(run.resolve()) for run in runs):
        raise ProctorError(f"{out} is inside the run. Choose another --out.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ProctorError(f"{out} exists and is not an empty folder. Choose another --out.")
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        yield out
    except BaseException:
        for path in [out] if is_new else list(out.iterdir()):
            remove_tree(path)
        raise
