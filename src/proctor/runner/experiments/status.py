"""Where an experiment stands, and the most that the rest of it can cost."""

import heapq
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from proctor.core.schemas import Model
from proctor.records.folder import Run
from proctor.runner.experiments.cells import Setup
from proctor.runner.experiments.folder import Folder, Standing
from proctor.runner.experiments.keys import Keys, without_credentials


class Left(Model):
    """The attempts without a result, and the most that they can take. Preparing and grading come on top."""

    attempts: int = 0
    machine_hours: float = 0
    """The sum of their time limits."""
    gpu_hours: float = 0
    wall_hours: float = 0
    cost: float | None = 0
    """None if nothing bounds them. Each budget can be overrun by one call."""


class Cell(Model):
    name: str
    keys: Keys
    """As the file gives them to this cell."""
    runs: list[Path]
    attempts: int
    cost: float | None
    """So far. None if a price is not known."""
    left: Left
    fault: str | None
    """Why it was not finished this time."""


class Experiment(Model):
    path: Path
    cells: list[Cell]
    attempts: int
    cost: float
    """So far, of all its runs whose prices are known."""
    total_budget: float | None
    left: Left
    warnings: list[str]

    @property
    def complete(self) -> bool:
        return not self.left.attempts


def outlook(folder: Folder, total_budget: float | None, jobs: int | None, warnings: Sequence[str]) -> Experiment:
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


def dollars_to_start(setup: Setup, seeds: int) -> float:
    """The most that a new run can cost, which may be endless."""
    return _most_dollars(setup, seeds * len(setup.tasks), 0)


def dollars_to_finish(setup: Setup, run: Run) -> float:
    """An attempt that starts from scratch has its whole budget again."""
    pending = sum(not attempt.done for attempt in run.attempts)
    return _most_dollars(setup, pending, sum(attempt.cost or 0 for attempt in run.attempts))


def _most_dollars(setup: Setup, attempts: int, spent: float) -> float:
    """`spent` is what their run has spent so far."""
    access, options = setup.access, setup.options
    models = access.all if access else []
    if "web_search" not in options.tools and all(each.price and not any(dict(each.price).values()) for each in models):
        return 0
    return min((options.budget or math.inf) * attempts, max(0, (options.run_budget or math.inf) - spent))


def _cell(cell: Standing, jobs: int | None, *, by_seed: bool) -> Cell:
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


def can_be_split(setup: Setup) -> bool:
    """Into runs of fewer seeds. Each would have a `run_budget` of its own, and so more than was meant."""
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
