"""Stored grades that were placed under the earlier rule for medals.

That rule counted every row of a leaderboard as an entry, and gave medals to scores that take no learning. Such a grade
is out of date, not forged.
"""

import math
from dataclasses import replace

from proctor.grading.medal_checks import scored_table
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.leaderboard import Leaderboard
from proctor.tasks.task import Task
from proctor.verification.agreement import Scores
from proctor.verification.task_locator import LocatedTask

_PLACE = {"medal", "above_median", "percentile"}


def earlier_leaderboard(task: Task) -> Leaderboard | None:
    """Returns the task's leaderboard with its summary rows counted as entries."""
    board = task.leaderboard
    if not board or not board.summaries:
        return board
    return Leaderboard.of([*board.scores, *filter(math.isfinite, board.summaries)], board.direction)


def corrected(stored: Scores, found: LocatedTask, sandbox: Sandbox) -> Scores | None:
    """Returns the stored score in its present place, if the earlier rule explains another one. Nothing is graded."""
    grade, board = stored.grade, earlier_leaderboard(found.task)
    if not board or board.exact or grade.score is None:
        return None
    place = grade.model_dump(include=_PLACE)
    present = scored_table(found.task, found.data, grade.score, [], sandbox)
    is_explained = all(value == getattr(board, name)(grade.score) for name, value in place.items())
    if not is_explained or present.status != "scored" or place == present.model_dump(include=_PLACE):
        return None
    update = present.model_dump(include=_PLACE | {"medal_within_noise"})
    notes = list(dict.fromkeys([*grade.notes, *present.notes]))
    return replace(stored, grade=grade.model_copy(update=update | {"notes": notes}))
