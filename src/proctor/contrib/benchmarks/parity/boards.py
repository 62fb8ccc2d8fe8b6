"""Synthetic leaderboards, one in each size band of the medal rules, and comparing how scores are placed on them."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from proctor.grading.ranking import scored
from proctor.metrics.metric import Direction
from proctor.tasks.task import Task

_BANDS = ((2, 99), (100, 249), (250, 999), (1000, 2600))
_STEP = 1e-5
"""Between two scores of five decimals."""


def synthetic_boards(score: float, direction: Direction, random: Random) -> list[list[float]]:
    """Best first, with ties. Each holds the score, at a rank at which it may win any medal or none."""
    boards = []
    for least, most in _BANDS:
        teams = random.choice([least, most, random.randint(least, most)])
        rank = int(teams * random.choice([0.002, 0.03, 0.08, 0.15, 0.35, 0.5, 0.8]))
        step = max(_STEP, abs(score) / 5000) * (1 if direction == "lower" else -1)
        places = [0]
        while len(places) < teams:
            places.append(places[-1] + random.randint(len(places) == 1, 3))
        boards.append([round(score + step * (place - places[rank]), 5) for place in places])
    return boards


def probes(task: Task) -> list[float]:
    """Scores on each threshold, and the nearest on either side."""
    return [round(bar + side * _STEP, 5) for bar in _thresholds(task).values() for side in (-1, 0, 1)]


def misplaced(task: Task, scores: Sequence[float | None], theirs: dict[str, Any]) -> Iterator[str]:
    if theirs["direction"] != task.direction:
        yield f"they take {theirs['direction']} to be better."
    if theirs["thresholds"] != _thresholds(task):
        yield f"their thresholds are {theirs['thresholds']}, and ours {_thresholds(task)}."
    for score, standing in zip(scores, theirs["standings"], strict=True):
        if score is not None and [(grade := scored(task, score)).medal, grade.above_median] != standing:
            yield f"{score} gets {[grade.medal, grade.above_median]} as its medal and median, and from them {standing}."


def _thresholds(task: Task) -> dict[str, float]:
    assert task.leaderboard
    return {
        **{str(medal): bar for medal, bar in task.leaderboard.thresholds.items()},
        "median": task.leaderboard.median,
    }
