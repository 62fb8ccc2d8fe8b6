"""Checks that medals need: the trivial score that they must beat, and a leaderboard on the metric's scale."""

import logging
import math
from contextlib import suppress
from dataclasses import astuple
from typing import TYPE_CHECKING

from pydantic import Field

from proctor.core.cache import cached
from proctor.core.files import hash_file, hash_value
from proctor.core.home import proctor_home
from proctor.core.schemas import Record
from proctor.grading.predictions import read_own_table, read_predictions
from proctor.grading.ranking import scored, unscored
from proctor.records.grade import Grade, GraderError
from proctor.tables.errors import TableError
from proctor.tasks.leaderboard import LeaderboardError
from proctor.tasks.leaderboard_scale import perfect_mistake
from proctor.tasks.names import cache_name
from proctor.tasks.task import LEADERBOARD, Task, TaskData, plugins_of
from proctor.version import __version__

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox

_log = logging.getLogger(__name__)


class _Bounds(Record):
    schema_version: int = Field(default=1, alias="schema")
    trivial: float | None = None
    perfect: float | None = None
    """The score of the true answers, for a metric of the task's own."""


def scored_table(task: Task, data: TaskData, score: float, notes: list[str], sandbox: "str | Sandbox | None") -> Grade:
    """Returns the grade for a table's score. A leaderboard on another scale is a grader fault."""
    try:
        return scored(task, score, *notes, trivial=checked_trivial(task, data, sandbox))
    except LeaderboardError as error:
        return unscored(task, "grader_error", str(error))


def checked_trivial(task: Task, data: TaskData, sandbox: "str | Sandbox | None") -> float | None:
    """Returns the score that a medal must beat: the trivial anchor, which is measured now if the task has none.

    Raises:
        LeaderboardError: The leaderboard cannot be on the scale of the task's metric.
    """
    board = task.leaderboard
    is_measured = task.anchors.trivial is not None and not task.has_own_grader
    if not board or is_measured or task.grades_folder or task.is_built_in or not task.kind.has_builtin_scoring:
        return task.anchors.trivial
    bounds = _bounds(task, data, sandbox)
    anchors = task.anchors.model_copy(update={"trivial": bounds.trivial})
    mistake = None if bounds.perfect is None else perfect_mistake(board.scores, task.direction, bounds.perfect)
    mistake = mistake or board.mistake(task.metric, task.scale, anchors)
    if mistake:
        raise LeaderboardError(task.anchor_task.folder / LEADERBOARD, mistake)
    return bounds.trivial


def _bounds(task: Task, data: TaskData, sandbox: "str | Sandbox | None") -> _Bounds:
    """Returns the trivial and the perfect score, which are cached for each state of the task and its data."""
    files = [hash_file(file) for file in (data.answers, data.sample, data.history) if file.is_file()]
    key = hash_value([task.digest, files, __version__, *map(astuple, plugins_of(task))])[:16]
    folder = proctor_home() / "prepared" / cache_name(task.id) / f"bounds-{key}"
    try:
        cached(folder, lambda partial: _measure(task, data, sandbox).write(partial / "bounds.json"))
    except (GraderError, TableError):  # grading names what is wrong with the task, if it matters to a submission
        _log.info("The trivial score of %r cannot be measured", task.id)
        return _Bounds(trivial=task.anchors.trivial)
    return _Bounds.read(folder / "bounds.json")


def _measure(task: Task, data: TaskData, sandbox: "str | Sandbox | None") -> _Bounds:
    # Imported here, since most gradings need no sandbox and should not wait for its modules.
    from proctor.grading.anchors.trivial import trivial_anchor
    from proctor.grading.custom_grader import score_with_own_grader

    trivial = task.anchors.trivial
    perfect = None if task.scale is None else task.scale.best(task.direction)
    if task.has_own_grader:
        with suppress(TableError, GraderError):  # its answers may be of another form than the predictions
            ids = read_own_table(task, data.answers, []).ids
            answers = read_predictions(task, data, data.answers, ids).values
            (perfect,) = score_with_own_grader(task, data, answers, sandbox)
    if trivial is None:
        trivial = trivial_anchor(task, data, sandbox)
        # Where every answer is the same, a constant is perfect and says nothing of learning.
        trivial = None if trivial == perfect or not math.isfinite(trivial) else trivial
    is_known = task.has_own_grader and perfect is not None and math.isfinite(perfect)
    return _Bounds(trivial=trivial, perfect=perfect if is_known else None)
