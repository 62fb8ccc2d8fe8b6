"""Making plan.json from a checked request and the resources that were prepared for it."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from proctor.agents.agent import Agent
from proctor.agents.formats import AGENT_FORMATS
from proctor.core.cache import cached
from proctor.core.config import MODEL_FORM, RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder, hash_value
from proctor.core.home import proctor_home
from proctor.core.registry import Plugin
from proctor.core.text import first_few
from proctor.gateway.llm.extra_models import choose_extra_models
from proctor.gateway.llm.models import choose_model, require_allowed
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.network.options import exposure
from proctor.records.access import ChosenModel, ModelAccess
from proctor.records.conditions import stored_options
from proctor.records.folder import AGENT
from proctor.records.plan import FIRST_AGENT_FORMAT, Plan, PlannedAgent, PlannedEnvironment, PlannedWeights, ToolBudgets
from proctor.records.routing import agent_api, way_of, with_models
from proctor.records.shards import Shard
from proctor.runner.context import ReadyTask, RunResources
from proctor.runner.executor import EXECUTORS
from proctor.runner.preflight import RunRequest
from proctor.runner.scheduler import Packing
from proctor.sandbox.environments import Environment, speed_matters
from proctor.sandbox.registry import SANDBOXES
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.instances import choose_instance
from proctor.tasks.names import cache_name
from proctor.tasks.task import Task
from proctor.version import __version__


def model_access(agent: Agent, options: RunConfig) -> ModelAccess | None:
    """Returns the run's models and budgets, and how the agent's calls reach each model."""
    spoken = tuple(agent.config.protocols)
    if not options.model:
        if spoken:
            raise ProctorError(f"The agent '{agent.config.name}' needs a model. Add --model {MODEL_FORM}.")
        return None
    first = choose_model(options.model, options.price, effort=options.reasoning_effort)
    second = choose_model(options.second_model, options.second_price) if options.second_model else None
    access = ModelAccess(
        model=first,
        second_model=second,
        extra_models=choose_extra_models(options, [first, second or first]),
        reasoning_effort=options.reasoning_effort,
        budget=options.budget,
        run_budget=options.run_budget,
        steps=options.steps,
        protocols=spoken,
        translates_all=options.translate,
    )
    access = with_models(access, [_chat_only(model) if options.translate else model for model in access.all])
    _check_reachable(agent, access)
    require_allowed(access.all, "open" if options.network == "open" else "none")
    return access


def _chat_only(model: ChosenModel) -> ChosenModel:
    """--translate says that a server offers only chat completions, whatever a model of that name needs elsewhere."""
    return model if model.is_official else model.model_copy(update={"needs_responses": False})


def _check_reachable(agent: Agent, access: ModelAccess) -> None:
    for model in filter(None, (access.model, access.second_model)):
        if not way_of(access, model, api := agent_api(access, model)):
            raise ProctorError(
                f"The agent '{agent.config.name}' speaks the {api} API, which {model.id} does not take, and which "
                f"cannot be translated. Choose another model, or an agent that speaks {model.main_api}."
            )


def make_plan(
    run: Path,
    request: RunRequest,
    resources: RunResources,
    packing: Packing,
    shard: Shard | None,
    weights: list[PlannedWeights],
    known_warnings: Sequence[str],
    *,
    remote: bool,
) -> Plan:
    """Returns the plan of a run whose resources are ready, and whose folder holds the agent's files."""
    agent, options, tasks = request.agent, request.options, list(resources.tasks.values())
    warnings = [*known_warnings, *request.settings.warnings, *packing.warnings]
    warnings += _warnings(request, resources, packing.jobs)
    return Plan(
        id=os.urandom(8).hex(),
        created=datetime.now(UTC),
        proctor_version=__version__,
        agent=PlannedAgent(
            name=agent.config.name,
            command=request.settings.command,
            resume=request.settings.resume,
            env=request.settings.env,
            secrets=request.settings.secrets,
            digest=hash_folder(run / AGENT),
            gets_solutions=agent.gets_solutions,
            remote=remote,
            submits=request.submits,
            install=agent.config.install,
            packages=resources.agent_environment.packages() if resources.agent_environment else {},
            mlebench_id=agent.foreign.id if agent.foreign else None,
            format=agent.foreign.format if agent.foreign and agent.foreign.format != FIRST_AGENT_FORMAT else None,
            image=resources.image if agent.foreign else None,
        ),
        unnamed_secrets=sorted(request.settings.found),
        tasks=[ready.planned for ready in tasks],
        seeds=options.seeds,
        first_seed=options.first_seed,
        jobs=packing.jobs,
        needs={ready.task.id: packing.needs[ready.task.id] for ready in tasks},
        shares_cores=packing.shares_cores,
        executor=options.executor,
        shard=shard,
        gpus=options.gpus,
        sandbox=resources.sandbox.name,
        isolated=None if resources.sandbox.name in SANDBOXES.builtin_names() else resources.sandbox.isolates,
        base_image=resources.sandbox.base_image,
        base_image_digest=None if resources.image else resources.sandbox.base_digest(),
        image=options.image,
        network=request.network,
        models=resources.models.access if resources.models else None,
        tool_budgets=None if resources.models else _tool_budgets(options),
        weights=weights,
        otel=options.otel,
        warnings=list(map(resources.masker.mask_text, dict.fromkeys(warnings))),
        enforcement=packing.machine.enforcement,
        environments={each.name: _planned(each, resources) for each in {ready.environment for ready in tasks}},
        hardware=packing.machine.hardware,
        plugins=_plugins(request, resources),
        options=stored_options(options),
    )


def _plugins(request: RunRequest, resources: RunResources) -> list[Plugin]:
    """Returns the installed plugins that the whole run uses. Each planned task lists its own."""
    models = resources.models.access.all if resources.models else []
    found = [SANDBOXES.plugin(resources.sandbox.name), EXECUTORS.plugin(request.options.executor)]
    found += [PROVIDERS.plugin(model.provider) for model in models]
    if request.agent.foreign:
        found.append(AGENT_FORMATS.plugin(request.agent.foreign.format))
    return sorted(set(filter(None, found)))


def _warnings(request: RunRequest, resources: RunResources, jobs: int) -> Iterator[str]:
    options, models, tasks = request.options, resources.models, list(resources.tasks.values())
    for task in (ready.task for ready in tasks):
        wheels = [source.wheel for source in task.config.sources if source.wheel]
        yield from exposure(request.network, task.id, wheels, task.blocked_urls)
    for ready in tasks:
        if fault := _fault_of(ready):
            yield f"No attempt at '{ready.task.id}' can be scored until the task is fixed. {fault}"
    yield from _caveats([ready.task for ready in tasks])
    if unfit := [ready.task.id for ready in tasks if ready.planned.kind not in request.submits]:
        kinds = " or a ".join(request.submits)
        yield f"The agent hands in only a {kinds}, so it fails {first_few(unfit)} without being started."
    if request.agent.foreign:
        route = partial(_served_by, models) if models else None
        yield from request.agent.foreign.warnings([ready.planned.limits for ready in tasks], route)
    standard = [ready.task.id for ready in tasks if not ready.task.instance]
    if standard and choose_instance(options.instance):
        yield f"No fresh instance can be made of {first_few(standard)}, so the standard one is used."
    if not resources.sandbox.isolates:
        yield "Without a sandbox the agent can reach the answers, the network and all your files."
    if models and not models.knows_prices:
        unknown = [route.model for route in models.routes if not route.pricer.knows_price]
        flags = " or ".join(dict.fromkeys("--extra-price" if model.alias else "--price" for model in unknown))
        names = first_few(list(dict.fromkeys(map(str, unknown))))
        yield f"The price of {names} is not known, so tokens are counted but dollars are not. {flags} gives one."
    if models and models.max_call_cost * (jobs - 1) >= (options.run_budget or math.inf):
        yield (
            f"A call can cost ${models.max_call_cost:.2f}, so this --run-budget lets fewer attempts run at once than "
            "--jobs does. Raise it, or use --budget."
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


def _planned(environment: Environment, resources: RunResources) -> PlannedEnvironment:
    return PlannedEnvironment(
        digest=environment.digest,
        python="" if resources.image else environment.python.version,
        packages={} if resources.image else environment.packages(),
        image=resources.image_for(environment),
        speed_matters=speed_matters(environment.name),
    )


def _fault_of(ready: ReadyTask) -> str | None:
    """Returns what is wrong with the task's data. Finding out reads all the answers, so a pass is remembered."""
    if isinstance(ready.task, DrawnTask):  # its sample was graded when it was made
        return None
    planned = ready.planned
    key = hash_value([planned.digest, planned.data_digest, __version__, *map(astuple, planned.plugins)])[:16]
    mark = proctor_home() / "prepared" / cache_name(ready.task.id) / f"valid-{key}"
    if not mark.is_dir() and (fault := ready.task.kind.data_fault(ready.task, ready.data)):
        return fault
    cached(mark, lambda _: None)
    return None
