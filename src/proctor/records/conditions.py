"""The conditions of a run: everything but its tasks that can change a score.

This is the only list of those that a plan holds; `processor_conditions` has the two that attempts record.
Pooling, the labels of groups, the warnings of `compare`, the departures that `verify`
lists, the checks of `merge`, a replay's explanations and what the inspector is told all follow from it.
A new option of `RunConfig` needs no entry here: the plan stores it under `options`, and it gets a condition by itself.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from proctor.core.config import OPTIONS, RunConfig, flag
from proctor.core.files import hash_value
from proctor.core.registry import Plugin
from proctor.core.text import first_few, quoted
from proctor.core.units import format_duration, format_size
from proctor.records.access import ChosenModel
from proctor.records.plan import Plan, PlannedTask
from proctor.records.plugins import packages_of
from proctor.records.routing import TRANSLATABLE, agent_api, way_of
from proctor.records.secrets import stored_agent
from proctor.sandbox.registry import SANDBOXES
from proctor.tasks.instances import STANDARD

Kind = Literal["contestant", "help", "means", "data"]
"""What is being measured; what it was given to know or reach; what it could spend; what it was scored on."""


@dataclass(frozen=True)
class Condition:
    name: str
    kind: Kind
    options: tuple[str, ...]
    """The options of a run that set it."""
    of_run: Callable[[Plan], object] | None = None
    of_task: Callable[[Plan, PlannedTask], object] | None = None
    """One of these two gives its exact value, which JSON can hold. A false value means that it does not apply."""
    words: Callable[[Any], str] | None = str
    """Puts a value into words. None if a group's label names it already."""
    departure: tuple[str, Callable[[Plan], str | None]] | None = None
    """The kind of departure that `verify` lists, and a function that gives its message unless the value is standard."""

    def values(self, plan: Plan, tasks: Iterable[PlannedTask]) -> list[object]:
        """Returns its value at each of the tasks, or its one value for the whole run."""
        if self.of_task:
            return [self.of_task(plan, task) or None for task in tasks]
        assert self.of_run
        return [self.of_run(plan) or None]

    def describe(self, plan: Plan, tasks: Iterable[PlannedTask]) -> str | None:
        """Returns its value in words, or None if it does not apply."""
        said = dict.fromkeys(self.words(value) for value in self.values(plan, tasks) if value and self.words)
        return "by task" if len(said) > 1 else next(iter(said), None)


def _agent(plan: Plan) -> object:
    agent = stored_agent(plan.agent).model_dump(mode="json", exclude={"secrets"})
    # An agent that takes any kind is stored with those of the run's tasks. Its digest covers a list of its own.
    agent["submits"] = [kind for kind in plan.agent.submits if kind in ("table", "program")]
    return agent


def _model(model: ChosenModel | None) -> object:
    return model and [str(model), model.server]


def _extra_models(plan: Plan) -> object:
    models = plan.models.extra_models if plan.models else {}
    return [[alias, str(model), model.server] for alias, model in sorted(models.items())]


def _prices(plan: Plan) -> object:
    models = plan.models.all if plan.models else ()
    return [[model.alias or str(model), *model.price.model_dump().values()] for model in models if model.price]


def _translation(plan: Plan) -> str | None:
    """Names the models that get the agent's own API, where --translate would have sent them another."""
    if not (access := plan.models) or not access.translated:
        return None
    spared = [
        model.id
        for model in access.all
        if (api := agent_api(access, model)) in TRANSLATABLE
        and api != model.main_api
        and way_of(access, model, api) == "direct"
    ]
    return f"on, except for {' and '.join(spared)}" if spared else "on"


def _environment(plan: Plan, task: PlannedTask) -> object:
    # Images that two machines build from one base and one set of pins differ in their dates, and in nothing else.
    planned = plan.environments.get(task.environment)
    return planned and not plan.image and [task.environment, planned.digest]


def _image(plan: Plan) -> object:
    return plan.image and [plan.image, *sorted({str(each.image) for each in plan.environments.values()})]


_first = itemgetter(0)
"""Takes the name from a value that is a name followed by digests."""


def _dollars(amount: float) -> str:
    return f"${amount:g}"


def _limit(name: str, option: str, words: Callable[[Any], str]) -> Condition:
    return Condition(name, "means", (option,), of_task=lambda _, task: getattr(task.limits, name), words=words)


def _unofficial_server(model: ChosenModel | None) -> str | None:
    if not model or model.is_official:
        return None
    return f"{model.id} was served by {model.server}, so nothing shows which model answered."


def _second_model_departure(plan: Plan) -> str | None:
    if not plan.models or plan.models.second_model == plan.models.model:
        return None
    return _unofficial_server(plan.models.second_model)


def _extra_models_departure(plan: Plan) -> str | None:
    models = plan.models.extra_models.values() if plan.models else ()
    unofficial = [str(model) for model in models if not model.is_official]
    return _listing("Extra models were not on their providers' servers, so nothing shows which answered", unofficial)


def _sharing_departure(plan: Plan) -> str | None:
    return "There were more attempts at once than cores, so they slowed each other down." if plan.shares_cores else None


def _translation_departure(plan: Plan) -> str | None:
    is_translated = plan.models and plan.models.translated
    return "Model calls could go through translation to another provider's API." if is_translated else None


def _bridge_departure(plan: Plan) -> str | None:
    if not (plan.models and plan.models.bridged):
        return None
    models = first_few(list(dict.fromkeys(model.id for model in plan.models.all if model.needs_responses)))
    return f"Chat completions were sent as responses, the only API that takes tools for {models}."


def _sandbox_departure(plan: Plan) -> str | None:
    if not plan.is_isolated:
        return "There was no sandbox: the agent could reach the answers, the network and these records."
    if plan.sandbox not in SANDBOXES.builtin_names():
        return f"The sandbox was {quoted(plan.sandbox)}, which is not built in, so nothing shows how well it isolates."
    return None


def _base_image_departure(plan: Plan) -> str | None:
    if not plan.base_image or _image_departure(plan):
        return None
    from proctor.sandbox.docker.images import DEFAULT_BASE

    return None if plan.base_image == DEFAULT_BASE else f"The environments were built on the image '{plan.base_image}'."


def _image_departure(plan: Plan) -> str | None:
    if not (plan.image or plan.agent.image):
        return None
    image = f"the image '{plan.image}'" if plan.image else "its own image"
    return f"The agent ran in {image}, not in the tasks' environments."


def _network_departure(plan: Plan) -> str | None:
    if plan.network.mode == "none":
        return None
    reach = "any public address" if plan.network.mode == "open" else first_few(plan.network.allow)
    return f"The network was {plan.network.mode}: the agent could reach {reach}."


def _tools_departure(plan: Plan) -> str | None:
    tools = ", ".join(plan.network.tools)
    return f"The agent had research tools: {tools}, up to {plan.network.cutoff}." if tools else None


def _listing(message: str, names: Sequence[str]) -> str | None:
    return f"{message}: {first_few(names)}." if names else None


def _hint_departure(plan: Plan) -> str | None:
    return _listing("The agent was given the hint", [task.id for task in plan.tasks if task.hinted])


def _weights_departure(plan: Plan) -> str | None:
    return _listing("The agent was given pretrained weights", [each.name for each in plan.weights])


def _secrets_departure(plan: Plan) -> str | None:
    return _listing("The agent was given secrets, whose values the run does not show", stored_agent(plan.agent).secrets)


def _instance_departure(plan: Plan) -> str | None:
    fresh = [task.id for task in plan.tasks if task.instance != STANDARD]
    return _listing("The data was a fresh instance, not the standard one", fresh)


def _plugin_values(plugins: Sequence[Plugin]) -> object:
    return plugins and [packages_of(plugins), *(f"{each.group}:{each.name}" for each in plugins)]


_WITH_OWN_FIELDS = (
    Condition("agent", "contestant", ("env",), _agent, words=None),
    Condition(
        "model",
        "contestant",
        ("model",),
        lambda plan: plan.models and _model(plan.models.model),
        words=None,
        departure=("model", lambda plan: _unofficial_server(plan.models.model if plan.models else None)),
    ),
    # Nothing says that two imported runs were run alike.
    Condition("source", "contestant", (), lambda plan: plan.imported and plan.id, words=None),
    Condition(
        "second model",
        "contestant",
        ("second_model",),
        lambda plan: plan.models and _model(plan.models.second_model),
        words=_first,
        departure=("model", _second_model_departure),
    ),
    Condition(
        "extra models",
        "contestant",
        ("extra_models",),
        _extra_models,
        words=lambda models: ", ".join(f"{alias}={name}" for alias, name, _ in models),
        departure=("model", _extra_models_departure),
    ),
    Condition(
        "reasoning effort",
        "contestant",
        ("reasoning_effort",),
        lambda plan: plan.models and plan.models.reasoning_effort,
    ),
    Condition(
        "price",
        "contestant",
        ("price", "second_price", "extra_prices"),
        _prices,
        words=lambda prices: " and ".join(",".join(f"{each:g}" for each in price[1:]) for price in prices),
    ),
    _limit("time", "time", format_duration),
    _limit("memory", "memory", format_size),
    Condition("cores", "means", ("cores",), of_task=lambda plan, task: plan.cores_for(task.id)),
    Condition(
        "core sharing", "means", (), lambda plan: plan.shares_cores and "on", departure=("cores", _sharing_departure)
    ),
    _limit("disk", "disk", format_size),
    _limit("processes", "processes", str),
    _limit("log", "log_size", format_size),
    Condition("budget", "means", ("budget",), lambda plan: plan.budget, words=_dollars),
    # In format 1 the run's budget ended attempts. Now it only decides how many are run.
    Condition("run budget", "means", (), lambda plan: plan.schema_version == 1 and plan.run_budget, words=_dollars),
    Condition("steps", "means", ("steps",), lambda plan: plan.models and plan.models.steps),
    Condition(
        "translation",
        "means",
        ("translate",),
        _translation,
        departure=("translation", _translation_departure),
    ),
    Condition(
        "bridge",
        "means",
        (),
        lambda plan: plan.models and plan.models.bridged and "on",
        departure=("bridge", _bridge_departure),
    ),
    Condition(
        "gpus", "means", ("gpus",), lambda plan: plan.gpus and " ".join([str(plan.gpus), *plan.hardware.gpus[:1]])
    ),
    Condition("sandbox", "means", ("sandbox",), lambda plan: plan.sandbox, departure=("sandbox", _sandbox_departure)),
    Condition(
        "base image",
        "means",
        ("base_image",),
        lambda plan: plan.base_image_digest and [plan.base_image or "unnamed", plan.base_image_digest],
        words=_first,
        departure=("environment", _base_image_departure),
    ),
    Condition("image", "means", ("image",), _image, words=_first, departure=("environment", _image_departure)),
    Condition("environment", "means", ("environment",), of_task=_environment, words=_first),
    Condition("plugin", "means", (), lambda plan: _plugin_values(plan.scoring_plugins), words=_first),
    Condition("task plugin", "means", (), of_task=lambda _, task: _plugin_values(task.plugins), words=_first),
    Condition(
        "network",
        "help",
        ("network",),
        lambda plan: plan.network.mode if plan.is_isolated else "host",
        departure=("network", _network_departure),
    ),
    Condition("hosts", "help", ("allow",), lambda plan: ", ".join(plan.network.allow)),
    Condition(
        "tools", "help", ("tools",), lambda plan: ", ".join(plan.network.tools), departure=("tools", _tools_departure)
    ),
    Condition("cutoff", "help", ("cutoff",), lambda plan: plan.network.cutoff and str(plan.network.cutoff)),
    Condition(
        "hint", "help", ("hint",), of_task=lambda _, task: task.hinted and "given", departure=("hints", _hint_departure)
    ),
    Condition(
        "weights",
        "help",
        ("weights",),
        lambda plan: [[each.name, each.digest] for each in plan.weights],
        words=lambda weights: ", ".join(map(_first, weights)),
        departure=("weights", _weights_departure),
    ),
    Condition(
        "secrets",
        "help",
        ("secrets",),
        lambda plan: ", ".join(stored_agent(plan.agent).secrets),
        departure=("secrets", _secrets_departure),
    ),
    Condition(
        "instance",
        "data",
        ("instance",),
        of_task=lambda _, task: task.instance != STANDARD and task.instance,
        departure=("instance", _instance_departure),
    ),
)

PLAIN_OPTIONS = [
    name
    for name, option in OPTIONS.items()
    if option.role == "condition" and not any(name in each.options for each in _WITH_OWN_FIELDS)
]
"""The options that a plan stores under `options`, just as they were given."""


def _option_condition(name: str) -> Condition:
    def value(plan: Plan) -> str | None:
        return _option_text(plan.options[name]) if name in plan.options else None

    def departure(plan: Plan) -> str | None:
        return value(plan) and f"The run was made with {flag(name)} {value(plan)}."

    return Condition(name.replace("_", " "), OPTIONS[name].kind, (name,), value, departure=(name, departure))


def _option_text(value: object) -> str:
    return value if isinstance(value, str) and value and value.isprintable() else json.dumps(value, sort_keys=True)


def _unknown_options(plan: Plan) -> str | None:
    """Returns the options of a later release, which keep runs apart here too."""
    unknown = {name: value for name, value in plan.options.items() if name not in PLAIN_OPTIONS}
    return _option_text(unknown) if unknown else None


def _unknown_options_departure(plan: Plan) -> str | None:
    unknown = _unknown_options(plan)
    return unknown and f"The run had options that this release does not know: {unknown}."


CONDITIONS: Sequence[Condition] = (
    *_WITH_OWN_FIELDS,
    *map(_option_condition, PLAIN_OPTIONS),
    Condition("options", "means", (), _unknown_options, departure=("options", _unknown_options_departure)),
)


def stored_options(config: RunConfig) -> dict[str, Any]:
    """Returns a plan's `options`. Defaults are left out, so that adding an option changes no earlier plan."""
    return {name: to_jsonable_python(value) for name, value in config.given().items() if name in PLAIN_OPTIONS}


def run_conditions(plan: Plan) -> dict[str, object]:
    """Returns the exact value of each run-wide condition. Runs pool only if these are equal."""
    return {each.name: each.of_run(plan) or None for each in CONDITIONS if each.of_run}


def task_conditions(plan: Plan, task: PlannedTask) -> dict[str, object]:
    """Returns the exact value of each condition that can differ between tasks, except the instance."""
    return {each.name: each.of_task(plan, task) or None for each in CONDITIONS if each.of_task and each.kind != "data"}


def condition_departures(plan: Plan) -> list[tuple[str, str]]:
    """Returns the kind and the message of each condition whose value is not the standard one."""
    declared = (each.departure for each in CONDITIONS if each.departure)
    return [(kind, message) for kind, message_of in declared if (message := message_of(plan))]


def describe_together(plans: Sequence[Plan], kind: Kind | None = None) -> list[dict[str, str]]:
    """Returns, by name and in words, the conditions of plans that have the same tasks. An imported plan has none.

    Different values always get different words: where the words alone would be equal, a short hash is added.
    """
    described: list[dict[str, str]] = [{} for _ in plans]
    known = [(own, plan) for own, plan in zip(described, plans, strict=True) if not plan.imported]
    for condition in (each for each in CONDITIONS if kind in (None, each.kind)):
        said = [condition.describe(plan, plan.tasks) for _, plan in known]
        exact = [hash_value(condition.values(plan, sorted(plan.tasks, key=lambda task: task.id))) for _, plan in known]
        meanings = set(zip(said, exact, strict=True))
        for (own, _), words, digest in zip(known, said, exact, strict=True):
            if words:
                is_ambiguous = any(other == words and meant != digest for other, meant in meanings)
                own[condition.name] = f"{words} ({digest[:6]})" if is_ambiguous else words
    return described
