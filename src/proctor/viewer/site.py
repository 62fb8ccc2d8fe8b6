"""The viewer's pages as a folder of files, which needs no server and can be published."""

import itertools
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from proctor.core.errors import ProctorError
from proctor.core.outputs import write_outputs
from proctor.core.progress import activity
from proctor.records.folder import Run
from proctor.reports.figures import Report
from proctor.reports.loading import enclosing_run
from proctor.viewer.assets import read_assets
from proctor.viewer.pages import Pages
from proctor.viewer.privacy import path_hider
from proctor.viewer.run_index import RunIndex
from proctor.viewer.watcher import integrity_of

_log = logging.getLogger(__name__)

_MANIFEST = ".proctor-site"


def write_site(runs: Sequence[Run], report: Report, folder: Path, *, attempts: bool = True) -> Path:
    """Writes the site and returns its index page. It replaces an earlier site, but keeps files added to that."""
    folder = folder.resolve()
    _check_is_free(folder, runs)
    with activity("Checking the runs' files"):
        index = RunIndex(runs, report, {run.path: integrity_of(run) for run in runs if run.complete})
    assets = read_assets().items()
    pages = Pages(hide=path_hider(runs), attempts=attempts).every_page(index)
    _log.info("Writing a site of %d groups to %s", len(index.entries), folder)
    with activity("Writing the site"):
        write_outputs(folder, _MANIFEST, itertools.chain(assets, pages))
    return folder / "index.html"


def _check_is_free(folder: Path, runs: Sequence[Run]) -> None:
    if run := enclosing_run(folder, runs):
        raise ProctorError(f"{run} is a run, which must stay as it was written. Choose a folder outside it.")
    if os.path.isfile(folder / _MANIFEST) and not (folder / _MANIFEST).stat().st_size:
        raise ProctorError(
            f"{folder} is a site of an earlier release, whose pages cannot be told from files that were added to it. "
            "Remove it, or choose another folder."
        )
    if folder.exists() and not (folder.is_dir() and (any(folder.glob(f"{_MANIFEST}*")) or not any(folder.iterdir()))):
        raise ProctorError(f"{folder} exists, and is neither an empty folder nor an earlier site. Choose another.")
