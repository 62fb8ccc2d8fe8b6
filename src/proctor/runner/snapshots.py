"""Copies of the submission as it changes, taken by the host while the agent works."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

from proctor.core.files import hash_file
from proctor.core.threads import repeating
from proctor.core.untrusted import Entry, copy_file, open_handle
from proctor.grading.packed_programs import SUFFIX
from proctor.records.event_types import AliveEvent, SnapshotEvent
from proctor.records.layout import SNAPSHOTS
from proctor.records.result import Snapshot
from proctor.runner.context import Try
from proctor.runner.program_snapshots import ProgramWatcher, snapshot_moments
from proctor.runner.services import Services

MAX_SNAPSHOTS = 100
MAX_SIZE = 2**30

_LOOK_EVERY = 0.2
_SIGN_OF_LIFE_EVERY = 15


class SubmissionSnapshotter:
    """Copies each change of a submitted file until half the cap is used, and spreads the rest over the time limit.

    A program is copied only at a few set moments.
    """

    def __init__(self, current: Try, home: Path, services: Services, taken: list[Snapshot]) -> None:
        self._try, self._ready, self._home, self._services, self._taken = current, current.ready, home, services, taken
        self._seen: object = None
        self._copied: object = None
        self._size = 0
        self._last_sign = time.monotonic()

    def watching(self) -> AbstractContextManager[None]:
        task, look = self._ready.task, self._look
        if program := self._program_watcher():
            look = partial(self._look_at_program, program)
        elif task.grades_folder or task.kind.extra_files(task):  # a file that is graded with others has no score alone
            return nullcontext()
        return repeating(partial(self._watch, look), _LOOK_EVERY, "snapshots")

    def add_final(self, digest: str, seconds: float) -> None:
        """Records the collected submission as the last snapshot, whatever the cap. It needs no second copy."""
        self._add(self._ready.planned.graded_file, digest, seconds)

    def _watch(self, look: Callable[[], None]) -> None:
        with suppress(OSError):  # no file yet; or a full disk, which the attempt's own records will meet
            if time.monotonic() - self._last_sign > _SIGN_OF_LIFE_EVERY:
                # From these, a try whose driver is killed can tell how much time it had used.
                self._try.events.add(AliveEvent())
                self._last_sign = time.monotonic()
            look()

    def _program_watcher(self) -> ProgramWatcher | None:
        context, ready, now = self._try.context, self._ready, self._services.seconds()
        # A resumed run stays of its own format, and an earlier one has no snapshots of programs.
        if self._try.withheld_code or context.plan.schema_version < 4:
            return None
        moments = [each for each in snapshot_moments(ready.task, ready.planned.limits.time) if each > now]
        return ProgramWatcher(ready.task, self._home, moments, context.resources.masker) if moments else None

    def _look_at_program(self, program: ProgramWatcher) -> None:
        seconds = self._services.seconds()
        if not program.is_due(seconds):
            return
        path, is_kept = f"{SNAPSHOTS}/{len(self._taken) + 1}{SUFFIX}", False
        archive = self._try.folder / path
        try:
            if program.copy_to(archive, unless_untouched=not self._taken):
                size = archive.stat().st_size
                is_kept = self._size + size <= MAX_SIZE and self._add(path, hash_file(archive), seconds)
                self._size += size * is_kept
        finally:
            if not is_kept:
                archive.unlink(missing_ok=True)

    def _look(self) -> None:
        folder, name = self._ready.planned.graded_file.split("/")
        handle = open_handle(self._home / folder, flags=os.O_DIRECTORY)
        try:
            info = os.stat(name, dir_fd=handle, follow_symlinks=False)
            state, before = (info.st_ino, info.st_size, info.st_ctime_ns), self._seen
            self._seen = state
            # Only a file that has stood still since the last look, and so is not half written.
            if state == before != self._copied and stat.S_ISREG(info.st_mode) and self._has_room(info.st_size):
                path = f"{SNAPSHOTS}/{len(self._taken) + 1}{Path(name).suffix}"
                masker = self._try.context.resources.masker.exact()
                digest = copy_file(Entry(name, info, handle), self._try.folder / path, masker)
                self._copied = state
                if self._add(path, digest, self._services.seconds()):
                    self._size += info.st_size
                else:
                    (self._try.folder / path).unlink()
        finally:
            os.close(handle)

    def _has_room(self, size: int) -> bool:
        most = min(MAX_SNAPSHOTS, MAX_SIZE // max(1, size))
        if size > self._ready.size_limit or len(self._taken) >= most or self._size + size > MAX_SIZE:
            return False
        interval = self._ready.planned.limits.time / (most / 2)
        return len(self._taken) < most / 2 or self._services.seconds() - self._taken[-1].seconds >= interval

    def _add(self, path: str, digest: str, seconds: float) -> bool:
        if self._taken and self._taken[-1].sha256 == digest:
            return False
        snapshot = Snapshot(path=path, sha256=digest, seconds=round(seconds, 3), cost=self._services.cost())
        self._try.events.add(SnapshotEvent(path=path, sha256=digest, seconds=snapshot.seconds, cost=snapshot.cost))
        self._taken.append(snapshot)
        return True
