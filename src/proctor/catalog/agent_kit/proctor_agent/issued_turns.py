"""The model's turns as the provider issued them, to put in place of an agent's rebuilt copies."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from proctor_agent.replies import read_turn
from proctor_agent.transport import Json

Turn = list[Json]
"""One assistant's message, or the items of one reply of the responses API."""


class IssuedTurns:
    """Keeps each turn in a file, so that an agent that is resumed still finds it."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._turns: defaultdict[tuple[str, ...], list[Turn]] = defaultdict(list)
        for line in file.read_bytes().splitlines() if file.exists() else []:
            with suppress(ValueError):  # a line that a stop cut short
                self._index(line)

    def keep(self, api: str, turn: Turn) -> None:
        line = json.dumps([api, turn]).encode()
        with self._file.open("ab") as file:
            file.write(b"\n" + line)
        self._index(line)

    def restore(self, api: str, history: list[Json]) -> list[Json]:
        """Returns a request's messages or input items, with the issued turn in place of each copy of one."""
        parts: list[list[Json]] = []
        used: set[int] = set()
        for part in reversed(_split(api, history)):
            issued = self._turns.get(_key(api, part), []) if _is_models(part[0]) else []
            # Some servers repeat the ids of calls, and any model may repeat its words.
            unused = [turn for turn in reversed(issued) if id(turn) not in used]
            same = (turn for turn in unused if read_turn(api, turn)[1] == read_turn(api, part)[1])
            parts.append(next(same, unused[0] if unused else part))
            used.add(id(parts[-1]))
        return [item for part in reversed(parts) for item in part]

    def _index(self, line: bytes) -> None:
        api, turn = json.loads(line)
        self._turns[_key(api, turn)].append(turn)


def _is_models(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", "function_call")


def _split(api: str, history: list[Json]) -> list[list[Json]]:
    """Splits a conversation into the model's turns and single other items."""
    parts: list[list[Json]] = []
    for item in history:
        if api == "responses" and parts and _is_models(item) and _is_models(parts[-1][-1]):
            parts[-1].append(item)
        else:
            parts.append([item])
    return parts


def _key(api: str, turn: Turn) -> tuple[str, ...]:
    """Returns what any copy has in common with the turn: the ids of its calls, or else its words."""
    if api == "messages" and isinstance(turn[0]["content"], str):
        turn = [{"content": [{"type": "text", "text": turn[0]["content"]}]}]
    text, calls = read_turn(api, turn)
    return api, *([call.id for call in calls] or ["".join(text.split())])
