"""Grading by skill: each of a task's checks gives a score from 0 to 1, and a skill is the weighted mean of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from proctor.core.caps import CHECK_MEMORY, CHECK_TIME
from proctor.core.files import hash_file
from proctor.core.scratch import scratch
from proctor.core.text import printable
from proctor.grading.programs.ranking import advantage
from proctor.grading.programs.runner import ProgramRunner
from proctor.grading.whole_folder import WholeCopy
from proctor.records.grade import CheckGrade, GraderError, SkillGrade
from proctor.sandbox.limits import Limits
from proctor.tasks.checks import CALLING, Check
from proctor.tasks.gaps import Gap
from proctor.tasks.scripts import ScriptError, read_verdict, run_script, script_job
from proctor.tasks.task import Task

_NEED_TOOLS = ("lint", "types")
_TOOLS = "checks"
_READING_LIMITS = Limits(time=CHECK_TIME, memory=CHECK_MEMORY)
_FAILURES_KEPT = 20


def grading_environments(task: Task) -> list[str]:
    """Returns the environments that grading the task needs beside its own: for its checks, and for its source."""
    needs_tools = any(check.kind in _NEED_TOOLS for check in task.config.checks)
    return [*task.source.environments(task), *([_TOOLS] if needs_tools else [])]


def grade_skills(runner: ProgramRunner, code: WholeCopy | None, score: float | None) -> list[SkillGrade]:
    """Runs the task's checks on `code`, and groups them by skill. `score` is the task's, for a tuning check."""
    by_skill: dict[str, list[CheckGrade]] = {}
    for check in runner.task.config.checks:
        try:
            found = _run_check(runner, code, score, check)
        except GraderError as error:
            found = {"score": None, "failures": [str(error)]}
        found["failures"] = [printable(failure)[:1000] for failure in found.get("failures", [])[:_FAILURES_KEPT]]
        grade = CheckGrade(kind=check.kind, title=check.title, weight=check.weight, **found)
        by_skill.setdefault(check.skill, []).append(grade)
    return [SkillGrade(skill=name, score=weighted_score(checks), checks=checks) for name, checks in by_skill.items()]


def weighted_score(checks: Sequence[CheckGrade]) -> float | None:
    """Returns the weighted mean of the checks, or None if a grader fault kept one from running."""
    if any(check.score is None for check in checks):
        return None
    return sum(check.weight * (check.score or 0) for check in checks) / sum(check.weight for check in checks)


def _run_check(runner: ProgramRunner, code: WholeCopy | None, score: float | None, check: Check) -> dict[str, Any]:
    if check.kind == "tuning":
        return _tuning_gain(runner.task, score)
    if not code:
        return {"score": 0.0, "failures": ["No code was handed in."]}
    if code.problem:
        return {"score": 0.0, "failures": [code.problem]}
    if check.kind in CALLING:
        answers = runner.data.private if check.kind == "behaviour" else None
        return dict(runner.run("call_check.py", code.folder, answers, check=check.model_dump())[0])
    return _run_static_check(runner, code, check)


def _run_static_check(runner: ProgramRunner, code: WholeCopy, check: Check) -> dict[str, Any]:
    """Checks the code without running it. It uses a sandbox, since a parser can be crashed or kept busy."""
    task, command = runner.task, ["call_static_check.py", check.model_dump_json()]
    if check.kind == "instruction" and check.unchanged:
        command.append(hash_file(task.part("starter") / check.file))
    with scratch() as work:
        environment = _TOOLS if check.kind in _NEED_TOOLS else None
        job = script_job(task, command, runner.sandbox, work, _READING_LIMITS, environment)
        job = replace(job, counts_cpu_time=True, mounts={"/home/code": code.folder}, should_stop=runner.should_stop)
        try:
            run_script(runner.sandbox, job, task.part("task.toml"))
        except ScriptError as error:
            if error.outcome.limit or (error.outcome.exit_code or 0) > 128:
                return {"score": 0.0, "failures": [f"Reading the code {error.outcome.describe(_READING_LIMITS)}."]}
            raise GraderError(str(error)) from None
        return dict(read_verdict(work))


def _tuning_gain(task: Task, score: float | None) -> dict[str, Any]:
    """Scores how far `score` is from the task's baseline toward its reference, so that a weak start earns nothing."""
    gap = Gap.between(task.anchors.baseline, {"reference": task.anchors.reference}, task.direction, "linear")
    if not gap:
        raise GraderError("Tuning gain needs the task's baseline anchor, and a better reference. Measure them.")
    if score is None:
        return {"score": 0.0, "failures": ["There is no score to compare with the baseline's."]}
    baseline, lead = gap.baseline, advantage(score, gap.baseline, task.direction)
    return {
        "score": min(1.0, max(0.0, gap.closed(score))),
        "gain": lead / abs(baseline) if baseline else None,
        "failures": [] if lead > 0 else [f"{score:.5g} is no better than the baseline's {baseline:.5g}."],
    }
