"""The properties of tasks by which a report can be broken down."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

from proctor.core.grouping import grouped
from proctor.records.plan import PlannedTask

_Values = Callable[[PlannedTask, date | None], Iterable[str | None]]

PROPERTIES: dict[str, _Values] = {
    "complexity": lambda task, _: [task.complexity],
    "category": lambda task, _: [task.category],
    "problem_type": lambda task, _: [task.problem_type],
    "domain": lambda task, _: [task.domain],
    "skill": lambda task, _: dict.fromkeys(task.skills),
    "family": lambda task, _: [task.family],
    "year": lambda task, _: [str(task.date.year)] if task.date else [],
    "training_cutoff": lambda task, end: ["before" if task.date <= end else "after"] if task.date and end else [],
}
_ORDER = ("low", "medium", "high", "before", "after")


def tasks_by(tasks: Sequence[PlannedTask], name: str, cutoff: date | None) -> dict[str, list[str]]:
    """Returns task ids by the value of a property. A task that does not state the property is left out."""
    ids = grouped((value, task.id) for task in tasks for value in PROPERTIES[name](task, cutoff) if value)
    return {value: ids[value] for value in in_order(ids)}


def in_order(values: Iterable[str]) -> list[str]:
    return sorted(values, key=lambda value: (_ORDER.index(value) if value in _ORDER else len(_ORDER), value))
