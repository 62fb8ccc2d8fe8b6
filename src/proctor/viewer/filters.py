"""The Jinja filters that put figures and states into words."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from proctor.core.text import counted, first_few
from proctor.core.units import format_duration, format_size
from proctor.records.grade import medal_in_words
from proctor.records.regrades import unsettled_in_words, why_unsettled
from proctor.records.result import Attempt
from proctor.records.tokens import Tokens
from proctor.reports.figures import TaskSummary
from proctor.reports.measures import MEASURES
from proctor.reports.tables.model import Cost, Unit, in_words, unit_of

MARKS = {"gold": "G", "silver": "S", "bronze": "B", "scored": "✓", "failed": "✕", "unfinished": "·", "running": "…"}

_NONE = "\N{EN DASH}"
_TONES = {
    "good": ("intact", "pass", "reasonable", "improved", "above median", "best"),
    "warn": ("needs_review", "unfinished", "missing"),
    "bad": ("damaged", "suspicious", "invalid", "grader_error", "not reasonable", "buggy"),
    "gold": ("gold",),
    "silver": ("silver",),
    "bronze": ("bronze",),
}
_SHADES = 5
_RANGE_WIDTH = 200
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[mK]")
# Control characters, the marks that make text read in another order than it is stored, and halves of characters.
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Removes terminal colour codes, and replaces each invisible character with a visible sign."""
    if text.isprintable():
        return text
    return _UNSEEN.sub("\N{REPLACEMENT CHARACTER}", _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def figure(value: float | None, unit: Unit = "score") -> str:
    return _NONE if value is None else in_words(value, unit)


def along(value: float, unit: Unit) -> float:
    """Returns the position of a value on the small scale beside a rate, in pixels."""
    return round(_RANGE_WIDTH * min(1, max(0, value / (100 if unit == "percentile" else 1))), 1)


def tokens(used: Tokens) -> str:
    return f"{used.input:,} in{f' ({used.cached:,} cached)' if used.cached else ''}, {used.output:,} out"


def conditions(given: Mapping[str, str]) -> str:
    own = (f"{name}\N{NO-BREAK SPACE}{value}" for name, value in given.items())
    return " · ".join(own) or "Conditions unknown"


def standing(attempt: Attempt) -> str:
    """Returns the word that best sums up an attempt's outcome."""
    if not attempt.done:
        return str(why_unsettled(attempt)) if attempt.damage or attempt.ended else "not run"
    if attempt.status != "scored":
        return attempt.status
    if attempt.medal or attempt.improved:
        return attempt.medal or "improved"
    return "above median" if attempt.above_median else "scored"


def mark(attempt: Attempt) -> str:
    if not attempt.done and not attempt.damage:
        return str(why_unsettled(attempt))
    return attempt.medal or ("scored" if attempt.status == "scored" else "failed")


def outcome(attempt: Attempt) -> str:
    said = [
        medal_in_words(attempt) or words(standing(attempt)),
        attempt.score is not None and figure(attempt.score),
        attempt.is_flagged and "flagged",
    ]
    return ", ".join(each for each in said if each)


def shade(summary: TaskSummary) -> int:
    for value, most in (
        (summary.gap_closed, 1),
        (summary.anchored, 1),
        (summary.normalised, 1),
        (summary.percentile, 100),
    ):
        if value:
            return round(_SHADES * min(1, max(0, value.mean / most)))
    return 0


def words(name: str | None) -> str:
    return (name or _NONE).replace("_", " ")


FILTERS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (figure, along, tokens, conditions, words)},
    **{each.__name__: each for each in (standing, mark, outcome, shade, counted, first_few)},
    "medal": medal_in_words,
    "unsettled": unsettled_in_words,
    "count": "{:,}".format,
    "duration": format_duration,
    "size": format_size,
    "share": lambda value: figure(value, "share"),
    "measured": lambda value, measure: figure(value, unit_of(measure)),
    "dollars": lambda cost: str(Cost(cost)),
    "label": lambda measure: MEASURES[measure].label,
    "tone": lambda word: next((tone for tone, own in _TONES.items() if word in own), "neutral"),
    "yes_no": {True: "yes", False: "no", None: _NONE}.get,
}
