"""Where an experiment stands, and the most that the rest of it can cost."""

import heapq
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from proctor.core.schemas import Model
from proctor.records.folder import Run
from proctor.runner.experiments.cells import CellSetup
from proctor.runner.experiments.folder import CellState, ExperimentFolder
from proctor.runner.experiments.keys import Keys, without_credentials


class Left(Model):
    """The attempts without a result, and the most that they can take. Preparing and grading come on top."""

    attempts: int = 0
    """How many there are."""
    machine_hours: float = 0
    """The sum of their time limits."""
    gpu_hours: float = 0
    """The sum of their time limits, times the GPUs of each."""
    wall_hours: float = 0
    """How long they take with `jobs` at once."""
    cost: float | None = 0
    """Dollars, or None if nothing bounds them. Each budget can be overrun by one call."""


class Cell(Model):
    """One combination of an experiment's settings, and its progress."""

    name: str
    """Its name, which is also that of its first run."""
    keys: Keys
    """The keys that the file gives it, without credentials."""
    runs: list[Path]
    """The folders of its runs so far."""
    attempts: int
    """How many attempts it has, done or not."""
    cost: float | None
    """The dollars spent so far. None if a price is not known."""
    left: Left
    """What is still to be run."""
    fault: str | None
    """Why it was not finished this time, if it was not."""


class Experiment(Model):
    """The progress of an experiment, and the most that the rest of it can take."""

    path: Path
    """The folder of its runs."""
    cells: list[Cell]
    """Its cells, in the order in which they are run."""
    attempts: int
    """How many attempts its cells have, done or not."""
    cost: float
    """The dollars spent so far, by all its runs whose prices are known."""
    total_budget: float | None
    """The dollar limit of all its runs, if the file sets one."""
    left: Left
    """What is still to be run, in all cells."""
    warnings: list[str]
    """What the user should know, such as a task that is left out."""

    @property
    def complete(self) -> bool:
        """Whether every attempt has a result."""
        return not self.left.attempts


def summarize(
    folder: ExperimentFolder, total_budget: float | None, jobs: int | None, warnings: Sequence[str]
) -> Experiment:
    room = math.inf if total_budget is None else max(0, total_budget - folder.cost)
    cells = [_cell(cell, jobs, by_seed=False) for cell in folder.cells]
    left = _sum(cell.left for cell in cells)
    if left.cost is not None and left.cost > room:
        cells = [_cell(cell, jobs, by_seed=True) for cell in folder.cells]  # which is how a tight budget is spent
        left = _sum(cell.left for cell in cells).model_copy(update={"cost": room})
    return Experiment(
        path=folder.path,
        cells=cells,
        attempts=sum(cell.attempts for cell in cells),
        cost=folder.cost,
        total_budget=total_budget,
        left=left,
        warnings=list(warnings),
    )


def dollars_to_start(setup: CellSetup, seeds: int) -> float:
    """Returns the most that a new run of a cell can cost, which may be infinite."""
    return _most_dollars(setup, seeds * len(setup.tasks), 0)


def dollars_to_finish(setup: CellSetup, run: Run) -> float:
    """Returns the most that finishing a run can cost. An attempt that starts from scratch has all its budget again."""
    pending = sum(not attempt.done for attempt in run.attempts)
    return _most_dollars(setup, pending, sum(attempt.cost or 0 for attempt in run.attempts))


def _most_dollars(setup: CellSetup, attempts: int, spent: float) -> float:
    """Returns the most that these attempts can cost, in a run that has `spent` some dollars already."""
    access, options = setup.access, setup.options
    models = access.all if access else []
    if "web_search" not in options.tools and all(each.price and not any(dict(each.price).values()) for each in models):
        return 0
    return min((options.budget or math.inf) * attempts, max(0, (options.run_budget or math.inf) - spent))


def _cell(cell: CellState, jobs: int | None, *, by_seed: bool) -> Cell:
    setup, parts = cell.setup, []
    jobs = jobs or setup.options.jobs or 1
    for run in cell.unfinished:
        pending = {(attempt.task, attempt.seed) for attempt in run.attempts if not attempt.done}
        seconds = [task.limits.time for task, seed in run.plan.attempts() if (task.id, seed) in pending]
        parts.append(_left(seconds, jobs, run.plan.gpus, dollars_to_finish(setup, run)))
    one_seed = [setup.limits[task.id].time for task in setup.tasks]
    for seeds in map(len, cell.new_seeds):
        for count in [1] * seeds if by_seed and can_be_split(setup) else [seeds]:
            parts.append(_left(one_seed * count, jobs, setup.options.gpus, dollars_to_start(setup, count)))
    costs = [attempt.cost for run in cell.runs for attempt in run.attempts]
    return Cell(
        name=cell.name,
        keys=without_credentials(setup.keys),
        runs=[run.path for run in cell.runs],
        attempts=len(costs) + sum(map(len, cell.new_seeds)) * len(setup.tasks),
        cost=None if None in costs else sum(cost or 0 for cost in costs),
        left=_sum(parts),
        fault=cell.fault,
    )


def can_be_split(setup: CellSetup) -> bool:
    """Whether a cell can be split into runs of fewer seeds. With a `run_budget`, each would get the whole of it."""
    return not setup.options.run_budget and dollars_to_start(setup, 1) > 0


def _left(seconds: list[float], jobs: int, gpus: int, dollars: float) -> Left:
    # A free worker takes the next attempt, so one that ends early delays no other.
    workers = [0.0] * min(jobs, len(seconds))
    for each in seconds:
        heapq.heapreplace(workers, workers[0] + each)
    hours = sum(seconds) / 3600
    return Left(
        attempts=len(seconds),
        machine_hours=hours,
        gpu_hours=hours * gpus,
        wall_hours=max(workers) / 3600,
        cost=None if dollars == math.inf else dollars,
    )


def _sum(parts: Iterable[Left]) -> Left:
    rows = [dict(part) for part in parts]
    columns = {name: [row[name] for row in rows] for name in Left.model_fields}
    return Left.model_validate({name: None if None in each else sum(each) for name, each in columns.items()})
