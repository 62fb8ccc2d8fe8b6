"""Pooling like runs into grids of tasks by seeds, and telling the grids apart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

from proctor.core.files import hash_value
from proctor.records.conditions import describe_together, run_conditions, task_conditions
from proctor.records.folder import Run
from proctor.records.plan import Plan, PlannedTask
from proctor.records.result import Attempt
from proctor.records.secrets import stored_agent
from proctor.tasks.provenance import Trust


@dataclass(frozen=True)
class RunGroup:
    """The runs of one agent on the same tasks under the same conditions."""

    label: str
    """The agent, and whatever sets it apart from the other grids."""
    runs: Sequence[Run]
    plan: Plan
    """The first run's, with only the tasks of this grid."""
    trust: Trust
    attempts: dict[str, list[Attempt]]
    """By task, in one order of runs and seeds, so that a position is one seed of the whole suite."""
    conditions: dict[str, str] = field(default_factory=dict)
    """In words, by name. What does not apply is left out."""

    @property
    def seeds(self) -> int:
        return sum(run.plan.seeds for run in self.runs)

    @cached_property
    def every_attempt(self) -> list[Attempt]:
        return [attempt for task in self.attempts.values() for attempt in task]

    @property
    def repeats_seeds(self) -> bool:
        return len({seed for run in self.runs for seed in run.plan.seed_numbers}) < self.seeds

    @property
    def task_set(self) -> str:
        """Grids that share it were scored on the same things, and so can stand on one leaderboard."""
        return hash_value([self.trust, sorted(map(identity, self.plan.tasks))])[:12]


def identity(task: PlannedTask) -> str:
    """Scores of two tasks can be set side by side only if this is the same."""
    return hash_value(list(identity_parts(task).values()))


def identity_parts(task: PlannedTask) -> dict[str, object]:
    """Each is named as a message names it."""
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
    """A run that is named twice counts once. Of two copies, the one that has got further does."""
    found: dict[str, Run] = {}
    for run in runs:
        if (other := found.setdefault(run.plan.id, run)) is not run and _done(run) > _done(other):
            found[run.plan.id] = run
    return list(found.values())


def grids_of(runs: Iterable[Run]) -> list[RunGroup]:
    """Like runs pool as further seeds; unlike ones get a grid each."""
    return grids_apart([runs])


def grids_apart(sides: Iterable[Iterable[Run]]) -> list[RunGroup]:
    """The grids of each side. Runs of two sides never pool, however alike."""
    alike: dict[tuple[int, str], list[Run]] = {}
    for number, runs in enumerate(sides):
        for run in distinct(runs):
            alike.setdefault((number, _pooling_key(run.plan)), []).append(run)
    grids = [grid for members in alike.values() for trust in get_args(Trust) if (grid := _grid(members, trust))]
    grids = _described(grids)
    return [replace(grid, label=label) for grid, label in zip(grids, _labels(grids), strict=True)]


def _described(grids: Sequence[RunGroup]) -> list[RunGroup]:
    """Gives each its conditions, in words that tell it from the other grids on the same tasks."""
    peers: dict[str, list[int]] = {}
    for place, grid in enumerate(grids):
        peers.setdefault(grid.task_set, []).append(place)
    described = list(grids)
    for places in peers.values():
        for place, conditions in zip(places, describe_together([grids[at].plan for at in places]), strict=True):
            described[place] = replace(grids[place], conditions=conditions)
    return described


def _done(run: Run) -> int:
    return sum(attempt.done for attempt in run.attempts)


def _pooling_key(plan: Plan) -> str:
    tasks = {task.id: [*identity_parts(task).values(), *task_conditions(plan, task).values()] for task in plan.tasks}
    return hash_value([run_conditions(plan), tasks])


def _grid(runs: Sequence[Run], trust: Trust) -> RunGroup | None:
    whole = runs[0].plan
    if not (tasks := [task for task in whole.tasks if trust_of(whole, task) == trust]):
        return None
    attempts: dict[str, list[Attempt]] = {task.id: [] for task in tasks}
    for run in runs:
        for attempt in run.attempts:
            if attempt.task in attempts:
                attempts[attempt.task].append(attempt)
    return RunGroup("", runs, whole.model_copy(update={"tasks": tasks}), trust, attempts)


def _labels(grids: Sequence[RunGroup]) -> list[str]:
    """Each is as short as it can be: it names only what differs among the grids of the same agent and model."""
    labels = [f"{g.plan.agent.name} with {g.plan.models.model}" if g.plan.models else g.plan.agent.name for g in grids]
    distinctions: list[Callable[[RunGroup], dict[str, str]]] = [
        lambda grid: {"": grid.trust} if grid.trust != "verified" else {},
        lambda grid: grid.conditions | stored_agent(grid.plan.agent).env,
        lambda grid: {"in": grid.runs[0].path.name},
        lambda grid: {"under": grid.runs[0].path.parent.name},
        lambda grid: {"run": grid.plan.id},
    ]
    for distinction in distinctions:
        if len(set(labels)) == len(labels):
            break
        facts = list(map(distinction, grids))
        added = []
        for label, own in zip(labels, facts, strict=True):
            twins = [other for name, other in zip(labels, facts, strict=True) if name == label]
            differing = [name for name, value in own.items() if any(other.get(name) != value for other in twins)]
            added.append("".join(f", {f'{name} {own[name]}'.strip()}" for name in differing))
        labels = [label + more for label, more in zip(labels, added, strict=True)]
    return labels
