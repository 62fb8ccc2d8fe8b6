"""One cell, resolved from its keys: the agent, the tasks and the options of its runs."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from proctor.agents.agent import Agent
from proctor.core.config import RunConfig
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.gateway.providers import PROVIDERS
from proctor.gateway.run_models import RunModels
from proctor.records.access import ModelAccess, Network
from proctor.records.secrets import AgentSettings
from proctor.runner.experiments.keys import COUNTS, Keys, without_credentials
from proctor.runner.experiments.paths import PathResolver
from proctor.runner.experiments.variants import vary
from proctor.runner.planner import model_access
from proctor.runner.preflight import check_request
from proctor.sandbox.environments import find_environment
from proctor.sandbox.limits import Limits
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import TaskName
from proctor.tasks.task import Task


@dataclass(frozen=True)
class Setup:
    name: str
    keys: Keys
    """As the file gives them."""
    agent: Agent
    names: list[TaskName]
    tasks: list[Task]
    options: RunConfig
    """Without the secret of an instance."""
    limits: dict[str, Limits]
    network: Network
    access: ModelAccess | None
    agent_settings: AgentSettings
    settings: Keys
    """All that its scores depend on, in one spelling and without a path of this machine."""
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


def set_up(name: str, keys: Keys, finder: PathResolver) -> Setup:
    """Refuses what `run` would refuse on any machine."""
    agent = finder.agent(keys)
    if "tasks" not in keys:
        raise ProctorError('No task is named. Add some, as in tasks = ["quick"].')
    names, parents, warnings = finder.tasks(keys["tasks"])
    tasks = parents
    if keys.get("changes"):
        varied = vary(parents, keys["changes"])
        tasks, warnings = varied.tasks, [*warnings, *varied.warnings]
    options = asked = RunConfig.among(keys)
    weights = [str(path) if os.path.exists(path := finder.path(each)) else each for each in options.weights]
    options = replace(options, weights=weights)
    request = check_request(agent, tasks, options)
    options, limits, network = request.options, request.limits, request.network
    if options.sandbox or options.base_image:
        choose_sandbox(options.sandbox or "docker", options.base_image)
    for environment in {options.environment or task.config.environment for task in tasks}:
        find_environment(environment)
    with _without_keys():
        if access := model_access(agent, options):
            _check_prices(access)
    settings = {
        "agent": {"name": agent.config.name, "digest": _digest(agent, finder)[:16]},
        "tasks": {
            task.id: (task.parent if keys.get("changes") and task.parent else task).digest[:16] for task in tasks
        },
        **{key: keys[key] for key in ("changes", "instance_variable") if keys.get(key)},
        **without_credentials(_spelt_alike(asked, limits[tasks[0].id], network, access)),
    }
    return Setup(
        name, keys, agent, names, tasks, options, limits, network, access, request.settings, settings, warnings
    )


def _digest(agent: Agent, finder: PathResolver) -> str:
    return hash_value([agent.config.command, agent.config.env, finder.agent_digest(agent)])


@lru_cache(maxsize=256)
def _check_prices(access: ModelAccess) -> None:
    """A budget needs one. The translator is left for later, since importing it takes seconds."""
    if access.budget or access.run_budget:
        RunModels(access.model_copy(update={"translated": False}))


def _spelt_alike(options: RunConfig, limits: Limits, network: Network, access: ModelAccess | None) -> Keys:
    """Only what is not a default, so that an option which a later release adds changes no cell."""
    given = {name: value for name, value in options.given().items() if name not in COUNTS}
    better: Keys = {"log_size": limits.log, **dict(limits), **dict(network)}
    for key, model in (("price", access and access.model), ("second_price", access and access.second_model)):
        better[key] = model and model.price and list(model.price.model_dump().values())
    spelt: Keys = json.loads(json.dumps({key: better.get(key, value) for key, value in given.items()}, default=str))
    return spelt


@contextmanager
def variables_set(values: Mapping[str, str | None]) -> Iterator[None]:
    """None takes a variable away."""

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
    """Choosing a model asks for its key, though it calls nothing. A dry run must do without."""
    names = [f"{provider.upper()}_API_KEY" for provider in PROVIDERS.names()]
    with variables_set({name: "none" for name in names if not os.environ.get(name, "").strip()}):
        yield
