"""The two conditions that attempts record and no plan can: the processors that ran them, and their speed.

A cluster, shards or `resume` may put the attempts of one run on several machines.
"""

import statistics
from collections.abc import Iterable, Sequence

from proctor.records.plan import Plan
from proctor.records.processors import Processor
from proctor.records.result import Result

PROCESSOR, SPEED = "processor", "speed"

_SAME_SPEED = 1.25
"""Speeds within this ratio count as equal. Measures of one busy machine differ by a few percent."""


def pooled_processors(plan: Plan, attempts: Iterable[Result]) -> list[str]:
    """Returns the processors that ran the tasks at which speed matters. Runs pool only if these are equal."""
    return _names(_where_speed_matters(plan, attempts))


def describe_processors(sides: Sequence[Iterable[Result]]) -> list[dict[str, str]]:
    """Returns the processors and the median speed of each side's attempts in words, if they were recorded.

    Sides with the same processors get the same speed, unless theirs differ by more than noise.
    """
    processors = [[attempt.processor for attempt in side if attempt.processor] for side in sides]
    names = [" and ".join(_names(own)) for own in processors]
    speeds = [statistics.median(known) if (known := _speeds(own)) else None for own in processors]
    described = []
    for name, speed in zip(names, speeds, strict=True):
        words = {PROCESSOR: name} if name else {}
        if speed:
            alike = [other for theirs, other in zip(names, speeds, strict=True) if theirs == name and other]
            words[SPEED] = f"{speed if _differ(alike) else statistics.median(alike):.3g} GFLOP/s"
        described.append(words)
    return described


def processor_warnings(plan: Plan, attempts: Iterable[Result]) -> list[str]:
    """Returns a warning if attempts that are pooled had unlike machines at tasks where speed matters."""
    processors = _where_speed_matters(plan, attempts)
    if len(names := _names(processors)) > 1:
        return [f"Its scores depend on speed, and its attempts ran on {len(names)} processors: {'; '.join(names)}."]
    if _differ(speeds := _speeds(processors)):
        return [f"Its scores depend on speed, which ranged from {min(speeds):g} to {max(speeds):g} GFLOP/s."]
    return []


def _where_speed_matters(plan: Plan, attempts: Iterable[Result]) -> list[Processor]:
    wanted = {task.id for task in plan.tasks if plan.speed_matters(task)}
    return [each.processor for each in attempts if each.task in wanted and each.processor] if wanted else []


def _names(processors: Iterable[Processor]) -> list[str]:
    distinct = {(each.name, each.model, *each.extensions): each for each in processors}
    return sorted(map(str, distinct.values()))


def _speeds(processors: Iterable[Processor]) -> list[float]:
    return [each.speed for each in processors if each.speed]


def _differ(speeds: Sequence[float]) -> bool:
    return bool(speeds) and max(speeds) > _SAME_SPEED * min(speeds)
