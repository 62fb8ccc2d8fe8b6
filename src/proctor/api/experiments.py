"""Running an experiment."""

import os
from pathlib import Path

from proctor.authoring.derive import derive_task
from proctor.core.errors import os_errors_explained
from proctor.runner.experiments.runner import run_experiment
from proctor.runner.experiments.status import Experiment


@os_errors_explained()
def experiment(
    file: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    jobs: int | None = None,
) -> Experiment:
    """Runs every combination of the settings in a file, or what is left of them.

    Args:
        file: The experiment's TOML file.
        out: The folder of its runs. By default, the file's `out`, or runs/NAME beside the file.
        dry_run: Whether to run nothing, and only work out the cells and the most that they can cost.
        jobs: How many attempts of a cell to run at once. By default, as the file says.

    Returns:
        The progress of each cell. A cell that fails does not raise: it has a `fault`.

    Raises:
        ProctorError: The file has mistakes, a cell cannot run on this machine, or a cell's settings have changed since
            it ran.
    """
    folder = None if out is None else Path(out)
    return run_experiment(Path(file), folder, dry_run=dry_run, jobs=jobs, derive=derive_task, say=lambda line: None)
