"""From a request to a plan."""

import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.core.cache import cached
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder, hash_value
from proctor.core.home import proctor_home
from proctor.core.text import first_few
from proctor.gateway.models import choose_model
from proctor.gateway.network_options import exposure
from proctor.gateway.run_models import RunModels
from proctor.records.access import ModelAccess
from proctor.records.plan import FIRST_AGENT_FORMAT, Plan, PlannedAgent, PlannedEnvironment, PlannedWeights, ToolBudgets
from proctor.records.shards import Shard
from proctor.runner.context import ReadyTask, RunResources
from proctor.runner.preflight import RunRequest
from proctor.runner.scheduler import Packing
from proctor.sandbox.environments import Environment
from proctor.tasks.instances import choose_instance
from proctor.tasks.names import folder_name
from proctor.tasks.task import Task
from proctor.version import __version__


def model_access(agent: Agent, options: RunConfig) -> ModelAccess | None:
    """Translation is turned on by itself only for an agent that speaks nothing that its provider does."""
    spoken = set(agent.config.protocols)
    if not options.model:
        if spoken:
            raise ProctorError(
                f"The agent '{agent.config.name}' needs a model. Add --model openai/NAME or anthropic/NAME."
            )
        return None
    first = choose_model(options.model, options.price)
    second = choose_model(options.second_model, options.second_price) if options.second_model else None
    return ModelAccess(
        model=first,
        second_model=second,
        budget=options.budget,
        run_budget=options.run_budget,
        steps=options.steps,
        translated=options.translate
        or any(spoken and spoken.isdisjoint(model.apis) for model in (first, second) if model),
    )


def make_plan(
    agent: Agent,
    agent_copy: Path,
    request: RunRequest,
    equipment: RunResources,
    *,
    packing: Packing,
    shard: Shard | None,
    weights: list[PlannedWeights],
    remote: bool,
    known_warnings: Sequence[str],
) -> Plan:
    options, network, tasks = request.options, request.network, list(equipment.tasks.values())
    warnings = [*known_warnings, *request.agent.warnings, *packing.warnings]
    warnings += [
        warning
        for ready in tasks
        for warning in exposure(
            network,
            ready.task.id,
            [source.wheel for source in ready.task.config.sources if source.wheel],
            ready.task.blocked_urls,
        )
    ]
    for ready in tasks:
        if fault := _fault_of(ready):
            warnings.append(f"No attempt at '{ready.task.id}' can be scored until the task is fixed. {fault}")
    warnings += _caveats([ready.task for ready in tasks])
    if unfit := [ready.task.id for ready in tasks if ready.planned.kind not in request.submits]:
        kinds = " or a ".join(request.submits)
        warnings.append(f"The agent hands in only a {kinds}, so it fails {first_few(unfit)} without being started.")
    if agent.foreign:
        route = partial(_served_by, equipment.models) if equipment.models else None
        warnings += agent.foreign.warnings([ready.planned.limits for ready in tasks], route)
    stale = [ready.task.id for ready in tasks if not ready.task.instance]
    if stale and choose_instance(options.instance):
        warnings.append(f"No fresh instance can be made of {first_few(stale)}, so the standard one is used.")
    if not equipment.sandbox.isolates:
        warnings.append("Without a sandbox the agent can reach the answers, the network and all your files.")
    if equipment.models and not equipment.models.knows_prices:
        warnings.append("A model's price is not known, so tokens are counted but dollars are not. --price gives one.")
    if (models := equipment.models) and models.dearest_call * (packing.jobs - 1) >= (options.run_budget or math.inf):
        warnings.append(
            f"A call can cost ${models.dearest_call:.2f}, so this --run-budget lets fewer attempts run at once than "
            "--jobs does. Raise it, or use --budget."
        )
    return Plan(
        id=os.urandom(8).hex(),
        created=datetime.now(UTC),
        proctor_version=__version__,
        agent=PlannedAgent(
            name=agent.config.name,
            command=request.agent.command,
            resume=request.agent.resume,
            env=request.agent.env,
            secrets=request.agent.secrets,
            digest=hash_folder(agent_copy),
            gets_solutions=agent.gets_solutions,
            remote=remote,
            submits=request.submits,
            install=agent.config.install,
            packages=equipment.agent_environment.packages() if equipment.agent_environment else {},
            mlebench_id=agent.foreign.id if agent.foreign else None,
            format=agent.foreign.format if agent.foreign and agent.foreign.format != FIRST_AGENT_FORMAT else None,
            image=equipment.image if agent.foreign else None,
        ),
        unnamed_secrets=sorted(request.agent.found),
        tasks=[ready.planned for ready in tasks],
        seeds=options.seeds,
        first_seed=options.first_seed,
        jobs=packing.jobs,
        needs={ready.task.id: packing.needs[ready.task.id] for ready in tasks},
        shares_cores=packing.shares_cores,
        executor=options.executor,
        shard=shard,
        gpus=options.gpus,
        sandbox=equipment.sandbox.name,
        isolated=equipment.sandbox.isolates,
        base_image=equipment.sandbox.base_image,
        base_image_digest=None if equipment.image else equipment.sandbox.base_digest(),
        image=options.image,
        network=network,
        models=equipment.models.access if equipment.models else None,
        tool_budgets=None if equipment.models else _tool_budgets(options),
        weights=weights,
        otel=options.otel,
        warnings=list(map(equipment.masker.mask_text, dict.fromkeys(warnings))),
        enforcement=packing.machine.enforcement,
        environments={each.name: _planned(each, equipment) for each in {ready.environment for ready in tasks}},
        hardware=packing.machine.hardware,
    )


def _caveats(tasks: Sequence[Task]) -> list[str]:
    """Returns what a reader of scores on these tasks should know: first from their sources, then of each task."""
    by_source: dict[int, list[Task]] = {}  # by identity, since a source need not be hashable
    for task in tasks:
        by_source.setdefault(id(task.source), []).append(task)
    of_sources = [warning for own in by_source.values() for warning in own[0].source.warnings(own)]
    return [*of_sources, *(caveat for task in tasks for caveat in task.caveats)]


def _served_by(models: RunModels, name: str) -> str:
    endpoint = models.route_for(name).endpoint
    return f"{endpoint.provider}/{endpoint.name}"


def _tool_budgets(options: RunConfig) -> ToolBudgets | None:
    if not (options.budget or options.run_budget):
        return None
    return ToolBudgets(budget=options.budget, run_budget=options.run_budget)


def _planned(environment: Environment, equipment: RunResources) -> PlannedEnvironment:
    return PlannedEnvironment(
        digest=environment.digest,
        python="" if equipment.image else environment.python.version,
        packages={} if equipment.image else environment.packages(),
        image=equipment.image_for(environment),
    )


def _fault_of(ready: ReadyTask) -> str | None:
    """Returns what is wrong with the task's data. Finding out reads all the answers, so a pass is remembered."""
    key = hash_value([ready.planned.digest, ready.planned.data_digest, __version__])[:16]
    mark = proctor_home() / "prepared" / folder_name(ready.task.id) / f"sound-{key}"
    if not mark.is_dir() and (fault := ready.task.kind.data_fault(ready.task, ready.data)):
        return fault
    cached(mark, lambda _: None)
    return None
