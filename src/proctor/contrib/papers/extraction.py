"""Asking a model about a paper, in as many parts as its context needs."""

import logging
import re

from proctor.contrib.papers.grounding import is_answer
from proctor.contrib.papers.prompts import REMINDER, question
from proctor.core.errors import ProctorError
from proctor.core.text import quoted
from proctor.gateway.client import MAX_OUTPUT, Client, Reply
from proctor.gateway.prompts import ask_until_readable, only_object
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json

PART_SIZE = 120_000
"""The default characters in one part, enough for most papers with their appendices."""
_SMALLEST_PART = 2000

_SMALLEST_OUTPUT = 1500
# Wider than a reply's `too_long`: a smaller part also asks for a shorter answer, which fixes a limit on output.
_TOO_MUCH = re.compile(r"context.(length|size|window)|exceed_context|too (long|large|many tokens)", re.I)

_log = logging.getLogger(__name__)


def ask_about(client: Client, model: ChosenModel, text: str, size: int, replies: list[Reply]) -> list[Json]:
    """Returns an answer for each part. It appends to `replies`, so that their cost is known even if it raises."""
    answers: list[Json] = []
    while text:
        part = text[: _end_of_part(text, size)]
        messages = question(part, _known(answers) if answers else None, is_last=part == text)
        # A small context must hold the answer as well.
        room = min(MAX_OUTPUT, max(_SMALLEST_OUTPUT, size // 4))
        replies += ask_until_readable(client, model, messages, REMINDER, lambda t: is_answer(only_object(t)), room)
        reply = replies[-1]
        if reply.too_long or _TOO_MUCH.search(reply.problem or ""):
            if size <= _SMALLEST_PART:
                raise ProctorError(f"{model} cannot take even {size:,} characters. Choose one with a longer context.")
            size = max(_SMALLEST_PART, len(part) // 2)
            _log.info("The part was too long for %s; trying %d characters", model, size)
        elif reply.problem:
            raise ProctorError(reply.problem)
        elif (answer := only_object(reply.text)) and is_answer(answer):
            answers.append(answer)
            text = text[len(part) :].lstrip()
        else:
            raise ProctorError(
                f"The answer was unreadable twice; the last was {quoted(reply.text, 80)}. "
                "Try again, or with a smaller --part-size or another model."
            )
    return answers


def _end_of_part(text: str, size: int) -> int:
    """Finds where to cut: at a heading or a blank line if one is near, so that tables and links stay whole."""
    if len(text) <= size:
        return len(text)
    ends = (text.rfind(mark, size * 3 // 4, size) for mark in ("\n#", "\n\n", "\n", " "))
    return next((end for end in ends if end > 0), size)


def _known(answers: list[Json]) -> dict[str, object]:
    methods = [each["method"].get("name") for each in answers if isinstance(each.get("method"), dict)]
    known = {"title": answers[0].get("title"), "method": next(filter(None, methods), None)}
    return {key: value[:300] for key, value in known.items() if isinstance(value, str)}
