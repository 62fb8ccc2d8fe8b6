"""Grading a ResearchGym task: the registered copy of their grader reads a copy of the agent's logs, in a sandbox."""

import math
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.data import require_registered, upstream_of
from proctor.contrib.benchmarks.common.invoke import run_caller, scoring_packages
from proctor.contrib.benchmarks.common.paths import code_beside
from proctor.contrib.benchmarks.researchgym.facts import FACTS, SUMMARY, WORK, Place, ResearchSubtask, ResearchTaskFacts
from proctor.contrib.benchmarks.researchgym.results import copy_results
from proctor.core.files import open_to_others
from proctor.core.scratch import scratch
from proctor.core.text import printable
from proctor.grading.programs.grader import chosen_subtasks
from proctor.grading.programs.subtasks import placed
from proctor.grading.ranking import scored, unscored
from proctor.records.grade import Grade, Status, SubtaskGrade
from proctor.sandbox.limits import Limits
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.anchors import Measured
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.programs import Subtask
from proctor.tasks.scripts import ScriptError, read_verdict
from proctor.tasks.task import Task

_LIMITS = Limits(time=600, memory=8 * 2**30)


class _NoSummaryError(Exception):
    def __init__(self, status: Status, problem: str, output: str = "") -> None:
        self.status, self.problem, self.output = status, problem, output


def grade_research(request: GradingRequest, *, for_agent: bool = False) -> Grade:
    task = request.task
    require_registered(task)
    upstream, wanted = upstream_of(task), chosen_subtasks(task, request.subtasks)
    facts, chosen = FACTS[upstream.name], choose_sandbox(request.sandbox)
    parts = {part.id: part for part in facts.parts}
    notes: list[str] = []
    graded_with = {upstream.benchmark: upstream.commit or "unknown"}
    try:
        summary = _summary(task, facts, request.path, chosen, request.should_stop, notes)
        subtasks = [_read(task, each, parts[each.id], summary) for each in wanted]
        graded_with |= scoring_packages(chosen)
    except _NoSummaryError as error:
        problem = f"{error.problem} {printable(error.output)}" if error.output and not for_agent else error.problem
        subtasks = [_graded(task, each, error.status, problem=problem) for each in wanted]
    primary = next((each for each in subtasks if each.primary), None)
    if not primary:
        grade = unscored(task, "missing", "The primary sub-task was not asked for, so the task has no score.")
    elif primary.score is None:
        grade = unscored(task, primary.status, f"{primary.id}: {primary.problem}")
    else:
        grade = scored(task, primary.score)
    return grade.model_copy(
        update={
            "notes": notes if for_agent else notes + grade.notes,
            "subtasks": subtasks,
            "completion": sum(each.status == "scored" for each in subtasks) / len(task.subtasks),
            "improved": primary and primary.improved,
            "graded_with": graded_with,
        }
    )


def _summary(
    task: Task,
    facts: ResearchTaskFacts,
    folder: Path,
    sandbox: Sandbox,
    should_stop: Callable[[], bool],
    notes: list[str],
) -> Any:
    upstream = upstream_of(task)

    def run(work: Path) -> None:
        (work / "results" / (facts.runs_hold or facts.results)).mkdir(parents=True, exist_ok=True)
        open_to_others(work / "results")
        run_caller(
            "call_research_grader.py",
            [f"/home/upstream/{upstream.grader}", SUMMARY, *facts.arguments],
            code=code_beside(task.folder),
            sandbox=sandbox,
            scratch=work / "job",
            limits=_LIMITS,
            mounts={WORK: work / "results"},
            hidden=task.secret_paths,
            should_stop=should_stop,
        )

    if folder.is_file() or folder.is_symlink():
        raise _NoSummaryError("invalid", f"{folder.name} is not a folder. Give the task's repository.")
    with scratch() as work:
        results = copy_results(facts, folder, work / "results")
        notes += results.notes
        if results.problem:
            raise _NoSummaryError("invalid", results.problem)
        if not results.files:
            raise _NoSummaryError("missing", f"There is no {' or '.join(facts.files)} under {facts.results}/.")
        sandbox.check()
        try:
            run(work)
            return read_verdict(work / "job")
        except ValueError:
            raise _NoSummaryError("invalid", "Their grader made no JSON of these results.") from None
        except ScriptError as error:
            # The results are at fault only if the grader works without them.
            try:
                run(work / "control")
            except ScriptError as own:
                raise _NoSummaryError("grader_error", "Their grader fails even without results.", str(own)) from None
            raise _NoSummaryError("invalid", "Their grader failed on these results.", str(error)) from None


def _read(task: Task, subtask: Subtask, part: ResearchSubtask, summary: Any) -> SubtaskGrade:
    given = _at(summary, part.score)
    if given is None or given == []:
        return _graded(task, subtask, "missing", problem="Their grader found no finished result for it.")
    numbers = [_number(each, part.scale) for each in (given if isinstance(given, list) else [given])]
    values = [number for number in numbers if number is not None]
    if len(values) < len(numbers):
        return _graded(task, subtask, "invalid", problem="Its result is not a finite number.")
    score = statistics.mean(values)
    if part.is_percentage and not all(0 <= value <= 100 for value in values):
        return _graded(task, subtask, "invalid", problem="Its result is not a percentage from 0 to 100.")
    figures = {name: _number(_at(summary, place)) for name, place in part.figures.items()}
    found = {name: figure for name, figure in figures.items() if figure is not None}
    return _graded(task, subtask, "scored", score, figures=found, seeds=values if isinstance(given, list) else [])


def _graded(task: Task, subtask: Subtask, status: Status, score: float | None = None, **more: object) -> SubtaskGrade:
    """Their baselines are published means, so a mean is all that is compared with them."""
    scores = None if score is None else Measured(seeds=[score])
    return placed(task, subtask, scores, status=status, score=score, noise=None, **more)


def _at(found: Any, place: Place) -> Any:
    for step in place:
        if isinstance(step, str):
            found = found.get(step) if isinstance(found, dict) else None
        else:
            items = [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []
            found = next((item for item in items if all(item.get(key) == step[key] for key in step)), None)
    return found


def _number(value: object, scale: float = 1) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        return None
    return number if math.isfinite(number := float(value) * scale) else None
