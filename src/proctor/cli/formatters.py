"""Figures, grades and attempts, in words."""

from typing import TYPE_CHECKING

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
    if p_value is None:
        return "-"
    return f"{p_value:.3f}" if p_value >= 0.001 else "<0.001"


def cost_in_words(cost: float | None) -> str:
    return "cost unknown (--price gives one)" if cost is None else f"${cost:.4f}"


def completed(grade: "Grade") -> str:
    return f"{sum(each.status == 'scored' for each in grade.subtasks)} of {len(grade.subtasks)}"


def describe_attempt(attempt: "Attempt") -> str:
    from proctor.records.grade import medal_in_words

    if not attempt.done:
        return f"{attempt.ended or 'not run'}. {attempt.detail}"
    if attempt.score is None:
        verdict = f"{attempt.status}. {attempt.problems[0]}"
    else:
        gap = None if attempt.gap_closed is None else f"gap closed {attempt.gap_closed:z.3f}"
        parts = [f"{attempt.metric} {figure(attempt.score)}", gap, medal_in_words(attempt)]
        verdict = f"{', '.join(filter(None, parts))}."
    return verdict if attempt.ended == "finished" else f"{verdict} {attempt.detail}"
