"""Pools equivalent runs into labelled groups, and finds which of their tasks are scored on the same data."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from proctor.core.files import hash_value
from proctor.core.grouping import grouped
from proctor.records.conditions import describe_together, run_conditions, task_conditions
from proctor.records.folder import Run
from proctor.records.plan import Plan, PlannedTask
from proctor.records.processor_conditions import PROCESSOR, SPEED, describe_processors, pooled_processors
from proctor.records.result import Attempt
from proctor.records.secrets import stored_agent
from proctor.tasks.data_source import data_source, upstream_source
from proctor.tasks.provenance import Trust

_log = logging.getLogger(__name__)
_LOOKED_UP: dict[tuple[str, str], str | None] = {}


@dataclass
class RunGroup:
    """The runs of one agent on the same tasks under the same conditions."""

    label: str
    """The agent's name, and whatever sets this group apart from the others."""
    runs: Sequence[Run]
    plan: Plan
    """The first run's plan, with only the tasks of this group."""
    trust: Trust
    attempts: dict[str, list[Attempt]]
    """The attempts by task. All lists are in the same order, so each position is one seed of the whole suite."""
    conditions: dict[str, str] = field(default_factory=dict)
    """The conditions that apply, in words, by name."""

    @property
    def seeds(self) -> int:
        return sum(run.plan.seeds for run in self.runs)

    @cached_property
    def all_attempts(self) -> list[Attempt]:
        return [attempt for task in self.attempts.values() for attempt in task]

    @property
    def repeats_seeds(self) -> bool:
        return len({seed for run in self.runs for seed in run.plan.seed_numbers}) < self.seeds

    @cached_property
    def units(self) -> dict[str, str]:
        return units_of(self.plan.tasks)

    @cached_property
    def draws(self) -> dict[str, str]:
        """Each task's unit within its family, where only a variant is linked, to its parent."""
        return _linked((task.id, [task.parent]) for task in self.plan.tasks)

    @cached_property
    def task_set(self) -> str:
        """A hash of the tasks and their trust. Only groups that share it can be on one leaderboard."""
        return hash_value([self.trust, sorted(map(identity, self.plan.tasks))])[:12]


def identity(task: PlannedTask) -> str:
    """Returns a hash that two tasks must share for their scores to be comparable."""
    return hash_value(list(identity_parts(task).values()))


def identity_parts(task: PlannedTask) -> dict[str, object]:
    """Returns the parts of a task's identity, under the names that messages use."""
    return {
        "id": task.id,
        "version": task.version,
        "files": task.digest,
        "instance": task.instance,
        "data": task.data_digest,
        "grader's packages": sorted(task.upstream.packages.items()) if task.upstream else [],
    }


def trust_of(plan: Plan, task: PlannedTask) -> Trust:
    return "self-reported" if plan.imported else task.trust


def distinct(runs: Iterable[Run]) -> list[Run]:
    """Removes repeated runs. Of two copies of a run, the one with more finished attempts is kept."""
    found: dict[str, Run] = {}
    for run in runs:
        other = found.setdefault(run.plan.id, run)
        if other is not run and _done(run) > _done(other):
            found[run.plan.id] = run
    return list(found.values())


def group_runs(runs: Iterable[Run]) -> list[RunGroup]:
    """Pools runs with the same agent, tasks and conditions, as further seeds of one group."""
    return group_sides([runs])


def group_sides(sides: Iterable[Iterable[Run]]) -> list[RunGroup]:
    """Pools the runs of each side separately, so that runs of two sides never share a group."""
    alike = grouped(((side, _pooling_key(run)), run) for side, runs in enumerate(sides) for run in distinct(runs))
    groups = [group for members in alike.values() for trust in get_args(Trust) if (group := _group(members, trust))]
    for peers in grouped((group.task_set, group) for group in groups).values():
        planned = describe_together([each.plan for each in peers])
        machines = describe_processors([each.all_attempts for each in peers])
        for group, conditions, machine in zip(peers, planned, machines, strict=True):
            group.conditions = conditions | machine
    for group, label in zip(groups, _labels(groups), strict=True):
        group.label = label
    _log.info("Pooled %d runs into %d groups", sum(map(len, alike.values())), len(groups))
    return groups


def _done(run: Run) -> int:
    return sum(attempt.done for attempt in run.attempts)


def _pooling_key(run: Run) -> str:
    plan = run.plan
    tasks = {task.id: [*identity_parts(task).values(), *task_conditions(plan, task).values()] for task in plan.tasks}
    return hash_value([run_conditions(plan), tasks, pooled_processors(plan, run.attempts)])


def _group(runs: Sequence[Run], trust: Trust) -> RunGroup | None:
    whole = runs[0].plan
    if not (tasks := [task for task in whole.tasks if trust_of(whole, task) == trust]):
        return None
    attempts: dict[str, list[Attempt]] = {task.id: [] for task in tasks}
    for run in runs:
        for attempt in run.attempts:
            if attempt.task in attempts:
                attempts[attempt.task].append(attempt)
    return RunGroup("", runs, whole.model_copy(update={"tasks": tasks}), trust, attempts)


def _pooled_conditions(group: RunGroup) -> dict[str, str]:
    """Returns the conditions that keep a group's runs apart from others."""
    only_shown = {SPEED} if any(map(group.plan.speed_matters, group.plan.tasks)) else {PROCESSOR, SPEED}
    return {name: words for name, words in group.conditions.items() if name not in only_shown}


def _labels(groups: Sequence[RunGroup]) -> list[str]:
    """Returns the shortest unique labels: each names only what differs among groups of one agent and model."""
    labels = [f"{g.plan.agent.name} with {g.plan.models.model}" if g.plan.models else g.plan.agent.name for g in groups]
    distinctions: list[Callable[[RunGroup], dict[str, str]]] = [
        lambda group: {"": group.trust} if group.trust != "verified" else {},
        lambda group: _pooled_conditions(group) | stored_agent(group.plan.agent).env,
        lambda group: {"in": group.runs[0].path.name},
        lambda group: {"under": group.runs[0].path.parent.name},
        lambda group: {"run": group.plan.id},
    ]
    for distinction in distinctions:
        if len(set(labels)) == len(labels):
            break
        facts = list(map(distinction, groups))
        added = []
        for label, own in zip(labels, facts, strict=True):
            twins = [other for name, other in zip(labels, facts, strict=True) if name == label]
            differing = [name for name, value in own.items() if any(other.get(name) != value for other in twins)]
            added.append("".join(f", {f'{name} {own[name]}'.strip()}" for name in differing))
        labels = [label + more for label, more in zip(labels, added, strict=True)]
    return labels


def units_of(tasks: Sequence[PlannedTask]) -> dict[str, str]:
    """Returns each task's independent unit: a name that it shares with the tasks that a parent or data links it to."""
    return _linked((task.id, [task.parent, _competition(task), _data_source(task)]) for task in tasks)


def _data_source(task: PlannedTask) -> str | None:
    # The family comes first, since `verify` checks it.
    return f"family/{task.family}" if task.family else task.data_source or _looked_up(task)


def _competition(task: PlannedTask) -> str | None:
    return upstream_source(task.upstream.name) if task.upstream else None


def _linked(tasks: Iterable[tuple[str, Sequence[str | None]]]) -> dict[str, str]:
    """Given each task's id and the names that it is linked to, returns one name for each connected set of tasks."""
    links: dict[str, str] = {}

    def unit(name: str) -> str:
        while links.setdefault(name, name) != name:
            name = links[name]
        return name

    ids = []
    for task, names in tasks:
        ids.append(task)
        for name in filter(None, names):
            links[unit(task)] = unit(name)
    return {task: unit(task) for task in ids}


def _looked_up(planned: PlannedTask) -> str | None:
    """Returns the data source of a task whose plan records none, if this machine has the task."""
    from proctor.records.local_tasks import task_of_its_version

    if (key := (planned.origin, planned.digest)) not in _LOOKED_UP:
        task = task_of_its_version(planned)
        try:
            _LOOKED_UP[key] = data_source(task) if task else None
        except OSError:
            return None
    return _LOOKED_UP[key]
