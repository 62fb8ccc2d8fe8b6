"""Figures from snapshots: how scores grew with time and cost, and how far the last submission fell short."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from proctor.grading.programs.ranking import normalised
from proctor.metrics.metric import is_better
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt
from proctor.reports.figures import Curve, Rate, Shortfall
from proctor.reports.groups import RunGroup
from proctor.reports.measures import MeasuredGroup, anchored, counted_gaps
from proctor.tasks.gaps import CAP

_OfScore = Callable[[float, PlannedTask], float]
_POINTS = 60


def _wins_medal(score: float, task: PlannedTask) -> bool:
    trivial = task.anchors.trivial
    if trivial is not None and not is_better(score, trivial, task.direction):
        return False
    return task.standings is not None and not is_better(task.standings.bronze, score, task.direction)


_OF_A_SCORE: dict[str, _OfScore] = {
    "valid": lambda score, task: 1,
    "any_medal": _wins_medal,
    "anchored": lambda score, task: min(anchored([score], task)[0], CAP),
    "normalised": lambda score, task: min(normalised(score, task.anchors.reference or 0, task.direction) or 0, CAP),
}


def curves_of(group: RunGroup, outcomes: Mapping[str, MeasuredGroup]) -> Iterator[Curve]:
    """Yields each measure's curve against time and, if all costs are known, against cost."""
    if group.plan.imported:
        return
    is_priced = all(attempt.cost is not None for attempt in group.all_attempts) and group.plan.models is not None
    for name in (*_OF_A_SCORE, "gap_closed"):
        if name not in outcomes:
            continue
        times, costs, steps = np.array(_changes(group, outcomes[name], name)).T
        for against, at in (("seconds", times), ("cost", costs))[: 1 + is_priced]:
            order = np.argsort(at)
            levels = np.concatenate([[0], np.cumsum(steps[order]) / outcomes[name].values.size])
            x = np.unique(np.append(at, 0))
            x = np.linspace(0, x[-1], _POINTS) if len(x) > _POINTS else x
            y = levels[np.searchsorted(at[order], x, side="right")]
            yield Curve(measure=name, against=against, x=x.tolist(), y=y.round(12).clip(0).tolist())


def _changes(group: RunGroup, outcomes: MeasuredGroup, name: str) -> list[tuple[float, float, float]]:
    """Returns the time, the cost and the change in value at each snapshot and at the end of each attempt."""
    changes = []
    for task, finals in zip(outcomes.tasks, outcomes.values.tolist(), strict=True):
        for attempt, final in zip(group.attempts[task.id], finals, strict=True):
            value, seconds, cost = 0.0, attempt.seconds, attempt.cost or 0
            for snapshot in attempt.snapshots:
                before, score = value, snapshot.score
                lacks_a_subtask = name == "gap_closed" and score is not None and snapshot.gap_closed is None
                if snapshot.status == "grader_error" or lacks_a_subtask:  # the grader's fault is no setback
                    continue
                if name == "gap_closed":  # which a program has even if its primary sub-task has no score
                    (value,) = counted_gaps([snapshot.gap_closed], task)
                elif score is None:
                    value = 0
                elif score == attempt.score:
                    value = final
                else:
                    value = _OF_A_SCORE[name](score, task)
                    if attempt.score is not None and is_better(attempt.score, score, task.direction):
                        value = min(value, final)  # the grade may know of a threshold that the plan does not
                # A snapshot can be taken just after the agent's clock has stopped.
                changes.append((min(snapshot.seconds, seconds), min(snapshot.cost or 0, cost), value - before))
            changes.append((seconds, cost, final - value))
    return changes


def shortfall_of(group: RunGroup, finals: MeasuredGroup | None) -> Shortfall:
    """Measures what the last submissions lost against the best ones. `finals` are the anchored scores, if any."""
    attempts = worse = 0
    bests = {}
    for task in group.plan.tasks:
        last = [attempt.score for attempt in group.attempts[task.id]]
        best = bests[task.id] = [_best(attempt) for attempt in group.attempts[task.id]]
        attempts += len(best) - best.count(None)
        for top, final in zip(best, last, strict=True):
            if top != final and top is not None:
                worse += final is None or is_better(top, final, task.direction)
    if not finals:
        return Shortfall(attempts=attempts, worse=worse, anchored=Rate())
    tops = np.reshape([anchored(bests[task.id], task) for task in finals.tasks], finals.values.shape)
    gaps = replace(finals, uncapped=tops.clip(0, CAP) - finals.values)
    return Shortfall(attempts=attempts, worse=worse, anchored=gaps.rate())


def _best(attempt: Attempt) -> float | None:
    best, is_higher = attempt.score, attempt.direction == "higher"
    for snapshot in attempt.snapshots:
        if (score := snapshot.score) is not None and (best is None or (score > best) == is_higher):
            best = score
    return best
