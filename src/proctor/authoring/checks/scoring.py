"""Checking that a task can be prepared, scored and solved, and that its anchors are right and plausible."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from proctor.authoring.checks.evidence import CheckFinding, LeakEvidence, found
from proctor.core.files import files_in, hash_file
from proctor.core.scratch import scratch
from proctor.core.text import first_few
from proctor.grading.predictions import LABELS, domains
from proctor.grading.programs.ranking import advantage
from proctor.grading.table_grader import grade_table, sample_mismatch, validate_table
from proctor.metrics.metric import is_better
from proctor.metrics.registry import METRICS
from proctor.sandbox.protocol import Sandbox
from proctor.tables.reader import read_table
from proctor.tasks.anchor_merging import states_anchors
from proctor.tasks.anchors import Anchors
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.preparation import prepare_task, prepare_uncached
from proctor.tasks.task import Task, TaskData

_NAMES = ("trivial", "baseline", "reference")
_PERFECT, _SUSPECT = 0.001, 0.01
"""The share of the trivial anchor's distance from a perfect score that a solution leaves."""
_MIN_TRIVIAL_ERRORS = 30
"""With fewer rows that a constant gets wrong, a fair solution may well get all of them right."""


def check_repeatable(task: Task, sandbox: Sandbox) -> Iterator[CheckFinding]:
    made = [each for each in task.lineage if not each.is_ready_made]
    for each in reversed(made):
        with scratch() as work:
            first, second = prepare_task(each, sandbox), prepare_uncached(each, sandbox, work / "again")
            if first.digest != second.digest:
                differing = sorted({path for path, _ in _hashes(first) ^ _hashes(second)})
                detail = f"The preparation of '{each.id}' is not deterministic: a second one changed"
                advice = "Draw everything from `seed`, and write no dates."
                yield found("preparation", "failed", f"{detail} {first_few(differing)}. {advice}")
                return
    yield found("preparation", "ok", "A second preparation gave the same bytes." if made else "Its data is ready-made.")


def _hashes(data: TaskData) -> set[tuple[str, str]]:
    files = (*files_in(data.public), *files_in(data.private))
    return {(str(path.relative_to(data.public.parent)), hash_file(path)) for path in files}


def check_sample(task: Task, data: TaskData, sandbox: Sandbox) -> Iterator[CheckFinding]:
    problems = validate_table(task, data, data.sample).problems
    if not problems:
        mismatch = sample_mismatch(task, data)
        problems = [mismatch] if mismatch else grade_table(task, data, data.sample, sandbox).problems
    if problems:
        yield found("sample", "failed", f"The sample submission cannot be scored. {' '.join(problems)}")
    elif not task.has_own_grader and domains(task)[0] in LABELS and _refuses_answers(task, data):
        yield found("sample", "failed", "The validator would refuse the true labels. List them as submission.labels.")
    else:
        yield found("sample", "ok", "It is valid, and is scored.")


def _refuses_answers(task: Task, data: TaskData) -> bool:
    """Return whether validation refuses the answers, as it may when labels are inferred from the public data."""
    is_a_submission = task.config.answer_columns == task.config.submission.targets
    return is_a_submission and bool(validate_table(task, data, data.answers).problems)


def check_any_order(task: Task, data: TaskData, submission: Path, sandbox: Sandbox) -> Iterator[CheckFinding]:
    """Check that row order does not change the score. The answers are shuffled too, since they set the order."""
    ids, random = task.config.submission.id, np.random.default_rng(0)
    with scratch() as work:
        shuffled = replace(data, private=work)
        if data.history.parent == data.private:
            shutil.copy(data.history, work)
        for source, target in ((data.answers, shuffled.answers), (submission, work / "submission.csv")):
            table = read_table(source, ids, keep_others=True).frame
            table[random.permutation(table.height)].write_csv(target)
        one = grade_table(task, data, submission, sandbox).score
        other = grade_table(task, shuffled, work / "submission.csv", sandbox).score
    if one is not None and other is not None and np.isclose(one, other, rtol=1e-9, atol=1e-12):
        yield found("row order", "ok", "Shuffled rows get the same score.")
    else:
        detail = f"The score depends on the order of the rows: {one} became {other}."
        yield found("row order", "failed", f"{detail} Have grade.py sort by the ids.")


def check_anchors(task: Task, measured: Anchors) -> Iterator[CheckFinding]:
    scores = {name: getattr(measured, name) for name in _NAMES if getattr(measured, name) is not None}
    faults = []
    for (lower, low), (upper, high) in pairwise(scores.items()):
        if is_better(low, high, task.direction) or (lower == "trivial" and not is_better(high, low, task.direction)):
            faults.append(f"The {upper} ({high:.5g}) is no better than the {lower} anchor ({low:.5g}). Improve it.")
    for name, score in scores.items():
        # A solution's last digits vary with the processor.
        slack = 1e-9 * abs(score) if name == "trivial" else max(0.01 * abs(score), (measured.noise or 0) / 2)
        stated = getattr(task.anchors, name)
        if stated is not None and abs(stated - score) > slack:
            measure = f"Run `proctor task measure {task.origin}`"
            where = "Fix [anchors] in task.toml" if states_anchors(task) else measure
            faults.append(f"The {name} anchor is stated as {stated!r}, but measures {score!r}. {where}.")
    yield from (found("anchors", "failed", fault) for fault in faults)
    if scores and not faults:
        shown = ", ".join(f"{name} {score:.5g}" for name, score in scores.items())
        yield found("anchors", "ok", f"{shown} ({task.metric}, {task.direction} is better).")


def check_noise(task: Task, measured: Anchors) -> Iterator[CheckFinding]:
    noise = measured.noise
    if noise is None or (not noise and measured.baseline is None and measured.reference is None):
        yield found("noise", "skipped", "It cannot be measured without more test rows, or without a solution.")
        return
    yield found("noise", "ok", f"The test set's sampling noise is ± {noise:.2g} (one standard error).")
    trivial, baseline, best = measured.trivial, measured.baseline, measured.reference
    if trivial is not None and best is not None and (lead := advantage(best, trivial, task.direction)) < 2 * noise:
        detail = f"The score is mostly noise: the reference leads the trivial anchor by only {lead:.2g}."
        yield found("noise", "warning", f"{detail} Use more test rows.")
    metric = None if task.has_own_grader else METRICS.find(task.metric)
    perfect = metric.perfect if metric else None
    if trivial is not None and baseline is not None and perfect is not None:
        left, whole = (abs(perfect - score) for score in (baseline, trivial))
        if left <= max(noise, 0.01 * whole):
            yield found("noise", "warning", f"The task is saturated: the baseline is {left:.2g} from a perfect score.")
    if board := task.leaderboard:
        bars = pairwise(board.thresholds.items())
        if close := [f"{a} and {b} are {abs(x - y):.2g} apart" for (a, x), (b, y) in bars if abs(x - y) < noise]:
            yield found("noise", "warning", f"Medal thresholds are within the noise: {'; '.join(close)}.")


def scan_scores(task: Task, data: TaskData, anchors: Anchors, sandbox: Sandbox) -> Iterator[CheckFinding]:
    """Treat a solution's nearly perfect score as the sign of a leak, whichever file it comes from."""
    scores = {"baseline": anchors.baseline, "reference": anchors.reference}
    if task.config.score.exact or set(scores.values()) == {None}:
        return
    perfect = _perfect_score(task, data, sandbox)
    if perfect is None:
        return
    whole = abs(perfect - anchors.trivial) if anchors.trivial is not None else 0
    for name, score in scores.items():
        if score is not None and (left := abs(perfect - score)) <= _SUSPECT * whole:
            # A program's test set is of unknown size, and honest_columns already says why a score is so good.
            # A family is meant to keep its ceiling within reach, so its reference comes very near on some draws.
            is_expected = name == "reference" and isinstance(task, DrawnTask)
            is_leak = left <= _PERFECT * whole and not (task.grades_folder or task.config.honest_columns or is_expected)
            detail = (
                f"The {name} scores {score:.5g}, where {perfect:.5g} is perfect, so the answers may be leaking. "
                "Find what it uses; or, if the answers do follow exactly from the data, set exact = true in [score]."
            )
            yield found("score", "leak" if is_leak and _has_enough_errors(task, data) else "warning", detail)
            return


def _perfect_score(task: Task, data: TaskData, sandbox: Sandbox) -> float | None:
    """Return the best possible score, or None if it is unknown or expected of a solution, as for code checks."""
    if task.has_own_grader and not task.grades_folder:
        return grade_table(task, data, data.answers, sandbox).score
    metric = METRICS.find(task.metric)
    return metric.perfect if metric else None


def _has_enough_errors(task: Task, data: TaskData) -> bool:
    evidence = LeakEvidence(task, data)
    counts = (np.unique(target.values[: evidence.size], return_counts=True)[1] for target in evidence.targets)
    return sum(evidence.size - int(each.max()) for each in counts) >= _MIN_TRIVIAL_ERRORS
