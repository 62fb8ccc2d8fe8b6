"""Reading the runs that a report or a comparison is about, of which some may be damaged."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from proctor.core.errors import ProctorError, explain
from proctor.records.folder import PLAN, Run, find_runs, read_run, require_whole
from proctor.records.regrades import as_regraded, with_fixed_grades

_log = logging.getLogger(__name__)

Given = Run | str | os.PathLike[str]
"""A run, its folder, or a folder of runs."""


@dataclass
class LoadedRuns:
    sides: list[list[Run]] = field(default_factory=list)
    """The runs of each argument."""
    damaged: dict[Path, str] = field(default_factory=dict)
    """The problem with each run that cannot be read."""

    @property
    def runs(self) -> list[Run]:
        return [run for side in self.sides for run in side]


def load_runs(given: Iterable[Given], *, regraded: bool = False) -> LoadedRuns:
    """Reads the runs with the later grades that fix a grader's fault, or if `regraded` with all later grades.

    Raises for a path that holds no run, which is a usage error, and if no run can be read.
    """
    found = LoadedRuns()
    for each in given:
        runs: list[Run] = []
        for place in [each] if isinstance(each, Run) else _run_folders(Path(each)):
            path = place.path if isinstance(place, Run) else place
            try:
                run = place if isinstance(place, Run) else read_run(place)
                if len({task.id for task in run.plan.tasks}) != len(run.plan.tasks) or not run.plan.tasks:
                    raise ProctorError(f"{path / PLAN} is damaged: it lists no task, or one twice. Restore it.")
                runs.append(as_regraded(run) if regraded else run)
            except (ProctorError, OSError) as error:
                if not os.path.lexists(path / PLAN) and not os.path.isdir(path / "attempts"):
                    raise
                found.damaged[path.absolute()] = explain(error)
        found.sides.append(runs)
    for run in found.runs:
        require_whole(run.path, run.plan)
    _log.info("Read %d runs; %d more are damaged", len(found.runs), len(found.damaged))
    if not found.runs:
        raise ProctorError(next(iter(found.damaged.values()), "Give at least one run."))
    if not regraded:
        fixed = iter(with_fixed_grades(found.runs))
        found.sides = [[next(fixed) for _ in side] for side in found.sides]
    return found


def _run_folders(path: Path) -> list[Path]:
    """Returns the run folders at a path, including any that lost its plan and so must be reported as damaged."""
    if (found := find_runs([path])) == [path]:
        return found
    return sorted({*found, *(attempts.parent for attempts in path.glob("*/attempts"))})


def enclosing_run(folder: Path, runs: Iterable[Run]) -> Path | None:
    """Returns the run that a resolved folder is in, if any. A plan.json alone may belong to another tool."""
    known = {run.path for run in runs}
    for each in (folder, *folder.parents):
        if each in known or (os.path.isfile(each / PLAN) and os.path.isdir(each / "attempts")):
            return each
    return None
