"""Rates over all the tasks of a group, and over the tasks that share a property."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date

from proctor.core.errors import ProctorError, did_you_mean
from proctor.records.plan import PlannedTask
from proctor.reports.figures import Rate
from proctor.reports.intervals import mean_interval
from proctor.reports.measures import MeasuredGroup
from proctor.reports.statistics import estimate

_Values = Callable[[PlannedTask, date | None], Iterable[str | None]]

PROPERTIES: dict[str, _Values] = {
    "complexity": lambda task, _: [task.complexity],
    "category": lambda task, _: [task.category],
    "problem_type": lambda task, _: [task.problem_type],
    "domain": lambda task, _: [task.domain],
    "skill": lambda task, _: dict.fromkeys(task.skills),
    "year": lambda task, _: [str(task.date.year)] if task.date else [],
    "training_cutoff": lambda task, end: ["before" if task.date <= end else "after"] if task.date and end else [],
}
_ORDER = ("low", "medium", "high", "before", "after")


def rate_of(measured: MeasuredGroup, units: Mapping[str, str]) -> Rate:
    """Returns the mean of a measure with its errors. `units` says which tasks share their data."""
    if not (tasks := measured.tasks):
        return Rate()
    measure, values, labels = measured.measure, measured.values, [units[task.id] for task in tasks]
    over_seeds = estimate(values.mean(0).tolist())
    low, high = mean_interval(values, measure.most, labels) or (None, None)
    return Rate(
        mean=over_seeds.mean,
        sem=over_seeds.sem,
        low=low,
        high=high and min(high, measure.cap),
        tasks=len(tasks),
        independent_tasks=len(set(labels)),
        within_noise=measured.within_noise,
    )


def kinds_of(
    tasks: Sequence[PlannedTask], properties: Collection[str], cutoff: date | None
) -> dict[str, dict[str, list[str]]]:
    """Returns task ids by property and value. A task that does not state a property is left out of it."""
    kinds: dict[str, dict[str, list[str]]] = {}
    for name in properties:
        found: dict[str, list[str]] = {}
        for task in tasks:
            for value in filter(None, PROPERTIES[name](task, cutoff)):
                found.setdefault(value, []).append(task.id)
        if found:
            kinds[name] = {value: found[value] for value in in_order(found)}
    return kinds


def in_order(values: Iterable[str]) -> list[str]:
    return sorted(values, key=lambda value: (_ORDER.index(value) if value in _ORDER else len(_ORDER), value))


def check_property(given: str) -> str:
    if (name := given.replace("-", "_")) not in PROPERTIES:
        raise ProctorError(
            f"'{given}' is no property of tasks.{did_you_mean(name, PROPERTIES)} Choose from {', '.join(PROPERTIES)}."
        )
    return name
