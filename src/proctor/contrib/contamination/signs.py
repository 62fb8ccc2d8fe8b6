"""Tests whether scores correlate with a model's familiarity, or drop on obfuscated or regenerated tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from proctor.contrib.benchmarks.common.data import data_for_grading
from proctor.contrib.contamination.correlation import pearson, spearman
from proctor.contrib.contamination.figures import (
    Correlation,
    FormComparison,
    FormDifference,
    Measure,
    PairedTask,
    Point,
)
from proctor.contrib.contamination.pairs import AgentSetting, Pair, Trials, find_pairs
from proctor.core.errors import ProctorError
from proctor.core.text import counted, first_few
from proctor.grading.submissions import grade_submission
from proctor.records.grade import Grade
from proctor.records.regrades import why_unsettled
from proctor.reports.groups import units_of
from proctor.reports.intervals import FEWEST_TASKS, paired_difference
from proctor.reports.tables.remarks import by_reason
from proctor.tasks.anchors import Anchors
from proctor.tasks.gaps import CAP, Gap, counted_share
from proctor.tasks.task import Task

_Forms = tuple[Trials, ...]
"""The attempts at one task: in one form, or in the two that are compared."""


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
    if not (gap := Gap.between(anchors.trivial, {"reference": top}, grade.direction, "linear")):
        return None
    return 0.0 if grade.score is None else counted_share(gap.closed(grade.score), is_of_reference=True)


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


def correlate(setting: AgentSetting, familiarity: Mapping[str, float], scales: Scales) -> list[Correlation]:
    """Correlates familiarity with scores, for each instance. Obfuscated tasks are left out."""
    found = []
    for instance in setting.instances:
        plain = [each for each in setting.trials if each.planned.instance == instance and not each.is_obfuscated]
        if not plain:
            continue
        points, left_out = [], dict[str, str]()
        settled = _settled([(each,) for each in plain], left_out)
        for (trials,) in _independent(settled, left_out):
            task = trials.planned.id
            if task not in familiarity:
                left_out[task] = "it has no documents here, since the task is not on this machine as it was run"
            elif isinstance(scores := scales.scores(trials, by_gold=bool(trials.planned.leaderboard)), str):
                left_out[task] = scores
            else:
                points.append(Point(task=task, familiarity=familiarity[task], normalised=fmean(scores)))
        x, y = [each.familiarity for each in points], [each.normalised for each in points]
        linear = pearson(x, y)
        notes = _notes("Left out", left_out) + _unsettled_notes(plain)
        if len(points) < FEWEST_TASKS:
            notes.insert(0, f"A correlation needs {FEWEST_TASKS} tasks, and has {len(points)}.")
        elif not linear:
            notes.insert(0, "There is no correlation, since the tasks all have one score or one familiarity.")
        about = _about(setting) | {"instance": instance, "notes": notes}
        found.append(Correlation(**about, pearson=linear, spearman=spearman(x, y), tasks=points))
    return found


def compare_forms(settings: list[AgentSetting], scales: Scales) -> tuple[list[FormComparison], list[str]]:
    """Compares the scores on two forms of the same tasks. Also returns notes on the tasks that had no pair."""
    comparisons, notes = [], []
    for setting in settings:
        pairs, unpaired = find_pairs(setting, settings)
        comparisons += [_compare(setting, kind, instance, each, scales) for (kind, instance), each in pairs.items()]
        notes += _notes("Not paired", unpaired)
    if settings and not comparisons:
        notes.insert(
            0,
            "Nothing pairs. Give runs of one agent and model on the same tasks in two forms: as they are, and "
            "obfuscated (`task derive --obfuscate`, or mle-bench-obfuscated/...) or with --instance.",
        )
    return comparisons, list(dict.fromkeys(notes))


def _compare(setting: AgentSetting, kind: str, instance: str, found: list[Pair], scales: Scales) -> FormComparison:
    left_out: dict[str, str] = {}
    unscaled: dict[str, str] = {}
    pairs = _independent(_settled(found, left_out), left_out)
    outcomes: dict[Measure, list[Sequence[Sequence[float]]]] = {"normalised": [], "valid": [], "any_medal": []}
    tasks = []
    for pair in pairs:
        task = pair[0].planned.id
        # A fresh instance has no leaderboard, so its standard one is measured against the reference too.
        has_board = all(each.planned.leaderboard for each in pair)
        outcomes["valid"].append([[attempt.status == "scored" for attempt in each.attempts] for each in pair])
        if has_board:
            outcomes["any_medal"].append([[attempt.medal is not None for attempt in each.attempts] for each in pair])
        first, second = (scales.scores(each, by_gold=has_board) for each in pair)
        if isinstance(first, str) or isinstance(second, str):
            unscaled[task] = first if isinstance(first, str) else str(second)
            tasks.append(PairedTask(task=task, original=None, changed=None))
        else:
            outcomes["normalised"].append([first, second])
            tasks.append(PairedTask(task=task, original=fmean(first), changed=fmean(second)))
    differences = {measure: _difference(both, measure) for measure, both in outcomes.items() if both}
    notes = _notes("Left out", left_out) + _notes("No normalised score", unscaled)
    notes += _unsettled_notes([each for pair in found for each in pair])
    noisy = [pair[0].planned.id for pair in pairs if any(a.medal_within_noise for each in pair for a in each.attempts)]
    if noisy and outcomes["any_medal"]:
        notes.append(f"Medals within noise: {first_few(noisy)}.")
    if any(each.tasks < FEWEST_TASKS for each in differences.values()):
        notes.insert(0, f"An interval needs {FEWEST_TASKS} paired tasks. A difference over fewer shows little.")
    about = _about(setting) | {"instance": instance, "notes": notes, "kind": kind}
    return FormComparison(**about, differences=differences, tasks=tasks)


def _difference(pairs: Sequence[Sequence[Sequence[float]]], measure: Measure) -> FormDifference:
    first, second = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    interval = paired_difference(first, second, None if measure == "normalised" else 1)
    return FormDifference(**dict(interval), original=fmean(map(fmean, first)), changed=fmean(map(fmean, second)))


def _settled(items: Sequence[_Forms], left_out: dict[str, str]) -> list[_Forms]:
    """Drops attempts that would count as 0 through no fault of the agent's, and tasks that have no others."""
    kept = []
    for item in items:
        forms = tuple(replace(form, attempts=[a for a in form.attempts if not why_unsettled(a)]) for form in item)
        if all(form.attempts for form in forms):
            kept.append(forms)
        else:
            left_out[item[0].planned.id] = "no attempt at it is finished and graded"
    return kept


def _independent(items: Sequence[_Forms], left_out: dict[str, str]) -> list[_Forms]:
    """Keeps one of the tasks that share their data, a parent if possible, so that the interval is not too narrow."""
    kept: dict[str, _Forms] = {}
    units = units_of([item[0].planned for item in items])
    for item in sorted(items, key=lambda item: item[0].planned.parent is not None):
        planned = item[0].planned
        first = kept.setdefault(units[planned.id], item)
        if first[0].planned.id != planned.id:
            left_out[planned.id] = "it shares its data with another"
        elif first is not item:
            left_out[f"a second set of attempts at {planned.id}"] = "its version or conditions differ from the first's"
    return list(kept.values())


def _notes(what: str, reasons: Mapping[str, str]) -> list[str]:
    return [f"{what}: {each}." for each in by_reason(reasons)]


def _unsettled_notes(trials: Sequence[Trials]) -> list[str]:
    count = sum(bool(why_unsettled(attempt)) for each in trials for attempt in each.attempts)
    if not count:
        return []
    return [f"Left out, since unfinished or not graded: {counted(count, 'attempt')}. Resume or regrade."]


def _about(setting: AgentSetting) -> dict[str, Any]:
    return {"agent": setting.plan.agent.name, "model": setting.model, "trust": setting.trust, "runs": setting.runs}
