"""Copies of the submission as it changes, taken by the host while the agent works."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from proctor.core.masking import Masker
from proctor.core.threads import repeating
from proctor.core.untrusted import Entry, copy_file
from proctor.records.events import EventLog
from proctor.records.layout import SNAPSHOTS, SUBMISSION
from proctor.records.result import Snapshot

MAX_SNAPSHOTS = 100
MAX_SIZE = 2**30

_LOOK_EVERY = 0.2
_SIGN_OF_LIFE_EVERY = 15


@dataclass
class SubmissionSnapshotter:
    """Takes each change until half the cap is used, and then spreads the rest over the time limit."""

    home: Path
    attempt: Path
    events: EventLog
    size_limit: int
    time_limit: float
    seconds: Callable[[], float]
    cost: Callable[[], float | None]
    taken: list[Snapshot]
    masker: Masker
    graded: str = SUBMISSION
    _seen: object = None
    _copied: object = None
    _size: int = 0
    _last_sign: float = 0

    def watching(self) -> AbstractContextManager[None]:
        self._last_sign = time.monotonic()
        return repeating(self._watch, _LOOK_EVERY, "snapshots")

    def add_final(self, digest: str, seconds: float) -> None:
        """The collected submission is the last snapshot, whatever the cap, and needs no second copy."""
        self._add(self.graded, digest, seconds)

    def _watch(self) -> None:
        with suppress(OSError):  # no file yet; or a full disk, which the attempt's own records will meet
            if time.monotonic() - self._last_sign > _SIGN_OF_LIFE_EVERY:
                # From these, a try whose driver is killed can tell how much time it had used.
                self.events.add("alive")
                self._last_sign = time.monotonic()
            self._look()

    def _look(self) -> None:
        folder, name = self.graded.split("/")
        handle = os.open(self.home / folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            info = os.stat(name, dir_fd=handle, follow_symlinks=False)
            state, before = (info.st_ino, info.st_size, info.st_ctime_ns), self._seen
            self._seen = state
            # Only a file that has stood still since the last look, and so is not half written.
            if state == before != self._copied and stat.S_ISREG(info.st_mode) and self._has_room(info.st_size):
                path = f"{SNAPSHOTS}/{len(self.taken) + 1}{Path(name).suffix}"
                digest = copy_file(Entry(name, info, handle), self.attempt / path, self.masker.exact())
                self._copied = state
                if self._add(path, digest, self.seconds()):
                    self._size += info.st_size
                else:
                    (self.attempt / path).unlink()
        finally:
            os.close(handle)

    def _has_room(self, size: int) -> bool:
        most = min(MAX_SNAPSHOTS, MAX_SIZE // max(1, size))
        if size > self.size_limit or len(self.taken) >= most or self._size + size > MAX_SIZE:
            return False
        return len(self.taken) < most / 2 or self.seconds() - self.taken[-1].seconds >= self.time_limit / (most / 2)

    def _add(self, path: str, digest: str, seconds: float) -> bool:
        if self.taken and self.taken[-1].sha256 == digest:
            return False
        snapshot = Snapshot(path=path, sha256=digest, seconds=round(seconds, 3), cost=self.cost())
        self.events.add("snapshot", **snapshot.model_dump(exclude={"status", "score"}))
        self.taken.append(snapshot)
        return True
