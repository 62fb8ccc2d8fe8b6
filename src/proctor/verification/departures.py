"""The ways in which a run's conditions were not the standard ones."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from proctor.core.text import counted, first_few
from proctor.records.plan import Plan, PlannedTask
from proctor.records.secrets import stored_agent
from proctor.sandbox.limits import Limits
from proctor.tasks.instances import STANDARD
from proctor.tasks.task import Task
from proctor.verification.attempts import Examined
from proctor.verification.results import Departure

_Found = Iterator[tuple[str, str]]


def departures_of(plan: Plan, attempts: Sequence[Examined]) -> list[Departure]:
    """Those that the run's own records show."""
    if plan.imported:
        message = "It was imported: its scores are self-reported, and nothing is known of its conditions."
        return [Departure(kind="grading", message=message)]
    found = _of_confinement(plan, attempts), _of_models(plan, attempts), _of_help(plan), _of_scores(plan, attempts)
    return _listed(itertools.chain(*found))


def departures_from_tasks(pairs: Iterable[tuple[PlannedTask, Task]]) -> list[Departure]:
    """Those that only the tasks themselves show."""
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for planned, task in pairs:
        for limit in Limits.model_fields:
            if getattr(task.limits, limit) not in (None, getattr(planned.limits, limit)):  # it may state no cores
                given, own = (each.describe(limit) for each in (planned.limits, task.limits))  # type: ignore[arg-type]
                alike["limits", f"The {limit} limit was {given}, not the task's {own}"].append(task.id)
        if planned.environment != task.config.environment:
            said = f"The environment was '{planned.environment}', not the task's '{task.config.environment}'"
            alike["environment", said].append(task.id)
    return _listed((kind, f"{said}: {first_few(names)}.") for (kind, said), names in alike.items())


def _listed(found: Iterable[tuple[str, str]]) -> list[Departure]:
    return [Departure(kind=kind, message=message[:1000]) for kind, message in found]


def _of_confinement(plan: Plan, attempts: Sequence[Examined]) -> _Found:
    network = plan.network
    if network.mode != "none":
        reach = "any public address" if network.mode == "open" else first_few(network.allow)
        yield "network", f"The network was {network.mode}: the agent could reach {reach}."
    if network.tools:
        yield "tools", f"The agent had research tools: {', '.join(network.tools)}, up to {network.cutoff}."
    if plan.sandbox not in ("bubblewrap", "docker"):
        yield "sandbox", "There was no sandbox: the agent could reach the answers, the network and these records."
    # A run may have been resumed on another machine, so each try says it again.
    unenforced = {str(limit) for limit, way in plan.enforcement.items() if way == "none"}
    if unenforced := unenforced.union(*(each.unenforced for each in attempts)):
        yield "enforcement", f"Limits that were not enforced: {first_few(sorted(unenforced))}."
    if plan.shares_cores:
        yield "cores", "There were more attempts at once than cores, so they slowed each other down."
    if names := [f"({each.name})" for each in attempts if 0 < each.cores < plan.cores_for(each.task.id)]:
        yield "cores", f"Fewer cores than were planned: {first_few(names)}."
    if plan.image or plan.agent.image:
        whose = f"the image '{plan.image}'" if plan.image else "its own image"
        yield "environment", f"The agent ran in {whose}, not in the tasks' environments."
    elif plan.base_image and not _is_default_base(plan.base_image):
        yield "environment", f"The environments were built on the image '{plan.base_image}'."
    if plan.agent.install:
        yield (
            "environment",
            f"The agent brought an environment of its own: {counted(len(plan.agent.packages), 'package')}.",
        )


def _is_default_base(image: str) -> bool:
    from proctor.sandbox.docker.images import DEFAULT_BASE

    return image == DEFAULT_BASE


def _of_models(plan: Plan, attempts: Sequence[Examined]) -> _Found:
    if not (access := plan.models):
        return
    for model in dict.fromkeys(filter(None, (access.model, access.second_model))):
        if not model.is_official:
            yield "model", f"{model.id} was served by {model.server}, so nothing shows which model answered."
    if count := sum(each.rerouted for each in attempts):
        yield (
            "model",
            f"{counted(count, 'request')} asked for a model that the run did not have, and got {access.model}.",
        )
    if access.translated:
        yield "translation", "Model calls could go through translation to another provider's API."


def _of_help(plan: Plan) -> _Found:
    if hinted := [task.id for task in plan.tasks if task.hinted]:
        yield "hints", f"The agent was given the hint: {first_few(hinted)}."
    if plan.weights:
        yield "weights", f"The agent was given pretrained weights: {first_few([each.name for each in plan.weights])}."
    if names := stored_agent(plan.agent).secrets:
        yield "secrets", f"The agent was given secrets, whose values the run does not show: {first_few(names)}."
    if plan.agent.gets_solutions:
        yield "solutions", "The agent was given the solutions."
    if plan.agent.remote:
        yield "remote", "A person or a program on the host gave the commands, outside the sandbox and its records."


def _of_scores(plan: Plan, attempts: Sequence[Examined]) -> _Found:
    if names := [task.id for task in plan.tasks if task.trust == "unverified"]:
        yield "grading", f"Scores are unverified, since submitted code ran beside the answers: {first_few(names)}."
    if names := [task.id for task in plan.tasks if task.trust == "self-reported"]:
        yield "grading", f"Scores are self-reported, since the grader reads what the agent wrote: {first_few(names)}."
    if names := [f"({each.name})" for each in attempts if each.first_scores > 1]:
        yield "grading", f"Graded more than once with unlike scores, of which the last counts: {first_few(names)}."
    if names := [task.id for task in plan.tasks if task.instance != STANDARD]:
        yield "instance", f"The data was a fresh instance, not the standard one: {first_few(names)}."
    if plan.shard:
        yield "shard", f"It is shard {plan.shard}, and so only a part of a run."
    if plan.first_seed:
        yield "seeds", f"The seeds begin at {plan.first_seed}, not at 0."
    if tries := [f"({each.name}) try {n} {why}" for each in attempts for n, why in enumerate(each.retries, 1)]:
        yield "tries", f"{len(tries):,} extra {'try' if len(tries) == 1 else 'tries'}: {first_few(tries)}."
