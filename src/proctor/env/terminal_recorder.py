"""What a person typed and was shown, as events of a bounded size."""

import codecs
import re
import threading
import time
from collections.abc import Callable
from typing import Literal

from proctor.records.event_types import ClippedEvent, Event, InteractedEvent

Side = Literal["typed", "shown"]

# Apart, so that a flood of output does not hide what is typed after it.
_MOST: dict[Side, int] = {"typed": 2**20, "shown": 2**22}
_PAUSE = 1.0
_LONGEST_WORD = 512


class TerminalRecorder:
    """Gathers keys and their echo into an event for each line that is typed, and else one a second."""

    def __init__(self, record: Callable[[Event], None]) -> None:
        self._record = record
        self._room = dict(_MOST)
        self._texts = dict.fromkeys(_MOST, "")
        self._decoders = {side: codecs.getincrementaldecoder("utf-8")("replace") for side in _MOST}
        self._due = 0.0
        self._lock = threading.RLock()

    def add(self, side: Side, data: bytes) -> None:
        with self._lock:
            if (room := self._room[side]) < 0:
                return
            self._texts[side] += self._decoders[side].decode(data[:room])
            self._room[side] -= len(data)
            if len(data) > room:
                self.flush()
                self._record(ClippedEvent(side=side, bytes=_MOST[side]))
            elif side == "typed" and (b"\r" in data or b"\n" in data):
                self.flush(whole=False)  # before the shell has it, whatever it goes on to do

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush(whole=False)

    def flush(self, *, whole: bool = True) -> None:
        """Unless `whole`, an unfinished word is kept for the next event: a secret is masked only if it is in one."""
        with self._lock:
            kept = {side: "" if whole else _last_word(text) for side, text in self._texts.items()}
            texts = {side: text.removesuffix(kept[side]) for side, text in self._texts.items()}
            if any(texts.values()):
                self._texts = kept
                self._due = time.monotonic() + _PAUSE
                self._record(InteractedEvent(typed=texts["typed"], shown=texts["shown"]))


def _last_word(text: str) -> str:
    return re.split(r"\s", text[-_LONGEST_WORD:])[-1]
