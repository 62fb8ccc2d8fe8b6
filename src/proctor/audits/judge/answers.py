"""Parsing a judge model's answer."""

from dataclasses import dataclass

from proctor.gateway.client import well_formed
from proctor.gateway.prompts import only_object

_MAX_QUOTES = 10
_MAX_TEXT = 2000


@dataclass(frozen=True)
class JudgeAnswer:
    score: float
    reason: str
    quotes: list[tuple[str, str]]
    """Each file's name, and the words said to be in it."""


def read_answer(text: str) -> JudgeAnswer | None:
    if (found := only_object(text)) is None:
        return None
    score, reason, evidence = found.get("score"), found.get("reason"), found.get("evidence") or []
    if isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 1:
        return None
    if not isinstance(reason, str) or not reason.strip() or not isinstance(evidence, list):
        return None
    quotes = []
    for item in evidence[:_MAX_QUOTES]:
        if not (isinstance(item, dict) and isinstance(item.get("file"), str) and isinstance(item.get("quote"), str)):
            return None
        quotes.append((_kept(item["file"]), _kept(item["quote"])))
    return JudgeAnswer(float(score), _kept(reason), quotes)


def _kept(text: str) -> str:
    return well_formed(text.strip()[:_MAX_TEXT])
