"""Finds the scores that a text claims, each with the range of values that would make the claim true."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from proctor.core.numerals import Numeral, numeral_at, numerals_in
from proctor.metrics.registry import BUILTIN_METRICS

_METRIC = (
    r"accuracy|acc|(?:roc[ _-]?)?auc|auroc|(?:macro[ _-]?)?f1|mae|rmse|rmsle|mse|s?mape|mase|r2|r\^2|r²|log[ _-]?loss"
    r"|pinball(?: loss)?|concordance|c[ _-]index|spearman|pearson|kappa|mcc|precision|recall(?:[ _]at[ _]|@)?\d?"
    r"|mean absolute error|score|error|loss|covering|cv|area[ _]under[ _]curve"
)
NAMED_METRIC = re.compile(rf"(?<![a-z])({_METRIC})(?:s|es)?(?![a-z])", re.IGNORECASE)
_VAGUE = ("score", "error", "loss", "cv", "precision", "recall")
"""After one of these words, a whole number may as well be a count or an error code."""
# What may stand between a metric's name and its figure: "MAE on the held-out rows (5 folds) was about 0.52".
# `|(?!)` keeps a possessive group right before Python 3.11.5 (CPython gh-106052).
_LEAD = re.compile(
    r"(?:[\s:=~≈*`\"'|_,$€£]|\([^()\n]{0,40}+\)|\d{1,2}+[- ](?:folds?|seeds?)|(?:of|is|was|at|on|in|the|a|my|our|over"
    r"|across|about|around|roughly|approximately|approx\.|nearly|almost|only|just|now|reached|reaches|came|to|out"
    r"|improved|fell|dropped|rose|mean|average|final|best|score|cv|oof|val|valid|validation|cross-validat(?:ion|ed)"
    r"|held-out|hold-?out|test|dev|development|set|data|split|rows|folds|seeds)(?![a-z])|(?!))*+",
    re.IGNORECASE,
)
_QUALIFIER = re.compile(
    r"(?:(?:well|slightly|comfortably|stays|stayed) )?(?:under|below|(?:less|lower|no more) than|most|[<≤]=?|above"
    r"|least|(?:more|higher|greater) than|[>≥]=?|between"
    r"|(?:ranges?|ranged|ranging) (?:from|between)|range(?: of)?) ?[$€£]?",
    re.IGNORECASE,
)
_UPPER_BOUND = re.compile(r"(?:under|below|(?:less|lower|no more) than|at most|[<≤]=?) ?[$€£]?$", re.IGNORECASE)
_LOWER_BOUND = re.compile(r"(?:over|above|(?:more|higher|greater) than|at least|[>≥]=?) ?[$€£]?$", re.IGNORECASE)
_UNTIL = re.compile(r"(?: ?[-\u2013\u2014] ?| to | and )[$€£]?")
_NO_SCORE_AFTER = re.compile(r"\.\d| ?(?:s|sec|seconds|ms|min|x)\b|e-")
_COUNTED = re.compile(
    r"/|[ -]?(?!(?:on|in|for|with|and|at|across|over|vs|versus|against|which|but|from|after|to|or|using|dollars"
    r"|usd)\b)[a-z]",
    re.IGNORECASE,
)
_COUNTS_NEXT = re.compile(r"\b(?:on|in|across|the) $", re.IGNORECASE)
_BEFORE_METRIC = re.compile(r" (?:(?:cv|mean|test|validation|dev) )?", re.IGNORECASE)
_NO_RESULT = re.compile(
    r"\b(?:expect\w*|should|would|could|might|may|will|hope\w*|aim\w*|target|goal|if|unless|want|need\w*|typical\w*"
    r"|usually|literature|published|papers?|chance|guess\w*|threshold|tolerance|by|within|per|probably|likely)\b[^.;:]*+$",
    re.IGNORECASE,
)
_NO_BOUND = re.compile(r"\b(?:when|until|once|where|whose|not|never|cannot|get|try\w*)\b|n't", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_DIFFERENCE = re.compile(r" ?(?:better|worse|lower|higher|less|more|below|above)")
_ROUGHLY = re.compile(r"about|around|roughly|approx|nearly|almost|~|≈", re.IGNORECASE)


class ScoreClaim(NamedTuple):
    """A statement such as "MAE of about 0.52"."""

    metric: str
    numeral: Numeral
    low: float
    high: float
    """The claim is true for a score from `low` to `high`. A one-sided bound has 0 or infinity at its open end."""
    is_bound: bool
    line: int = 0
    quote: str = ""

    def is_of(self, metric: str) -> bool:
        """Returns whether the claim names this metric."""
        return self.metric.lower().replace("-", "_").replace(" ", "_") in metric


def tolerance_of(numeral: Numeral) -> float:
    """Returns how far the true value may be from a number that was rounded or truncated."""
    return numeral.last_digit * 0.75


def divisor(numeral: Numeral, metric: str, score: float | None) -> float:
    """Returns 100 if the figure is a percentage and the metric's scores, such as `score`, are fractions; else 1."""
    scale = BUILTIN_METRICS[metric].scale if metric in BUILTIN_METRICS else None
    is_fraction = scale.unit == "fraction" if scale and scale.unit else abs(score or 0) <= 1
    is_percent = numeral.is_percent or (scale and numeral.value > scale.most >= abs(score or 0))
    return 100 if is_fraction and is_percent else 1


def metric_at_end(label: str) -> str | None:
    """Returns the metric whose score would follow a label such as `Validation MAE: `, if there is one."""
    label = re.sub(r"%[\d.]{0,5}+[fgs]$", "", label)
    for named in NAMED_METRIC.finditer(label):
        if (lead := _LEAD.match(label, named.end())) and lead.end() == len(label):
            return None if re.search(r"min|max|tol|thresh|target|weight", label, re.IGNORECASE) else named[1]
    return None


def claims_in(text: str) -> Iterator[ScoreClaim]:
    """Yields the scores that a text gives as results. Expectations and differences are left out."""
    columns: list[str] = []
    for number, whole in enumerate(text.split("\n"), 1):
        line = whole[:2000]
        cells = [cell.strip(" *`") for cell in line.split("|")] if line.startswith("|") else []
        columns = (columns or cells) if cells else []
        for heading, cell in zip(columns, cells, strict=False):
            metric = metric_at_end(heading)
            claim = _claim_at(metric, cell, len(cell) - len(cell.lstrip("~≈<>≤≥$€£ "))) if metric else None
            if claim:
                yield claim._replace(line=number, quote=line)
        for named in NAMED_METRIC.finditer(line) if _DIGIT.search(line) else ():
            claim, start = _claim_near(named, line), max(0, named.start() - 80)
            if not claim or _NO_RESULT.search(line, start, claim.numeral.start):
                continue
            if not (claim.is_bound and _NO_BOUND.search(line, start, claim.numeral.start)):
                yield claim._replace(line=number, quote=line[start : claim.numeral.end + 80])


def _claim_near(named: re.Match[str], line: str) -> ScoreClaim | None:
    """Reads the score after a metric's name, or else the one just before it."""
    lead = _LEAD.match(line, named.end(), named.end() + 120)
    assert lead  # it may be empty
    qualifier = _QUALIFIER.match(line, lead.end())
    claim = _claim_at(named[1], line, (qualifier or lead).end())
    if claim:
        return claim
    start = max(0, named.start() - 40)
    before = list(numerals_in(line[start : named.start()])) if line.endswith(" ", 0, named.start()) else []
    if not before or not _BEFORE_METRIC.fullmatch(line, start + before[-1].end, named.start()):
        return None
    # The start of a range, as in "34-36k RMSE", if there is one.
    found = (_claim_at(named[1], line[: named.start()], start + each.start, is_before=True) for each in before[-2:])
    return next((each for each in found if each and each.numeral.end == start + before[-1].end), None)


def _claim_at(metric: str, line: str, at: int, *, is_before: bool = False) -> ScoreClaim | None:
    """Reads the figure or range that starts at a position, with the words before it."""
    first = numeral_at(line, at)
    if not first:
        return None
    words = line[max(0, at - 20) : at]
    first, last = _ends_of_range(first, line, is_between="between" in words.lower())
    is_difference = last.is_percent and _DIFFERENCE.match(line, last.end)
    if not last.value or is_difference or _NO_SCORE_AFTER.match(line, last.end):
        return None
    if not last.is_percent and (last.unit or not last.decimals):  # it may count rows or steps
        is_vague = metric.lower().startswith(_VAGUE)
        is_whole = last.is_plain and (is_vague or is_before or last.value < 100)
        if is_whole or _COUNTS_NEXT.search(words) or (not is_before and _COUNTED.match(line, last.end)):
            return None
    least, most = sorted((first, last), key=lambda each: each.value)
    share = 0.03 if _ROUGHLY.search(words) else 0
    low = least.value - max(tolerance_of(least), share * least.value)
    high = most.value + max(tolerance_of(most), share * most.value)
    if _UPPER_BOUND.search(words):
        return ScoreClaim(metric, last, 0, most.value, is_bound=True)
    if _LOWER_BOUND.search(words):
        return ScoreClaim(metric, last, least.value, math.inf, is_bound=True)
    return ScoreClaim(metric, last, low, high, is_bound=False)


def _ends_of_range(first: Numeral, line: str, *, is_between: bool) -> tuple[Numeral, Numeral]:
    """Returns both ends of a range such as "34-36k", or `first` twice if no range starts with it."""
    until = _UNTIL.match(line, first.end)
    last = numeral_at(line, until.end()) if until and (is_between or until[0].strip("$€£") != " and ") else None
    if not last or not last.written or (first.decimals and last.is_plain and not last.decimals):
        return first, first
    scale = 1 if first.unit else last.value / last.written
    scaled = first._replace(value=first.value * scale, last_digit=first.last_digit * scale)
    for start in (first, scaled):
        if last.value / 3 < start.value < last.value * 3:
            return start, last
    return first, first
