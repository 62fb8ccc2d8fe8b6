"""Cleaning a run's text for a log that will be shared."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from proctor.viewer.privacy import without_paths

MOST_TEXT = 2**18
_MOST_DEPTH = 32


@dataclass(frozen=True)
class Cleaner:
    hide: Callable[[str], str]
    """Takes this machine's folders out of any text."""

    def text(self, text: str) -> str:
        text = self.hide(text)  # first, since a cut could leave part of a path unrecognised
        if len(text) > MOST_TEXT:
            text = without_middle(text[: MOST_TEXT // 2], len(text) - MOST_TEXT, "characters", text[-MOST_TEXT // 2 :])
        return text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair, and UTF-8 cannot

    def message(self, text: str) -> str:
        """Cleans one of Proctor's own messages, from which every folder is removed."""
        return self.text(without_paths(text))

    def value(self, value: object, depth: int = 0) -> Any:
        """Cleans any JSON value, and cuts off nesting that is too deep for Inspect to write."""
        if isinstance(value, Mapping | list | tuple) and depth >= _MOST_DEPTH:
            return "[nested too deeply]"
        if isinstance(value, Mapping):
            return {self.text(str(key)): self.value(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each, depth + 1) for each in value]
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return self.text(value) if isinstance(value, str) else value


def without_middle(head: str, left_out: int, unit: str, tail: str) -> str:
    return f"{head}\n[{left_out:,} {unit} left out]\n{tail}"
