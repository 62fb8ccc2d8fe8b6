"""Running an experiment's cells, one after another."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError, explain
from proctor.core.text import counted
from proctor.records.folder import PLAN, Run, driving, read_run
from proctor.runner.driver import resume_run, start_run
from proctor.runner.experiments.cells import set_up, variables_set
from proctor.runner.experiments.config import Design, read_design
from proctor.runner.experiments.folder import Folder, Standing, read_folder
from proctor.runner.experiments.grid import grid_of
from proctor.runner.experiments.paths import PathResolver
from proctor.runner.experiments.preflight import check_anywhere, check_here
from proctor.runner.experiments.status import Experiment, can_be_split, dollars_to_finish, dollars_to_start, outlook
from proctor.runner.experiments.variants import Deriver, written
from proctor.runner.setup import checked_sandbox


def conduct(
    file: Path, out: Path | None, *, dry_run: bool, jobs: int | None, derive: Deriver, say: Callable[[str], None]
) -> Experiment:
    """`say` is told the warnings before anything runs, and then of each cell."""
    RunConfig.among({"jobs": jobs})
    design = read_design(file)
    grid = grid_of(design)
    folder = read_folder((out or design.out).resolve(), design, grid.setups)
    warnings = [*grid.warnings, *check_anywhere(design, folder)]
    for warning in warnings:
        say(f"Warning: {warning}")
    if not dry_run:
        check_here(folder, jobs)
        folder.path.mkdir(parents=True, exist_ok=True)
        with driving(folder.path):
            folder = read_folder(folder.path, design, grid.setups)  # another process may have been at work
            folder.keep(design)
            _Conductor(design, folder, jobs, derive, say).run()
    return outlook(folder, design.total_budget, jobs, warnings)


@dataclass(frozen=True)
class _Conductor:
    design: Design
    folder: Folder
    jobs: int | None
    derive: Deriver
    say: Callable[[str], None]

    def run(self) -> None:
        cells = [cell for cell in self.folder.cells if cell.has_work]
        for number, cell in enumerate(cells, 1):
            self.say(f"Cell {number} of {len(cells)}: {cell.name}")
            secret = cell.setup.secret
            try:
                # Only the file says which cells are fresh, or a standard one would change with the shell.
                with variables_set({"PROCTOR_INSTANCE": None}):
                    self._finish(cell, secret)
            except Exception as error:
                cell.fault = explain(error)
            if not cell.fault and (lacking := [a for run in cell.runs for a in run.attempts if not a.done]):
                cell.fault = f"{counted(len(lacking), 'attempt')} without a result. {lacking[0].detail}"
            if cell.fault:
                self.say(f"{cell.name} is not finished. {cell.fault}")

    def _finish(self, cell: Standing, secret: str | None) -> None:
        jobs, executor = self.jobs or cell.setup.options.jobs, cell.setup.options.executor
        funds = cell.setup.options.run_budget
        resume = partial(resume_run, jobs=jobs, secret=secret, executor_name=executor, run_budget=funds)
        for run in cell.unfinished:
            self._require_room(dollars_to_finish(cell.setup, run), f"Finishing {run.path.name}")
            with variables_set(cell.setup.agent_settings.found):
                self._drive(cell, run.path, partial(resume, secrets=run.plan.unnamed_secrets))
        while wanted := cell.new_seeds:
            self._start(cell, self._affordable(cell, wanted[0]), jobs, secret)

    def _start(self, cell: Standing, seeds: range, jobs: int | None, secret: str | None) -> None:
        # Days may have passed since the checks, and the index must say what truly ran.
        setup = set_up(cell.name, cell.setup.keys, PathResolver(self.design.path))
        if setup.identity != cell.setup.identity:
            raise ProctorError("Its agent or a task was edited while the experiment ran. Run the experiment again.")
        names = setup.names
        if changes := setup.keys.get("changes"):
            sandbox = checked_sandbox(setup.options)
            names = [written(task, changes, self.folder.path, sandbox, self.derive) for task in setup.tasks]
        options = replace(setup.options, first_seed=seeds.start, seeds=len(seeds), jobs=jobs, instance=secret)
        path = self.folder.enter(cell, seeds)
        self._drive(cell, path, lambda path: start_run(names, setup.agent, replace(options, out=path)))

    def _drive(self, cell: Standing, path: Path, drive: Callable[[Path], Run]) -> None:
        """A run that fails may have spent money, so it is read in any case."""
        run = None
        try:
            run = drive(path)
        finally:
            if (path / PLAN).exists():
                runs = {each.path: each for each in [*cell.runs, run or read_run(path)]}
                cell.runs = list(runs.values())

    @property
    def _room(self) -> float:
        # Rounded, since ten attempts at a tenth each must fit into a dollar.
        return max(0, round((self.design.total_budget or math.inf) - self.folder.cost, 9))

    def _affordable(self, cell: Standing, seeds: range) -> range:
        """As many whole seeds as fit at their dearest. What they leave unspent then lets in more."""
        count = len(seeds)
        if can_be_split(cell.setup) and self._room < math.inf:
            count = max(1, min(count, int(round(self._room / dollars_to_start(cell.setup, 1), 9))))
        self._require_room(dollars_to_start(cell.setup, count), f"Going on from seed {seeds.start}")
        return seeds[:count]

    def _require_room(self, dollars: float, step: str) -> None:
        if round(dollars, 9) > self._room:
            raise ProctorError(
                f"{step} can cost ${dollars:,.2f}, and ${self._room:,.2f} is left of total_budget. Raise it to go on."
            )
