"""Grades and attempts, in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from proctor.grading.verdicts import Grade
    from proctor.runs.result import Attempt


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.5g}"


def standing(grade: "Grade") -> str:
    """Its place on the leaderboard, if it has one."""
    if grade.percentile is None:
        return "-"
    return grade.medal or ("above median" if grade.above_median else "no medal")


def describe_attempt(attempt: "Attempt") -> str:
    if not attempt.done:
        return f"{attempt.ended or 'not run'}. {attempt.detail}"
    if attempt.score is None:
        verdict = f"{attempt.status}. {attempt.problems[0]}"
    else:
        verdict = f"{attempt.metric} {figure(attempt.score)}{f', {attempt.medal}' if attempt.medal else ''}."
    return verdict if attempt.ended == "finished" else f"{verdict} {attempt.detail}"
