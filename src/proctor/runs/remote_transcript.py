"""What a person typed and was shown, as events of a bounded size."""

import codecs
import threading
import time
from typing import Literal

from proctor.gateway.wire import Recorder

Side = Literal["typed", "shown"]

# Apart, so that a flood of output does not hide what is typed after it.
_MOST: dict[Side, int] = {"typed": 2**20, "shown": 2**22}
_PAUSE = 1.0


class Transcript:
    """Gathers keys and their echo into an event for each line that is typed, and else one a second."""

    def __init__(self, record: Recorder) -> None:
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
                self._record("clipped", side=side, bytes=_MOST[side])
            elif side == "typed" and (b"\r" in data or b"\n" in data):
                self.flush()  # before the shell has it, whatever it goes on to do

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            if any(self._texts.values()):
                texts, self._texts = self._texts, dict.fromkeys(_MOST, "")
                self._due = time.monotonic() + _PAUSE
                self._record("interacted", **texts)
