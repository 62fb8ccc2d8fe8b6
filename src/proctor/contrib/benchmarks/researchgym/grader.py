"""Grading a ResearchGym task: the registered copy of its grader reads a copy of the agent's logs, in a sandbox."""

import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

from proctor.contrib.benchmarks.common.data import upstream_of
from proctor.contrib.benchmarks.common.invoke import CodeRunner, scoring_packages
from proctor.contrib.benchmarks.researchgym.facts import FACTS, SUMMARY, WORK, Place, ResearchSubtask
from proctor.contrib.benchmarks.researchgym.results import UngradedError, copy_results
from proctor.core.files import open_to_others
from proctor.core.text import first_few, printable
from proctor.grading.programs.grader import chosen_subtasks, over_subtasks
from proctor.grading.programs.subtasks import subtask_grade
from proctor.grading.ranking import scored, unscored
from proctor.records.grade import Grade, Status, SubtaskGrade
from proctor.sandbox.limits import Limits
from proctor.tasks.anchors import Measured
from proctor.tasks.kinds import GradingRequest
from proctor.tasks.programs import Subtask
from proctor.tasks.scripts import ScriptError, read_verdict
from proctor.tasks.task import Task

_CALLER = "call_research_grader"
_LIMITS = Limits(time=600, memory=8 * 2**30)


def grade_research(request: GradingRequest, *, for_agent: bool = False) -> Grade:
    task = request.task
    upstream, wanted = upstream_of(task), chosen_subtasks(task, request.subtasks)
    graded_with = {upstream.benchmark: upstream.commit or "unknown"}
    links: list[str] = []
    try:
        with CodeRunner.of(request) as runner:
            summary = _summary(task, runner, request.path, links)
        parts = {part.id: part for part in FACTS[upstream.name].parts}
        subtasks = [_read(task, each, parts[each.id], summary) for each in wanted]
        graded_with |= scoring_packages(runner.sandbox)
    except UngradedError as error:
        problem = f"{error.problem} {printable(error.output)}" if error.output and not for_agent else error.problem
        subtasks = [_graded(task, each, error.status, problem=problem) for each in wanted]
    notes = [f"Links are not followed: {first_few(links)}."] if links else []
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
            **over_subtasks(task, subtasks),
            "improved": primary and primary.improved,
            "graded_with": graded_with,
        }
    )


def _summary(task: Task, runner: CodeRunner, code: Path, links: list[str]) -> Any:
    """Returns the JSON that the grader makes of the results in `code`. Raises UngradedError."""
    upstream = upstream_of(task)
    facts = FACTS[upstream.name]

    def run(runner: CodeRunner) -> None:
        results = runner.work / "results"
        (results / (facts.runs_hold or facts.results)).mkdir(parents=True, exist_ok=True)
        open_to_others(results)
        arguments = [f"/home/upstream/{upstream.grader}", SUMMARY, *facts.arguments]
        runner.run(_CALLER, arguments, {WORK: results}, _LIMITS)

    copy_results(facts, code, runner.work / "results", links)
    try:
        run(runner)
        return read_verdict(runner.work / _CALLER)  # `null` is a summary too
    except ValueError:
        raise UngradedError("invalid", "Their grader made no JSON of these results.") from None
    except ScriptError as error:
        # The results are at fault only if the grader works without them.
        try:
            run(replace(runner, work=runner.work / "control"))
        except ScriptError as own:
            raise UngradedError("grader_error", "Their grader fails even without results.", str(own)) from None
        raise UngradedError("invalid", "Their grader failed on these results.", str(error)) from None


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
    """Compares only the mean score with the baselines, since those are published means."""
    scores = None if score is None else Measured(seeds=[score])
    return subtask_grade(task, subtask, scores, status=status, score=score, noise=None, **more)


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
    return float(value) * scale
