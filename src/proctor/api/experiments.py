"""Running a grid of runs from one file."""

import os
from pathlib import Path

from proctor.authoring.derive import derive_task
from proctor.core.errors import os_errors_explained
from proctor.runner.experiments.runner import conduct
from proctor.runner.experiments.status import Experiment


@os_errors_explained()
def experiment(
    file: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
) -> Experiment:
    """Runs what is left of an experiment's cells, and tells where each stands. A dry run only tells.

    The arguments are those of `proctor experiment`. A cell that fails has a `fault`, and raises nothing.
    """
    folder = None if out is None else Path(out)
    return conduct(Path(file), folder, dry_run=dry_run, jobs=jobs, derive=derive_task, say=lambda line: None)
