"""Running an experiment's cells, one after another."""

import logging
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
from proctor.runner.experiments.axes import expand_axes
from proctor.runner.experiments.cells import resolve_cell, variables_set
from proctor.runner.experiments.config import ExperimentConfig, read_config
from proctor.runner.experiments.folder import CellState, ExperimentFolder, read_folder
from proctor.runner.experiments.paths import PathResolver
from proctor.runner.experiments.preflight import check_config, check_machine
from proctor.runner.experiments.status import Experiment, can_be_split, dollars_to_finish, dollars_to_start, summarize
from proctor.runner.experiments.variants import Deriver, write_variant
from proctor.runner.model_check import ModelChecker
from proctor.runner.setup import checked_sandbox

_log = logging.getLogger(__name__)


def run_experiment(
    file: Path, out: Path | None, *, dry_run: bool, jobs: int | None, derive: Deriver, say: Callable[[str], None]
) -> Experiment:
    """Runs what is left of an experiment. `say` is given the warnings first, and then a line for each cell."""
    RunConfig.among({"jobs": jobs})
    config = read_config(file)
    setups, warnings = expand_axes(config)
    folder = read_folder((out or config.out).resolve(), config, setups)
    warnings += check_config(config, folder)
    for warning in warnings:
        say(f"Warning: {warning}")
    if not dry_run:
        checker = ModelChecker()
        check_machine(folder, jobs, checker, config.total_budget)
        folder.path.mkdir(parents=True, exist_ok=True)
        with driving(folder.path):
            folder = read_folder(folder.path, config, setups)  # another process may have been at work
            folder.store_config(config)
            _CellRunner(config, folder, jobs, derive, say, checker).run()
    return summarize(folder, config.total_budget, jobs, warnings)


@dataclass(frozen=True)
class _CellRunner:
    config: ExperimentConfig
    folder: ExperimentFolder
    jobs: int | None
    derive: Deriver
    say: Callable[[str], None]
    checker: ModelChecker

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

    def _finish(self, cell: CellState, secret: str | None) -> None:
        jobs, executor = self.jobs or cell.setup.options.jobs, cell.setup.options.executor
        funds = cell.setup.options.run_budget
        resume = partial(resume_run, jobs=jobs, secret=secret, executor_name=executor, run_budget=funds)
        for run in cell.unfinished:
            self._require_dollars(dollars_to_finish(cell.setup, run), f"Finishing {run.path.name}")
            with variables_set(cell.setup.agent_settings.found):
                self._drive(cell, run.path, partial(resume, secrets=run.plan.unnamed_secrets, checker=self.checker))
        while wanted := cell.new_seeds:
            self._start(cell, self._affordable(cell, wanted[0]), jobs, secret)

    def _start(self, cell: CellState, seeds: range, jobs: int | None, secret: str | None) -> None:
        # Days may have passed since the checks, and the index must say what truly ran.
        setup = resolve_cell(cell.name, cell.setup.keys, PathResolver(self.config.path))
        if setup.identity != cell.setup.identity:
            raise ProctorError("Its agent or a task was edited while the experiment ran. Run the experiment again.")
        names = setup.names
        if changes := setup.keys.get("changes"):
            sandbox = checked_sandbox(setup.options)
            names = [write_variant(task, changes, self.folder.path, sandbox, self.derive) for task in setup.tasks]
        options = replace(setup.options, first_seed=seeds.start, seeds=len(seeds), jobs=jobs, instance=secret)
        path = self.folder.add_run(cell, seeds)
        _log.info("Starting seeds %d to %d of %s", seeds[0], seeds[-1], cell.name)
        start = partial(start_run, names, setup.agent, checker=self.checker)
        self._drive(cell, path, lambda path: start(replace(options, out=path)))

    def _drive(self, cell: CellState, path: Path, drive: Callable[[Path], Run]) -> None:
        """Drives a run, and adds it to the cell even if that fails, since it may have spent money."""
        run = None
        try:
            run = drive(path)
        finally:
            if (path / PLAN).exists():
                runs = {each.path: each for each in [*cell.runs, run or read_run(path)]}
                cell.runs = list(runs.values())

    @property
    def _dollars_left(self) -> float:
        # Rounded, since ten attempts at a tenth each must fit into a dollar.
        return max(0, round((self.config.total_budget or math.inf) - self.folder.cost, 9))

    def _affordable(self, cell: CellState, seeds: range) -> range:
        """Returns as many seeds as the total budget covers at their highest cost. What they leave lets in more."""
        count = len(seeds)
        if can_be_split(cell.setup) and self._dollars_left < math.inf:
            count = max(1, min(count, int(round(self._dollars_left / dollars_to_start(cell.setup, 1), 9))))
        self._require_dollars(dollars_to_start(cell.setup, count), f"Going on from seed {seeds.start}")
        return seeds[:count]

    def _require_dollars(self, dollars: float, step: str) -> None:
        if round(dollars, 9) > self._dollars_left:
            raise ProctorError(
                f"{step} can cost ${dollars:,.2f}, and ${self._dollars_left:,.2f} is left of total_budget. "
                "Raise it to go on."
            )
