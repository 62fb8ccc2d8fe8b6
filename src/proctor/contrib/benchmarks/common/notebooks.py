"""A Kaggle competition's most-voted notebooks, as references."""

from pathlib import Path

from proctor.contrib.benchmarks.common.kaggle_archive import download_notebooks
from proctor.contrib.benchmarks.timeseriesgym.facts import FROM_KAGGLE
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.home import proctor_home
from proctor.core.text import quoted
from proctor.records.plan import PlannedTask
from proctor.tasks.names import is_plain_name

_MOST_VOTED = 50
"""As many as MLE-bench compares with."""


def top_notebooks(planned: PlannedTask) -> Path | None:
    """A folder that is filled once. None if the task is no Kaggle competition, nor a variant of one."""
    if not (competition := _competition(planned)):
        return None
    if not is_plain_name(competition):
        raise ProctorError(f"The plan names the competition {quoted(competition)}. Restore plan.json from a copy.")
    folder = proctor_home() / "downloads" / f"notebooks-{competition}"
    return cached(folder, lambda partial: download_notebooks(competition, partial, _MOST_VOTED))


def _competition(planned: PlannedTask) -> str | None:
    if not (upstream := planned.upstream):
        return None
    if upstream.benchmark == "timeseriesgym":
        # Their variants are named after the competition that they are made from.
        return next((name for name in FROM_KAGGLE if f"{upstream.name}-".startswith(f"{name}-")), None)
    return upstream.name if upstream.benchmark == "mle-bench" else None
