"""Treating a solution's perfect score as the sign of a leak, whichever file or columns it comes from."""

from collections.abc import Iterator

import numpy as np

from proctor.authoring.checks.evidence import LeakEvidence
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.proofs import BEST_POSSIBLE
from proctor.grading.table_grader import grade_table
from proctor.metrics.registry import METRICS
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.anchors import Anchors
from proctor.tasks.task import Task, TaskData

_PERFECT, _SUSPECT = 0.001, 0.01
"""The share of the trivial anchor's distance from a perfect score that a solution leaves."""
_FEWEST_CHANCES = 30
"""With fewer rows that a constant gets wrong, a fair solution may well get all of them right."""


def scan_scores(task: Task, data: TaskData, anchors: Anchors, sandbox: Sandbox) -> Iterator[CheckFinding]:
    scores = {"baseline": anchors.baseline, "reference": anchors.reference}
    if task.config.score.exact or set(scores.values()) == {None}:
        return
    if (perfect := _perfect_score(task, data, sandbox)) is None:
        return
    whole = abs(perfect - anchors.trivial) if anchors.trivial is not None else 0
    for name, score in scores.items():
        if score is not None and (left := abs(perfect - score)) <= _SUSPECT * whole:
            # A program's test set is of unknown size, and honest_columns already says why a score is so good.
            is_leak = left <= _PERFECT * whole and not (task.is_program or task.config.honest_columns)
            detail = (
                f"The {name} scores {score:.5g}, where {perfect:.5g} is perfect, so the answers may be leaking. "
                "Find what it uses; or, if the answers do follow exactly from the data, set exact = true in [score]."
            )
            yield found("score", "leak" if is_leak and _has_room_to_err(task, data) else "warning", detail)
            return


def _perfect_score(task: Task, data: TaskData, sandbox: Sandbox) -> float | None:
    """Return None where it is unknown, or expected of a solution, as for code checks."""
    if task.has_own_grader and not task.is_program:
        return grade_table(task, data, data.answers, sandbox).score
    return BEST_POSSIBLE.get(task.metric, 0.0) if task.metric in METRICS else None


def _has_room_to_err(task: Task, data: TaskData) -> bool:
    evidence = LeakEvidence(task, data)
    counts = (np.unique(target.values[: evidence.size], return_counts=True)[1] for target in evidence.targets)
    return sum(evidence.size - int(each.max()) for each in counts) >= _FEWEST_CHANCES
