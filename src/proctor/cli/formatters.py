"""Figures, grades and attempts, in words."""

from typing import TYPE_CHECKING

from proctor.core.text import ARROWS as ARROWS
from proctor.core.text import YES_NO as YES_NO

if TYPE_CHECKING:
    from proctor.records.grade import Grade
    from proctor.records.result import Attempt


def figure(value: float | None, digits: int = 5) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def with_spread(mean: float, spread: float | None) -> str:
    return figure(mean, 4) + ("" if spread is None else f" ± {spread:.2g}")


def share(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def p_in_words(p_value: float | None) -> str:
    return "-" if p_value is None else f"{p_value:.3f}" if p_value >= 0.001 else "<0.001"


def cost_in_words(cost: float | None) -> str:
    """Words the cost of a command's own model calls."""
    return "cost unknown (--price gives one)" if cost is None else f"${cost:.4f}"


def completed(grade: "Grade") -> str:
    return f"{sum(each.status == 'scored' for each in grade.subtasks)} of {len(grade.subtasks)}"


def standing(grade: "Grade") -> str:
    """Words a grade's place on the leaderboard or among the baselines, if it has one."""
    from proctor.records.grade import medal_in_words

    if grade.improved is not None:
        return f"{'improved' if grade.improved else 'not improved'}, {completed(grade)} done"
    if grade.percentile is None:
        return "-"
    return medal_in_words(grade) or ("above median" if grade.above_median else "no medal")


def describe_attempt(attempt: "Attempt") -> str:
    from proctor.records.grade import medal_in_words

    if not attempt.done:
        return f"{attempt.ended or 'not run'}. {attempt.detail}"
    if attempt.score is None:
        verdict = f"{attempt.status}. {attempt.problems[0]}"
    else:
        verdict = f"{attempt.metric} {figure(attempt.score)}{f', {medal_in_words(attempt)}' if attempt.medal else ''}."
    return verdict if attempt.ended == "finished" else f"{verdict} {attempt.detail}"
