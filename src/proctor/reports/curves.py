"""What the snapshots show: how scores grew with time and money, and what the last submission gave away."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from proctor.metrics.registry import is_better
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt
from proctor.reports.anchored_score import CAP, anchored, anchored_all
from proctor.reports.figures import Curve, Shortfall
from proctor.reports.groups import RunGroup
from proctor.reports.measures import MEASURES
from proctor.reports.rates import rate_of

_POINTS = 60


def _wins_medal(score: float, task: PlannedTask) -> bool:
    trivial = task.anchors.trivial
    if trivial is not None and not is_better(score, trivial, task.direction):
        return False
    return task.standings is not None and not is_better(task.standings.bronze, score, task.direction)


_OF_A_SCORE: dict[str, Callable[[float, PlannedTask], float]] = {
    "valid": lambda score, task: 1,
    "any_medal": _wins_medal,
    "anchored": lambda score, task: min(anchored(score, task), CAP),
    "normalised": lambda score, task: 0,  # only programs have it, and only their last state is graded
}


def curves_of(grid: RunGroup) -> Iterator[Curve]:
    if grid.plan.imported:
        return
    is_priced = all(attempt.cost is not None for attempt in grid.every_attempt) and grid.plan.models is not None
    for name, of_score in _OF_A_SCORE.items():
        outcomes = MEASURES[name].outcomes(grid)
        changes: list[tuple[float, float, float]] = []
        for task, finals in zip(outcomes.tasks, outcomes.values.tolist(), strict=True):
            for attempt, final in zip(grid.attempts[task.id], finals, strict=True):
                value, seconds, cost = 0.0, attempt.seconds, attempt.cost or 0
                for snapshot in attempt.snapshots:
                    before, score = value, snapshot.score
                    value = 0 if score is None else final if score == attempt.score else of_score(score, task)
                    if (
                        score is not None
                        and attempt.score is not None
                        and is_better(attempt.score, score, task.direction)
                    ):
                        value = min(value, final)  # the grade may know of a bar that the plan does not
                    # One can be taken just after the agent's clock has stopped.
                    changes.append((min(snapshot.seconds, seconds), min(snapshot.cost or 0, cost), value - before))
                changes.append((seconds, cost, final - value))
        if changes:
            times, costs, steps = np.array(changes).T
            for against, at in (("seconds", times), ("cost", costs))[: 1 + is_priced]:
                order = np.argsort(at)
                levels = np.concatenate([[0], np.cumsum(steps[order]) / outcomes.values.size])
                x = np.unique(np.append(at, 0))
                x = np.linspace(0, x[-1], _POINTS) if len(x) > _POINTS else x
                y = levels[np.searchsorted(at[order], x, side="right")]
                yield Curve(measure=name, against=against, x=x.tolist(), y=y.round(12).clip(0).tolist())


def shortfall_of(grid: RunGroup, units: Mapping[str, str]) -> Shortfall:
    attempts = worse = 0
    bests = {}
    for task in grid.plan.tasks:
        last = [attempt.score for attempt in grid.attempts[task.id]]
        best = bests[task.id] = [_best(attempt) for attempt in grid.attempts[task.id]]
        attempts += len(best) - best.count(None)
        for top, final in zip(best, last, strict=True):
            if top != final and top is not None:
                worse += final is None or is_better(top, final, task.direction)
    finals = MEASURES["anchored"].outcomes(grid)
    tops = np.reshape([anchored_all(bests[task.id], task) for task in finals.tasks], finals.values.shape)
    gaps = replace(finals, uncapped=tops.clip(0, CAP) - finals.values)
    return Shortfall(attempts=attempts, worse=worse, anchored=rate_of(gaps, units))


def _best(attempt: Attempt) -> float | None:
    best, is_higher = attempt.score, attempt.direction == "higher"
    for snapshot in attempt.snapshots:
        if (score := snapshot.score) is not None and (best is None or (score > best) == is_higher):
            best = score
    return best
