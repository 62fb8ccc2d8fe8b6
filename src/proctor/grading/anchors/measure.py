"""Measuring the anchors of any task, and of its fresh instances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_folder, hash_value
from proctor.core.home import proctor_home
from proctor.core.scratch import scratch
from proctor.grading.anchors.noise import sampling_noise
from proctor.grading.anchors.solutions import SolutionError, run_solution, solution_names
from proctor.grading.anchors.subtasks import measure_checks, measure_subtasks
from proctor.grading.anchors.trivial import best_of, trivial_scores
from proctor.grading.programs.grader import chosen_subtasks
from proctor.grading.table_grader import grade_table
from proctor.metrics.metric import is_better
from proctor.records.grade import GraderError
from proctor.sandbox.protocol import Sandbox
from proctor.tables.errors import TableError
from proctor.tasks.anchors import ANCHORS, Anchors, MeasuredAnchors
from proctor.tasks.instances import Instance
from proctor.tasks.names import folder_name
from proctor.tasks.preparation import prepare_task
from proctor.tasks.task import Task, TaskData
from proctor.version import __version__


@dataclass(frozen=True)
class TableMeasurement:
    anchors: Anchors
    best: Path
    """The best submission that was made, or the sample."""
    shortfall: str = ""
    """Why `automl` gave no anchors, for a task without solutions."""


def measure(task: Task, sandbox: Sandbox, only: Sequence[str] = (), jobs: int | None = None) -> MeasuredAnchors:
    """Sub-tasks that `only` leaves out keep the anchors that they have."""
    task.require_own("measured")
    chosen_subtasks(task, only)
    data = prepare_task(task, sandbox)
    sandbox.check()
    if task.subtasks:
        return MeasuredAnchors(subtasks=task.subtask_anchors | measure_subtasks(task, data, sandbox, only, jobs))
    if task.is_program:
        return MeasuredAnchors(anchors=measure_checks(task, data, sandbox))
    with scratch() as work:
        return MeasuredAnchors(anchors=measure_table(task, data, sandbox, work).anchors)


def measure_table(task: Task, data: TaskData, sandbox: Sandbox, work: Path, *, solve: bool = True) -> TableMeasurement:
    """The submissions stay in `work`."""
    try:
        trivial = best_of(task, list(trivial_scores(task, data, sandbox).values()))
        files, scores, shortfall = {}, {}, ""
        try:
            for name in solution_names(task) if solve else []:
                files[name] = run_solution(task, data, name, sandbox, work / name)
                scores[name] = _score(task, data, name, files[name], sandbox)
        except SolutionError as error:
            if task.solutions:
                raise
            shortfall = str(error)
        top = best_of(task, list(scores.values())) if scores else None
        best = next((files[name] for name in scores if scores[name] == top), data.sample)
        if solve and not task.solutions:
            # Nobody chose these two as a baseline and a reference, so they are put in order by their scores.
            useful = sorted(
                (s for s in scores.values() if is_better(s, trivial, task.direction)), key=lambda s: s == top
            )
            shortfall = "" if useful else shortfall or "automl does not beat the trivial anchor."
            scores = {"baseline": useful[0], "reference": useful[-1]} if useful else {}
        noise = sampling_noise(task, data, best, sandbox)
    except (GraderError, TableError) as error:
        raise SolutionError(f"'{task.id}' cannot be measured. {error}") from None
    return TableMeasurement(Anchors(trivial=trivial, noise=noise, **scores), best, shortfall)


def fresh_instance(task: Task, instance: Instance | None, sandbox: Sandbox) -> Task:
    """With its anchors, which are cached. A task whose data the secret does not change stays standard."""
    if not instance or not task.kind.has_builtin_scoring:
        return task
    fresh = task.with_instance(instance)
    # Of the roots, since a variant's own changes would differ even where its answers do not.
    if prepare_task(fresh.lineage[-1], sandbox).digest == prepare_task(task.lineage[-1], sandbox).digest:
        return task
    data = prepare_task(fresh, sandbox)
    if task.anchors == Anchors():
        return fresh
    yardstick = fresh.yardstick
    key = hash_value([data.digest, task.digest, yardstick.solutions and hash_folder(yardstick.solutions), __version__])
    folder = proctor_home() / "prepared" / folder_name(task.id) / f"anchors-{key[:16]}"
    try:
        cached(folder, lambda partial: measure(yardstick, sandbox).write(partial / ANCHORS))
    except SolutionError as error:
        raise ProctorError(f"The anchors of a fresh instance could not be measured. {error}") from None
    return replace(fresh, remeasured=MeasuredAnchors.read(folder / ANCHORS))


def _score(task: Task, data: TaskData, name: str, file: Path, sandbox: Sandbox) -> float:
    grade = grade_table(task, data, file, sandbox)
    if grade.score is None:
        problems = "It wrote no submission.csv." if grade.status == "missing" else " ".join(grade.problems)
        raise SolutionError(f"The {name} of '{task.id}' was not scored. {problems}")
    return grade.score
