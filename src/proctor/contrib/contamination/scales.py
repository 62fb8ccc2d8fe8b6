"""The scale on which contamination is measured."""

from pathlib import Path

from proctor.contrib.benchmarks.common.data import data_for_grading
from proctor.contrib.contamination.pairs import Trials
from proctor.core.errors import ProctorError
from proctor.grading.programs.ranking import gap_closed
from proctor.grading.submissions import grade_submission
from proctor.records.grade import Grade
from proctor.reports.measures import CAP
from proctor.tasks.anchors import Anchors
from proctor.tasks.task import Task


def progress_to_top(grade: Grade, anchors: Anchors, gold: float | None = None) -> float | None:
    """Scales a score to 0 at the trivial anchor, and 1 at the `gold` threshold or else the reference.

    This is MLE-bench's scale for contamination, and none of a report's measures. An attempt without a score counts
    as 0. Values are clipped to 0 and `CAP`, so that failing never beats submitting a poor answer.
    A research task has no trivial anchor, and keeps its grade's own ratio to the reference. None for every attempt
    at a task whose anchors make no scale.
    """
    top = anchors.reference if gold is None else gold
    if anchors.trivial is None:
        is_research = anchors.reference and (grade.normalised is not None or grade.score is None)
        return min(grade.normalised or 0.0, CAP) if is_research else None
    if top is None or gap_closed(top, anchors.trivial, top, grade.direction) is None:
        return None
    if grade.score is None:
        return 0.0
    return min(max(0.0, gap_closed(grade.score, anchors.trivial, top, grade.direction) or 0.0), CAP)


class Scales:
    """Normalises the attempts at a task by its own anchors."""

    def __init__(self) -> None:
        self._known: dict[Path, float | None] = {}

    def scores(self, trials: Trials, *, by_gold: bool) -> list[float] | str:
        """Returns the scaled score of each attempt, or the reason why the task has no scale."""
        anchors, gold = trials.planned.anchors, None
        if by_gold:
            task = trials.task
            if not task or not task.leaderboard:
                return "its gold threshold is not known, since the task is not on this machine as it was run"
            gold = task.leaderboard.thresholds["gold"]
            if anchors.trivial is None and task.config.upstream:
                data = task.config.upstream.folder  # which both forms of a task share
                if data not in self._known:
                    self._known[data] = _sample_score(task)
                if (trivial := self._known[data]) is None:
                    return "its sample submission has no score here; `proctor grade` on that file says why"
                anchors = anchors.model_copy(update={"trivial": trivial})
        scores = [progress_to_top(attempt, anchors, gold) for attempt in trials.attempts]
        if None in scores:
            return f"it has no trivial anchor with a better {'gold threshold' if by_gold else 'reference'}"
        return [score or 0.0 for score in scores]


def _sample_score(task: Task) -> float | None:
    """Returns the score of the sample submission, MLE-bench's lower anchor. None if the data is not here."""
    try:
        data = data_for_grading(task)
        return grade_submission(task, data, data.sample).score
    except ProctorError:
        return None
