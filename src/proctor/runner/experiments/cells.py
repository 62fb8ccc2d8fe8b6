"""One cell, resolved from its keys: the agent, the tasks and the options of its runs."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from proctor.agents.agent import Agent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.llm.run_models import RunModels
from proctor.records.access import ModelAccess, Network
from proctor.records.secrets import AgentSettings
from proctor.runner.experiments.keys import SCHEDULING_KEYS, Keys, without_credentials
from proctor.runner.experiments.paths import PathResolver
from proctor.runner.experiments.variants import plan_variants
from proctor.runner.planner import model_access
from proctor.runner.preflight import check_request
from proctor.sandbox.environments import find_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import TaskName
from proctor.tasks.task import Task


@dataclass(frozen=True)
class CellSetup:
    name: str
    keys: Keys
    """The cell's keys, as the file gives them."""
    agent: Agent
    names: list[TaskName]
    tasks: list[Task]
    options: RunConfig
    """The options of its runs, without the secret of an instance."""
    limits: dict[str, Limits]
    network: Network
    access: ModelAccess | None
    agent_settings: AgentSettings
    settings: Keys
    """All that its scores depend on, in canonical form and without a path of this machine."""
    warnings: list[str]

    @cached_property
    def identity(self) -> str:
        return hash_value(self.settings)

    @property
    def seeds(self) -> range:
        return range(self.options.first_seed, self.options.first_seed + self.options.seeds)

    @property
    def secret(self) -> str | None:
        secret = os.environ.get(self.keys.get("instance_variable", ""), "")
        return secret if secret.strip() else None


def resolve_cell(name: str, keys: Keys, resolver: PathResolver) -> CellSetup:
    """Resolves a cell's keys. Raises ProctorError for what `run` would refuse on any machine."""
    agent = resolver.agent(keys)
    if "tasks" not in keys:
        raise ProctorError('No task is named. Add some, as in tasks = ["quick"].')
    names, parents, warnings = resolver.tasks(keys["tasks"])
    tasks = parents
    if keys.get("changes"):
        tasks, left_out = plan_variants(parents, keys["changes"])
        warnings = [*warnings, *left_out]
    options = asked = RunConfig.among(keys)
    weights = [str(path) if os.path.exists(path := resolver.path(each)) else each for each in options.weights]
    options = replace(options, weights=weights)
    request = check_request(agent, tasks, options)
    options, limits, network = request.options, request.limits, request.network
    if options.sandbox or options.base_image:
        choose_sandbox(options.sandbox or "docker", options.base_image)
    for environment in {options.environment or task.config.environment for task in tasks}:
        find_environment(environment)
    with _without_keys():
        if access := model_access(agent, options):
            _check_prices(access.model_dump_json())
    agent_digest = hash_value([agent.config.command, agent.config.env, resolver.agent_digest(agent)])
    settings = {
        "agent": {"name": agent.config.name, "digest": agent_digest[:16]},
        "tasks": {
            task.id: (task.parent if keys.get("changes") and task.parent else task).digest[:16] for task in tasks
        },
        **{key: keys[key] for key in ("changes", "instance_variable") if keys.get(key)},
        **without_credentials(_canonical(asked, limits[tasks[0].id], network, access)),
    }
    return CellSetup(
        name, keys, agent, names, tasks, options, limits, network, access, request.settings, settings, warnings
    )


@lru_cache(maxsize=256)
def _check_prices(stored: str) -> None:
    """Refuses a budget for a model without a price. It leaves the translator out, whose import takes seconds."""
    access = ModelAccess.model_validate_json(stored)
    if access.budget or access.run_budget:
        RunModels(access.model_copy(update={"translated": False}))


def _canonical(options: RunConfig, limits: Limits, network: Network, access: ModelAccess | None) -> Keys:
    """Returns the options in one spelling, without defaults, so that an option of a later release changes no cell."""
    given = {name: value for name, value in options.given().items() if name not in SCHEDULING_KEYS}
    resolved: Keys = {"log_size": limits.log, **dict(limits), **dict(network)}
    for key, model in (("price", access and access.model), ("second_price", access and access.second_model)):
        resolved[key] = model and model.price and list(model.price.model_dump().values())
    extra = access.extra_models if access else {}
    resolved["extra_prices"] = {
        alias: list(model.price.model_dump().values()) for alias, model in extra.items() if model.price
    }
    canonical: Keys = json.loads(
        json.dumps({key: resolved.get(key, value) for key, value in given.items()}, default=str)
    )
    return canonical


@contextmanager
def variables_set(values: Mapping[str, str | None]) -> Iterator[None]:
    """Sets environment variables for the duration of a block. None unsets one."""

    def put(wanted: Mapping[str, str | None]) -> None:
        for name, value in wanted.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in values}
    put(values)
    try:
        yield
    finally:
        put(before)


@contextmanager
def _without_keys() -> Iterator[None]:
    """Sets dummy API keys: choosing a model asks for its key, and a dry run must work without one."""
    names = [f"{provider.upper()}_API_KEY" for provider in PROVIDERS.names()]
    names += [
        f"{found[1]}_API_KEY" for name in os.environ if (found := re.fullmatch("(PROCTOR_MODEL_.+)_BASE_URL", name))
    ]
    with variables_set({name: "none" for name in names if not os.environ.get(name, "").strip()}):
        yield
