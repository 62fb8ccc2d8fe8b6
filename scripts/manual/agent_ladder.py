"""The tables of the ladder: five agents of rising strength, and which steps between them each suite can tell apart."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from code_reference import table
from frontier_curves import CURVES, closed, stored_curve

from proctor.reports.intervals import FEWEST_TASKS
from proctor.reports.measures import anchored
from proctor.reports.significance import fewest, has_power
from proctor.reports.statistics import critical_value, estimate
from proctor.tasks.gaps import CAP
from proctor.tasks.task import Task

AGENTS = {
    "`sample`": ("sample", 45),
    "`automl`": ("automl", 45),
    "one script": ("script", 45),
    "15 minutes": ("first", 15),
    "45 minutes": ("first", 45),
}
"""The name of each one's stored curve, and the minute."""
_ALPHA = 0.05

Scores = dict[str, float]
"""By task."""


def ladder(suites: Mapping[str, Sequence[Task]], folder: Path = CURVES) -> str:
    """Returns each agent's mean on each suite, and then the paired difference of each step up."""
    means, steps = [], []
    for suite, tasks in suites.items():
        scores = [_scores(tasks, folder, *source) for source in AGENTS.values()]
        means.append([f"`{suite}`", str(len(tasks)), *(_mean(each, len(tasks)) for each in scores)])
        steps.append([f"`{suite}`", *(step(lower, upper) for lower, upper in itertools.pairwise(scores))])
    step_names = [f"{lower} to {upper}" for lower, upper in itertools.pairwise(AGENTS)]
    return f"{table(['Suite', 'Tasks', *AGENTS], *means)}\n\n{table(['Suite', *step_names], *steps)}"


def step(lower: Scores, upper: Scores) -> str:
    """Returns the gain with its 95% interval, in bold if that excludes 0, and the attempts that it takes to show it."""
    gains = [upper[task] - score for task, score in lower.items() if task in upper]
    if len(gains) < FEWEST_TASKS:
        return "too few tried"
    gain = estimate(gains)
    if not (gain.mean or gain.sem):
        return "none"
    assert gain.sem is not None
    margin, variance = critical_value(len(gains) - 1, _ALPHA) * gain.sem, gain.sem**2 * len(gains)
    needed = fewest(FEWEST_TASKS, lambda count: has_power(abs(gain.mean), _ALPHA, variance / count, count - 1))
    mark = "**" * (abs(gain.mean) > margin)
    return f"{mark}{gain.mean:+.2f} ± {margin:.2f}{mark} ({needed or 'no number'})"


def _scores(tasks: Sequence[Task], folder: Path, name: str, minute: float) -> Scores:
    scores = {}
    for task in tasks:
        if curve := stored_curve(task, folder, name):
            (point,) = (each for each in curve["points"] if each["minute"] == minute)
            scores[task.id] = closed(task, point) if task.gap else min(CAP, *anchored([point["score"]], task))
    return scores


def _mean(scores: Scores, tasks: int) -> str:
    if not scores:
        return "not tried"
    return f"{estimate(list(scores.values())).mean:.2f}" + f" ({len(scores)} tried)" * (len(scores) < tasks)
