"""Proving that a task can be scored and solved, and that its anchors are as it says."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from proctor.authoring.checks.findings import CheckFinding, found
from proctor.core.files import files_in, hash_file
from proctor.core.scratch import scratch
from proctor.core.text import first_few
from proctor.grading.predictions import LABELS, domains
from proctor.grading.programs.ranking import advantage
from proctor.grading.table_grader import grade_table, mismatch_of_sample, validate_table
from proctor.metrics.registry import is_better
from proctor.sandbox.protocol import Sandbox
from proctor.tables.reader import read_table
from proctor.tasks.anchors import Anchors
from proctor.tasks.preparation import prepare_afresh, prepare_task
from proctor.tasks.task import Task, TaskData

_NAMES = ("trivial", "baseline", "reference")
BEST_POSSIBLE = dict.fromkeys(("accuracy", "macro_f1", "mcc", "quadratic_kappa", "roc_auc", "concordance"), 1.0)
BEST_POSSIBLE |= {"pearson": 1.0, "spearman": 1.0}


def prove_repeatable(task: Task, sandbox: Sandbox) -> Iterator[CheckFinding]:
    made = [each for each in task.lineage if not each.is_ready_made]
    for each in reversed(made):
        with scratch() as work:
            first, second = prepare_task(each, sandbox), prepare_afresh(each, sandbox, work / "again")
            if first.digest != second.digest:
                differing = sorted({path for path, _ in _hashes(first) ^ _hashes(second)})
                detail = (
                    f"The preparation of '{each.id}' is not deterministic: a second one changed {first_few(differing)}."
                )
                yield found("preparation", "failed", f"{detail} Draw everything from `seed`, and write no dates.")
                return
    yield found("preparation", "ok", "A second preparation gave the same bytes." if made else "Its data is ready-made.")


def _hashes(data: TaskData) -> set[tuple[str, str]]:
    files = (*files_in(data.public), *files_in(data.private))
    return {(str(path.relative_to(data.public.parent)), hash_file(path)) for path in files}


def prove_sample(task: Task, data: TaskData, sandbox: Sandbox) -> Iterator[CheckFinding]:
    problems = validate_table(task, data, data.sample).problems
    problems = problems or list(filter(None, [mismatch_of_sample(task, data)]))
    if problems := problems or grade_table(task, data, data.sample, sandbox).problems:
        yield found("sample", "failed", f"The sample submission cannot be scored. {' '.join(problems)}")
    elif not task.has_own_grader and domains(task)[0] in LABELS and _refuses_answers(task, data):
        yield found("sample", "failed", "The validator would refuse the true labels. List them as submission.labels.")
    else:
        yield found("sample", "ok", "It is valid, and is scored.")


def _refuses_answers(task: Task, data: TaskData) -> bool:
    """Labels that task.toml does not list are guessed from the public data, which may lack some of the answers'."""
    is_a_submission = task.config.answer_columns == task.config.submission.targets
    return is_a_submission and bool(validate_table(task, data, data.answers).problems)


def prove_any_order(task: Task, data: TaskData, submission: Path, sandbox: Sandbox) -> Iterator[CheckFinding]:
    """The answers are shuffled too, since a submission is put in their order before it is scored."""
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


def prove_anchors(task: Task, measured: Anchors) -> Iterator[CheckFinding]:
    scores = {name: score for name in _NAMES if (score := getattr(measured, name)) is not None}
    faults = []
    for (lower, low), (upper, high) in pairwise(scores.items()):
        if is_better(low, high, task.direction) or (lower == "trivial" and not is_better(high, low, task.direction)):
            faults.append(f"The {upper} ({high:.5g}) is no better than the {lower} anchor ({low:.5g}). Improve it.")
    for name, score in scores.items():
        # A solution's last digits vary with the processor.
        slack = 1e-9 * abs(score) if name == "trivial" else max(0.01 * abs(score), (measured.noise or 0) / 2)
        if (stated := getattr(task.anchors, name)) is not None and abs(stated - score) > slack:
            where = "Fix [anchors] in task.toml" if task.config.anchors else f"Run `proctor task measure {task.origin}`"
            faults.append(f"The {name} anchor is stated as {stated!r}, but measures {score!r}. {where}.")
    yield from (found("anchors", "failed", fault) for fault in faults)
    if scores and not faults:
        shown = ", ".join(f"{name} {score:.5g}" for name, score in scores.items())
        yield found("anchors", "ok", f"{shown} ({task.metric}, {task.direction} is better).")


def weigh_noise(task: Task, measured: Anchors) -> Iterator[CheckFinding]:
    if (noise := measured.noise) is None or (not noise and measured.baseline is None and measured.reference is None):
        yield found("noise", "skipped", "It cannot be measured without more test rows, or without a solution.")
        return
    yield found("noise", "ok", f"The test set's sampling noise is ± {noise:.2g} (one standard error).")
    trivial, baseline, best = measured.trivial, measured.baseline, measured.reference
    if trivial is not None and best is not None and (lead := advantage(best, trivial, task.direction)) < 2 * noise:
        detail = f"The score is mostly noise: the reference leads the trivial anchor by only {lead:.2g}."
        yield found("noise", "warning", f"{detail} Use more test rows.")
    if trivial is not None and baseline is not None and not task.has_own_grader:
        left, whole = (abs(BEST_POSSIBLE.get(task.metric, 0) - score) for score in (baseline, trivial))
        if left <= max(noise, 0.01 * whole):
            yield found("noise", "warning", f"The task is saturated: the baseline is {left:.2g} from a perfect score.")
    if board := task.leaderboard:
        bars = pairwise(board.thresholds.items())
        if close := [f"{a} and {b} are {abs(x - y):.2g} apart" for (a, x), (b, y) in bars if abs(x - y) < noise]:
            yield found("noise", "warning", f"Medal thresholds lie within the noise: {'; '.join(close)}.")
