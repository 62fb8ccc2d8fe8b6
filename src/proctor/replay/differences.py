"""Comparing two model requests, ignoring what changes from run to run, such as times and temporary names."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from proctor.agents.instructions import without_instructions
from proctor.records.calls import shared_length
from proctor.records.secrets import PLACEHOLDER

_NUMBER = r"\d{1,12}(?:[.,]\d{1,18})?(?:e-\d\d?)?"
_UNIT = r"(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?|m|min(?:ute)?s?|h|hrs?|hours?)"
_VOLATILE = {
    "<time>": r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) {1,2}\d\d? \d\d:\d\d(?::\d\d)?",
    "<duration>": rf"(?<![\w.])(?:{_NUMBER} ?{_UNIT}(?![^\W\d])(?: (?=\d))?){{1,4}}(?<! )"
    r"|\b\d{1,3}:\d\d(?::\d\d)?(?:\.\d+)?\b"
    rf"|\b{_NUMBER} ?it/s"
    rf"|(?i:(?<![a-z])(?:seconds|duration|elapsed|time)(?:[_ ](?:left|remaining|taken))?\\?\"?[:=] ?){_NUMBER}",
    "<name>": r"(?<![a-z])tmp[a-z0-9_]{8}\b|\btmp\.[A-Za-z0-9]{10}\b|\b0x[0-9a-f]{9,16}\b"
    r"|(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])",
    "<secret>": rf"\*{{8,}}|{PLACEHOLDER}",
}
_PATTERNS = [(re.compile(pattern), mark) for mark, pattern in _VOLATILE.items()]
_DOLLARS = re.compile(rf"(?:\$|dollars_left\\?\": ?){_NUMBER}")
_SESSION_FIELDS = ("metadata", "client_metadata", "user", "prompt_cache_key", "safety_identifier")
"""Fields that identify the caller to the provider. The model never reads them."""
_BEFORE, _SHOWN = 40, 120
_ABSENT = object()


@dataclass(frozen=True)
class RequestDifference:
    place: str
    """Such as `messages[3].content`."""
    recorded: str
    replayed: str


def first_difference(
    recorded: object, replayed: object, *, any_dollars: bool = False, any_instructions: bool = False
) -> RequestDifference | None:
    """Returns the first place in which two requests differ, or None.

    `any_dollars` is for a run whose attempts share a budget, so that what is left depends on the others.
    `any_instructions` is for a run of another release, which worded the agent's instructions differently.
    """
    pending: list[tuple[str, object, object]] = [("", recorded, replayed)]
    while pending:
        place, old, new = pending.pop()
        if isinstance(old, dict) and isinstance(new, dict):
            keys = [key for key in {**old, **new} if place or key not in _SESSION_FIELDS]
            inside = [(f"{place}.{key}", old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in keys]
            pending += reversed(inside)
        elif isinstance(old, list) and isinstance(new, list):
            pairs = enumerate(zip_longest(old, new, fillvalue=_ABSENT))
            pending += reversed([(f"{place}[{at}]", *pair) for at, pair in pairs if pair[0] != pair[1]])
        elif old != new:
            if isinstance(old, str) and isinstance(new, str):
                if any_instructions:
                    old, new = without_instructions(old), without_instructions(new)
                old, new = _normalised(old, any_dollars), _normalised(new, any_dollars)
            if old != new:
                return RequestDifference(place.removeprefix(".")[:_SHOWN], *_excerpts(_text(old), _text(new)))
    return None


@lru_cache(maxsize=4096)  # every request repeats the conversation
def _normalised(text: str, any_dollars: bool = False) -> str:
    """Replaces each time, duration, temporary name and secret with a fixed marker."""
    for pattern, mark in _PATTERNS:
        text = pattern.sub(mark, text)
    return _DOLLARS.sub("<dollars>", text) if any_dollars else text


def _excerpts(first: str, second: str) -> tuple[str, str]:
    """Returns an excerpt of each text around the first character in which they differ."""
    start = max(0, shared_length(first, second) - _BEFORE)

    def cut(text: str) -> str:
        return "..." * (start > 0) + text[start : start + _SHOWN] + "..." * (len(text) > start + _SHOWN)

    return cut(first), cut(second)


def _text(value: object) -> str:
    if value is _ABSENT:
        return "(nothing)"
    return value if isinstance(value, str) else json.dumps(value)
