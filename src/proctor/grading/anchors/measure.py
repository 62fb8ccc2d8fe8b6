"""Measuring the anchors of any task, and of its fresh instances."""

import logging
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder, hash_value
from proctor.core.home import proctor_home
from proctor.core.scratch import scratch
from proctor.grading.anchors.noise import sampling_noise
from proctor.grading.anchors.solutions import SolutionError, run_solution, solution_names
from proctor.grading.anchors.subtasks import measure_checks, measure_subtasks
from proctor.grading.anchors.targets import with_targets_of
from proctor.grading.anchors.trivial import best_of, trivial_anchor
from proctor.grading.programs.grader import chosen_subtasks
from proctor.grading.table_grader import grade_table
from proctor.metrics.metric import is_better
from proctor.records.grade import GraderError
from proctor.sandbox.protocol import Sandbox
from proctor.tables.errors import TableError
from proctor.tasks.anchors import ANCHORS, Anchors, MeasuredAnchors, SubtaskAnchors
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.instances import Instance
from proctor.tasks.names import cache_name
from proctor.tasks.preparation import prepare_task
from proctor.tasks.task import Task, TaskData, plugins_of
from proctor.version import __version__

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableMeasurement:
    anchors: Anchors
    best: Path
    """The best submission that a solution made, or else the sample."""
    shortfall: str = ""
    """Why `automl` gave no anchors, for a task without solutions."""


def measure(task: Task, sandbox: Sandbox, only: Sequence[str] = (), jobs: int | None = None) -> MeasuredAnchors:
    """Measures a task's anchors. Sub-tasks that `only` leaves out keep theirs."""
    task.require_authored("measured")
    chosen_subtasks(task, only)
    data = prepare_task(task, sandbox)
    sandbox.check()
    if isinstance(task, DrawnTask):
        return _of_draw(task, data, sandbox, only, jobs)
    if task.subtasks:
        return MeasuredAnchors(subtasks=_of_subtasks(task, data, sandbox, only, jobs))
    if task.grades_folder:
        anchors = measure_checks(task, data, sandbox)
    else:
        with scratch() as work:
            anchors = measure_table(task, data, sandbox, work).anchors
    return MeasuredAnchors(
        anchors=anchors.model_copy(update=_drawn_gap(task, anchors) | _targets(task.measured.anchors))
    )


def _drawn_gap(variant: Task, measured: Anchors) -> dict[str, float | None]:
    """Returns the ends of the gap for a variant of a draw. Changes leave the answers alone, so the ceiling holds."""
    root = variant.lineage[-1]
    has_new_grader = any((each.folder / "grade.py").exists() for each in variant.lineage[:-1])
    if not isinstance(root, DrawnTask) or has_new_grader or variant.metric != root.metric:
        return {}
    return {
        "ceiling": root.anchors.ceiling,
        "baseline": measured.trivial if measured.baseline is None else measured.baseline,
    }


def _targets(stored: Anchors | SubtaskAnchors | None) -> dict[str, float]:
    """Returns any ceiling and record in anchors.json. Neither is measured, so they are kept."""
    return stored.model_dump(include={"ceiling", "record"}) if stored else {}


def _of_draw(task: Task, data: TaskData, sandbox: Sandbox, only: Sequence[str], jobs: int | None) -> MeasuredAnchors:
    """Returns the anchors that a draw was made with, and beside them its reference's score and the noise."""
    if task.subtasks:
        subtasks = dict(task.measured.subtasks)
        for name, found in measure_subtasks(task, data, sandbox, only, jobs, baselines=()).items():
            subtasks[name] = subtasks[name].model_copy(update={"reference": found.reference})
        return MeasuredAnchors(subtasks=subtasks)
    with scratch() as work:
        added = measure_table(task, data, sandbox, work).anchors.model_dump(include={"reference", "noise"})
    return MeasuredAnchors(anchors=task.anchors.model_copy(update=added))


def _of_subtasks(
    task: Task, data: TaskData, sandbox: Sandbox, only: Sequence[str], jobs: int | None
) -> dict[str, SubtaskAnchors]:
    found = dict(task.measured.subtasks)
    for name, anchors in measure_subtasks(task, data, sandbox, only, jobs).items():
        found[name] = anchors.model_copy(update=_targets(found.get(name)))
    return {each.id: found.get(each.id) or SubtaskAnchors() for each in task.subtasks}


def measure_table(task: Task, data: TaskData, sandbox: Sandbox, work: Path, *, solve: bool = True) -> TableMeasurement:
    """Measures the anchors of a table task, and leaves the solutions' submissions in `work`."""
    try:
        trivial = trivial_anchor(task, data, sandbox)
        files, scores, shortfall = {}, {}, ""
        try:
            for name in solution_names(task) if solve else []:
                files[name] = run_solution(task, data, name, sandbox, work / name)
                scores[name] = _score(task, data, name, files[name], sandbox)
        except SolutionError as error:
            if task.solutions:
                raise
            shortfall = str(error)
        top = best_of(task, scores.values()) if scores else None
        best = next((files[name] for name in scores if scores[name] == top), data.sample)
        if solve and not task.solutions:
            # Nobody chose these two as a baseline and a reference, so they are put in order by their scores.
            useful = [score for score in scores.values() if is_better(score, trivial, task.direction)]
            useful.sort(key=lambda score: score == top)
            shortfall = "" if useful else shortfall or "automl does not beat the trivial anchor."
            scores = {"baseline": useful[0], "reference": useful[-1]} if useful else {}
        noise = sampling_noise(task, data, best, sandbox)
    except (GraderError, TableError) as error:
        raise SolutionError(f"'{task.id}' cannot be measured. {error}") from None
    return TableMeasurement(Anchors(trivial=trivial, noise=noise, **scores), best, shortfall)


def fresh_instance(task: Task, instance: Instance | None, sandbox: Sandbox) -> Task:
    """Returns that instance of the task with its cached anchors; or `task`, if the secret does not change its data."""
    if not instance or not task.kind.has_builtin_scoring:
        return task
    fresh = task.with_instance(instance)
    if isinstance(fresh.anchor_task, DrawnTask):  # whose generator gives any instance its anchors
        return fresh
    # Of the roots, since a variant's own changes would differ even where its answers do not.
    if prepare_task(fresh.lineage[-1], sandbox).digest == prepare_task(task.lineage[-1], sandbox).digest:
        _log.info("The secret does not change the data of %r, so its standard instance is used", task.id)
        return task
    data = prepare_task(fresh, sandbox)
    if task.anchors == Anchors():
        return fresh
    owner = fresh.anchor_task
    solutions = owner.solutions and hash_folder(owner.solutions)
    key = hash_value([data.digest, task.digest, solutions, __version__, *map(astuple, plugins_of(task))])
    folder = proctor_home() / "prepared" / cache_name(task.id) / f"anchors-{key[:16]}"
    try:
        cached(folder, lambda partial: measure(owner, sandbox).write(partial / ANCHORS))
    except SolutionError as error:
        raise ProctorError(f"The anchors of a fresh instance could not be measured. {error}") from None
    return replace(fresh, remeasured=with_targets_of(task, MeasuredAnchors.read(folder / ANCHORS)))


def _score(task: Task, data: TaskData, name: str, file: Path, sandbox: Sandbox) -> float:
    if not file.exists():
        raise SolutionError(f"The {name} of '{task.id}' was not scored. It wrote no submission.csv.")
    grade = grade_table(task, data, file, sandbox)
    if grade.score is None:
        raise SolutionError(f"The {name} of '{task.id}' was not scored. {' '.join(grade.problems)}")
    return grade.score
