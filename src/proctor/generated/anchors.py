"""A draw's anchors, from its family's predictions and the code that grades an agent's."""

from collections.abc import Callable, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np
import polars as pl

from proctor.generated.draw import Predictions, ProgramDraw, TableDraw
from proctor.generated.tables import as_frame, as_text
from proctor.grading.anchors.trivial import best_of, trivial_anchor
from proctor.grading.answers import read_answers
from proctor.grading.custom_grader import score_with_own_grader
from proctor.grading.predictions import LABELS, domains
from proctor.metrics.inputs import Array
from proctor.metrics.metric import Direction, is_better
from proctor.tasks.anchors import Anchors, Measured, MeasuredAnchors, SubtaskAnchors
from proctor.tasks.task import Task, TaskData

_DIGITS = 10


def table_anchors(task: Task, data: TaskData, made: TableDraw) -> MeasuredAnchors:
    """Returns the trivial score, the baseline and the ceiling of a draw whose files are written."""
    answers, targets = as_frame(made.answers), task.config.submission.targets
    scorer = _scorer(task, data)

    def score(predictions: Predictions | float) -> float:
        if not isinstance(predictions, Mapping):
            return float(predictions)
        table = as_frame({name: np.broadcast_to(predictions[name], answers.height) for name in targets})
        are_labels = table.dtypes[0] == pl.String or task.config.submission.labels
        if are_labels or (not task.has_own_grader and domains(task)[0] in LABELS):
            return scorer(as_text(table))
        return scorer(as_text(table).cast(pl.Float64).to_numpy())

    trivial = trivial_anchor(task, data, None)
    baseline = trivial if made.baseline is None else best_of(task, [trivial, score(made.baseline)])
    ceiling = score({name: answers[name].to_numpy() for name in targets} if made.ceiling is None else made.ceiling)
    _require_gap(baseline, ceiling, task.direction)
    scores = {"trivial": trivial, "baseline": baseline, "ceiling": ceiling}
    return MeasuredAnchors(anchors=Anchors(**{name: _rounded(each, task.direction) for name, each in scores.items()}))


def program_anchors(task: Task, made: ProgramDraw) -> MeasuredAnchors:
    """Returns the baselines and the ceiling of each sub-task."""
    subtasks = {}
    for subtask in task.subtasks:
        scores, direction = made.subtasks[subtask.id], subtask.direction
        baselines = {
            name: Measured(
                seeds=[_rounded(each, direction) for each in np.atleast_1d(seeds)],
                parts=[_rounded(each, direction) for each in scores.parts.get(name, ())],
            )
            for name, seeds in scores.baselines.items()
        }
        for baseline in baselines.values():
            _require_gap(baseline.mean, scores.ceiling, direction)  # anchors only
        subtasks[subtask.id] = SubtaskAnchors(
            baselines=baselines,
            ceiling=_rounded(scores.ceiling, direction),
            development={name: _rounded(each, direction) for name, each in scores.development.items()},
        )
    return MeasuredAnchors(subtasks=subtasks)


def _scorer(task: Task, data: TaskData) -> Callable[[Array | pl.DataFrame], float]:
    if task.has_own_grader:
        return lambda values: score_with_own_grader(task, data, values, None)[0]
    return read_answers(task, data)[1].score


def _require_gap(baseline: float, ceiling: float, direction: Direction) -> None:
    if not is_better(ceiling, baseline, direction):
        raise ValueError(f"its ceiling ({ceiling:.6g}) is no better than its baseline ({baseline:.6g})")


def _rounded(score: float, direction: Direction) -> float:
    """Drops the last digits, which vary with the processor, so that the score itself does not beat the result."""
    nearest = Context(_DIGITS).create_decimal(float(score))
    if not is_better(score, float(nearest), direction):
        return float(nearest)
    return float(Context(_DIGITS, ROUND_CEILING if direction == "higher" else ROUND_FLOOR).create_decimal(float(score)))
