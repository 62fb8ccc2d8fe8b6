"""The ways in which a run's conditions were not the standard ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from proctor.core.grouping import grouped
from proctor.core.text import counted, first_few
from proctor.records.conditions import condition_departures
from proctor.records.plan import Plan, PlannedTask
from proctor.sandbox.limits import Limits
from proctor.tasks.task import Task
from proctor.verification.attempts import Examined
from proctor.verification.results import Departure

_Found = Iterator[tuple[str, str]]

_LISTED_FIRST = (
    *("network", "tools", "sandbox", "enforcement", "cores", "environment", "model", "translation"),
    *("hints", "weights", "secrets", "solutions", "remote", "grading", "instance"),
)
"""The order of the kinds. Any other kind follows these."""


def departures_of(plan: Plan, attempts: Sequence[Examined]) -> list[Departure]:
    """Returns the departures that the run's own records show."""
    if plan.imported:
        message = "It was imported: its scores are self-reported, and nothing is known of its conditions."
        return [Departure(kind="grading", message=message)]
    by_kind = grouped([*condition_departures(plan), *_of_plan(plan), *_of_attempts(plan, attempts)])
    kinds = dict.fromkeys([*_LISTED_FIRST, *by_kind])
    return _listed((kind, message) for kind in kinds for message in by_kind.get(kind, []))


def departures_from_tasks(pairs: Iterable[tuple[PlannedTask, Task]]) -> list[Departure]:
    """Returns the limits and environments that were not the tasks' own."""
    tasks_by_message: dict[tuple[str, str], list[str]] = defaultdict(list)
    for planned, task in pairs:
        for limit in Limits.model_fields:
            if getattr(task.limits, limit) not in (None, getattr(planned.limits, limit)):  # it may state no cores
                given, own = (each.describe(limit) for each in (planned.limits, task.limits))  # type: ignore[arg-type]
                tasks_by_message["limits", f"The {limit} limit was {given}, not the task's {own}"].append(task.id)
        if planned.environment != task.config.environment:
            message = f"The environment was '{planned.environment}', not the task's '{task.config.environment}'"
            tasks_by_message["environment", message].append(task.id)
    return _listed((kind, f"{message}: {first_few(names)}.") for (kind, message), names in tasks_by_message.items())


def _listed(found: Iterable[tuple[str, str]]) -> list[Departure]:
    return [Departure(kind=kind, message=message[:1000]) for kind, message in found]


def _of_plan(plan: Plan) -> _Found:
    """Yields the departures that follow from the agent, the tasks and the scheduling, and not from a condition."""
    if plan.agent.install:
        packages = counted(len(plan.agent.packages), "package")
        yield "environment", f"The agent brought an environment of its own: {packages}."
    if plan.agent.gets_solutions:
        yield "solutions", "The agent was given the solutions."
    if plan.agent.remote:
        yield "remote", "A person or a program on the host gave the commands, outside the sandbox and its records."
    if names := [task.id for task in plan.tasks if task.trust == "unverified"]:
        yield "grading", f"Scores are unverified, since submitted code ran beside the answers: {first_few(names)}."
    if names := [task.id for task in plan.tasks if task.trust == "self-reported"]:
        yield "grading", f"Scores are self-reported, since the grader reads what the agent wrote: {first_few(names)}."
    if plan.shard:
        yield "shard", f"It is shard {plan.shard}, and so only a part of a run."
    if plan.first_seed:
        yield "seeds", f"The seeds begin at {plan.first_seed}, not at 0."


def _of_attempts(plan: Plan, attempts: Sequence[Examined]) -> _Found:
    """Yields the departures that the events show."""
    # A run may have been resumed on another machine, so each try records its own enforcement.
    unenforced = {str(limit) for limit, way in plan.enforcement.items() if way == "none"}
    unenforced.update(*(each.unenforced for each in attempts))
    if unenforced:
        yield "enforcement", f"Limits that were not enforced: {first_few(sorted(unenforced))}."
    if names := [f"({each.name})" for each in attempts if 0 < each.cores < plan.cores_for(each.task.id)]:
        yield "cores", f"Fewer cores than were planned: {first_few(names)}."
    if plan.models and (rerouted := sum(each.rerouted for each in attempts)):
        requests = counted(rerouted, "request")
        yield "model", f"{requests} asked for a model that the run did not have, and got {plan.models.model}."
    if plan.models and not plan.models.bridged and (bridged := sum(each.bridged for each in attempts)):
        requests = counted(bridged, "request")
        yield "bridge", f"{requests} came as chat, though the agent was told another API, and went as responses."
    if names := [f"({each.name})" for each in attempts if each.distinct_scores > 1]:
        yield "grading", f"Graded more than once with different scores, of which the last counts: {first_few(names)}."
    if tries := [f"({each.name}) try {n} {why}" for each in attempts for n, why in enumerate(each.retries, 1)]:
        yield "tries", f"{len(tries):,} extra {'try' if len(tries) == 1 else 'tries'}: {first_few(tries)}."
