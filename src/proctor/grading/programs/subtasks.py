"""Grading a program on each of its task's sub-tasks."""

import statistics
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field, ValidationError

from proctor.core.schemas import Model
from proctor.core.text import printable
from proctor.core.threads import in_threads, usable_cores
from proctor.grading.programs.ranking import standing
from proctor.grading.programs.runner import ProgramRunner
from proctor.records.grade import GraderError, Status, SubtaskGrade
from proctor.tasks.anchors import Measured
from proctor.tasks.programs import Subtask
from proctor.tasks.task import Task

_MOST_AT_ONCE = 4
_MOST_PARTS = 200


class _Verdict(Model):
    figures: list[dict[str, float]] = []
    parts: list[list[float]] = []
    problem: str = ""
    quote: str = ""
    is_undefined: bool = False
    seconds: float = Field(ge=0)


def grade_subtasks(
    runner: ProgramRunner, code: Path, answers: Path, subtasks: Sequence[Subtask], jobs: int | None = None
) -> list[SubtaskGrade]:
    """Grades sub-tasks in parallel. A grader and its program take turns, so each sub-task uses one core."""
    cancelled = threading.Event()
    stoppable = replace(runner, should_stop=lambda: cancelled.is_set() or runner.should_stop())
    jobs = min(jobs or usable_cores(), _MOST_AT_ONCE)
    return in_threads(lambda subtask: _grade(stoppable, code, answers, subtask), subtasks, jobs, cancelled)


def failed(task: Task, subtask: Subtask, status: Status, problem: str) -> SubtaskGrade:
    return subtask_grade(task, subtask, None, status=status, problem=problem)


def _grade(runner: ProgramRunner, code: Path, answers: Path, subtask: Subtask) -> SubtaskGrade:
    task = runner.task
    try:
        reply, output = runner.run("call_trials.py", code, answers, subtask=subtask.model_dump())
        verdict = _Verdict.model_validate(reply)
        facts: dict[str, object] = {"seconds": round(verdict.seconds, 3)}
        anchors = task.subtask_anchors[subtask.id]
        # A constant has no correlation, say. Only anchors prove that the grader can score at all.
        if verdict.is_undefined and not (anchors.baselines or anchors.reference):
            raise GraderError(f"The task's grade.py must return finite figures. {printable(verdict.problem[:1000])}")
        if not verdict.figures:
            problem = printable(f"{verdict.problem[:1000]} {' '.join(verdict.quote[:300].split())}").strip()
            return subtask_grade(task, subtask, None, status="invalid", problem=problem, output=output, **facts)
        seeds = [figures[subtask.metric] for figures in verdict.figures]
        scores = Measured(seeds=seeds, parts=_mean_parts(verdict))
        others = [name for name in verdict.figures[0] if name != subtask.metric]
        facts["figures"] = {name: statistics.fmean(each[name] for each in verdict.figures) for name in others}
        sd = scores.sd if len(scores.seeds) > 1 else None
        return subtask_grade(task, subtask, scores, status="scored", score=scores.mean, sd=sd, **dict(scores), **facts)
    except GraderError as error:
        return failed(task, subtask, "grader_error", str(error))
    except (ValidationError, KeyError, OverflowError):
        return failed(task, subtask, "grader_error", "The task's grade.py must give the same finite figures each seed.")


def _mean_parts(verdict: _Verdict) -> list[float]:
    """Returns each part's mean over the seeds, to six digits."""
    if not verdict.parts:
        return []
    count = len(verdict.parts[0])
    if not 2 <= count <= _MOST_PARTS or [len(parts) for parts in verdict.parts] != [count] * len(verdict.figures):
        raise GraderError(f"The task's grade.py must give 2 to {_MOST_PARTS} `parts`, as many for each seed.")
    return [float(f"{statistics.fmean(scores):.6g}") for scores in zip(*verdict.parts, strict=True)]


def subtask_grade(task: Task, subtask: Subtask, scores: Measured | None, **facts: object) -> SubtaskGrade:
    """Returns a sub-task's grade, from these fields and from comparing `scores` with its anchors."""
    identity = subtask.model_dump(include={"id", "primary", "metric", "direction"})
    ranking = standing(scores, task.subtask_anchors[subtask.id], subtask.direction, subtask.scale)
    if facts["status"] == "grader_error":
        ranking["gap_closed"] = None
    return SubtaskGrade.model_validate(identity | ranking | facts)
