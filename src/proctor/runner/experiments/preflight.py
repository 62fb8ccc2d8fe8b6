"""What is checked of every cell before the first one starts."""

import math
import os
from dataclasses import replace

from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.text import first_few
from proctor.gateway.llm.models import endpoint_of
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.network.options import check_keys
from proctor.records.plugins import require_same_plugins
from proctor.records.secrets import require_maskable
from proctor.runner.experiments.axes import Refusals
from proctor.runner.experiments.config import ExperimentConfig
from proctor.runner.experiments.folder import CellState, ExperimentFolder
from proctor.runner.experiments.status import dollars_to_finish, dollars_to_start
from proctor.runner.model_check import ModelChecker
from proctor.runner.planner import model_access
from proctor.runner.setup import checked_sandbox, image_digest
from proctor.sandbox.gpus import GpuPool
from proctor.tasks.instances import STANDARD, choose_instance

_CANNOT_RUN = "Nothing was started, since these cells cannot run here. Fix that, or exclude them:"
_SHORTEST_SECRET = 8
"""A shorter one could occur in the file by chance."""


def check_config(config: ExperimentConfig, folder: ExperimentFolder) -> list[str]:
    """Checks the cells against their runs so far and the total budget, as a dry run does too. Returns warnings."""
    refusals, warnings = Refusals(), []
    for cell in folder.cells:
        setup = cell.setup
        if setup.secret and len(setup.secret) >= _SHORTEST_SECRET and setup.secret in config.text:
            refusals.add(cell.name, "The secret of its instance is in the file, which is kept. Remove it there.")
        if config.total_budget and cell.has_work and dollars_to_start(setup, 1) == math.inf:
            refusals.add(
                cell.name,
                "total_budget never cuts an attempt short, so it must know the most that one can cost. "
                "Add `budget`, in dollars for each attempt.",
            )
        had = {task.instance for run in cell.runs for task in run.plan.tasks} - {STANDARD}
        if had and setup.secret and (instance := choose_instance(setup.secret)) and had != {instance.name}:
            refusals.add(cell.name, f"It ran with another secret. Set {setup.keys['instance_variable']} as it was.")
        if any(seed not in setup.seeds for run in cell.runs for seed in run.plan.seed_numbers):
            warnings.append(f"{cell.name} has planned seeds that the file no longer asks for. They are kept.")
    refusals.refuse(f"{config.path} has cells that cannot run:")
    if folder.others:
        names = first_few([run.path.name for run in folder.others])
        warnings.append(f"The file no longer has {names}. Reports on the folder include them until they are moved.")
    if config.total_budget:
        room = config.total_budget - folder.cost
        if too_costly := [cell.name for cell in folder.cells if _cheapest_step(cell) > max(0, room) + 1e-9]:
            warnings.append(
                f"What is left of total_budget cannot cover the next seed of {first_few(too_costly)} "
                "at its highest cost. Raise it, or lower `budget`."
            )
    return warnings


def _cheapest_step(cell: CellState) -> float:
    steps = [dollars_to_finish(cell.setup, run) for run in cell.unfinished]
    steps += [dollars_to_start(cell.setup, len(s) if cell.setup.options.run_budget else 1) for s in cell.new_seeds]
    return min(steps, default=0)


def check_machine(
    folder: ExperimentFolder, jobs: int | None, checker: ModelChecker, total_budget: float | None
) -> None:
    """Checks that this machine has the secrets, sandboxes, images, GPUs and models that unfinished cells need."""
    refusals = Refusals()
    sandboxes: dict[tuple[str | None, ...], str] = {}
    for cell in (cell for cell in folder.cells if cell.has_work):
        options = replace(cell.setup.options, jobs=jobs or cell.setup.options.jobs)
        try:
            if (place := (options.sandbox, options.base_image, options.image)) not in sandboxes:
                sandboxes[place] = checked_sandbox(options).name
            _check_cell(cell, options, sandboxes[place])
        except ProctorError as error:
            refusals.add(cell.name, error)
    refusals.refuse(_CANNOT_RUN)
    # Models come last, since their check costs money, and only those of cells that can start, which records it.
    room = (total_budget or math.inf) - folder.cost
    for cell in (cell for cell in folder.cells if cell.new_seeds and _cheapest_step(cell) <= room + 1e-9):
        agent, options = cell.setup.agent, cell.setup.options
        try:
            if access := model_access(agent, options):
                checker.require(access, agent.config.calls_tools, executor=options.executor)
        except ProctorError as error:
            refusals.add(cell.name, error)
    refusals.refuse(_CANNOT_RUN)


def _check_cell(cell: CellState, options: RunConfig, sandbox: str) -> None:
    setup = cell.setup
    if (variable := setup.keys.get("instance_variable")) and not setup.secret:
        raise ProctorError(f"The variable {variable} is not set. Give it a long secret of your own.")
    check_keys(setup.network)
    require_maskable(options.secrets)
    if access := model_access(setup.agent, options):
        RunModels(access)
    if options.executor == "local":
        GpuPool(options.gpus, min(options.jobs or 1, options.seeds * len(setup.tasks)))
    if not setup.agent.foreign:
        image_digest(options.image)
    for origin in options.weights:
        if origin.startswith((".", "/", "~")) and not os.path.isdir(origin):
            raise ProctorError(f"The weights {origin} are no folder, seen from the file. Fix the path.")
    # These come from the machine, not from the file. If they changed, further seeds would not pool.
    for plan in (run.plan for run in cell.runs if cell.new_seeds):
        if plan.sandbox != sandbox:
            raise ProctorError(f"It ran in {plan.sandbox}, and would now run in {sandbox}. Set PROCTOR_SANDBOX.")
        for model in plan.models.all if plan.models else ():
            endpoint_of(model)
        require_same_plugins(plan)
