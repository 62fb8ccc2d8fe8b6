"""Copies of a submission at set minutes of an attempt, and shortly before each, in case it is half written then.

A run's own snapshots are capped and skip some kinds of task, so they cannot promise a copy at a given minute.
"""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from proctor.core.caps import MAX_PROGRAM_SIZE
from proctor.core.files import is_by_product, remove_tree
from proctor.core.schemas import Model, Record
from proctor.core.untrusted import copy_plain_files, walk
from proctor.grading.collection import grades_code
from proctor.records.layout import CODE
from proctor.tasks.task import Task

MINUTES = (5.0, 15.0, 30.0, 45.0)
STATES = "states.json"

_EARLIER = (0.6, 0.2, 0.05, 0.0)
"""How long before each minute a copy is taken, as shares of the first minute: 180, 60, 15 and 0 seconds."""
_TRIES = 3


class State(Model):
    due: float
    """The second of the attempt at which the submission was like this."""
    path: str
    """A folder like the sandbox's home, relative to the attempt's output folder."""


class States(Record):
    schema_version: int = 1
    minutes: list[float]
    states: list[State]


class Copier:
    """Copies what is graded out of a sandbox's home while the agent works."""

    def __init__(self, task: Task, graded_file: str, home: Path, out: Path, minutes: Sequence[float]) -> None:
        self._home, self._out, self._minutes = home, out, sorted(minutes)
        self._wanted = [CODE] if grades_code(task) else []
        if not task.grades_folder:
            self._wanted.append("submission" if task.kind.extra_files(task) else graded_file)
        self._states: list[State] = []
        self._copied: object = None

    def run(self, began: float, stop: threading.Event) -> None:
        """Takes each copy when it is due, counted from the monotonic time `began`, until `stop` is set."""
        first = self._minutes[0]
        self._write()
        for due in sorted({round(60 * (minute - first * share), 3) for minute in self._minutes for share in _EARLIER}):
            if stop.wait(began + due - time.monotonic()):
                return
            for _ in range(_TRIES):
                if self._copy(due):
                    break
            self._write()

    def copy_to(self, folder: Path) -> None:
        copy_plain_files(self._home, folder, max_size=4 * MAX_PROGRAM_SIZE, skip=self._skips)

    def listing(self) -> list[tuple[str, int, int]]:
        """Returns what changes whenever the submission does."""
        return sorted((each.path, each.info.st_size, each.info.st_mtime_ns) for each in walk(self._home, self._skips))

    def _copy(self, due: float) -> bool:
        """Returns false if the submission changed while it was copied."""
        if (before := self.listing()) == self._copied:
            self._states.append(State(due=due, path=self._states[-1].path))
            return True
        folder = self._out / "states" / f"{due:g}"
        remove_tree(folder)
        folder.mkdir(parents=True)
        self.copy_to(folder)
        # A log that never stands still must not cost the copy, so the last try is kept whatever happens.
        self._states = [*(each for each in self._states if each.due != due), State(due=due, path=f"states/{due:g}")]
        self._copied = before if before == self.listing() else None
        return self._copied is not None

    def _skips(self, path: str) -> bool:
        is_wanted = any(Path(path).is_relative_to(each) or Path(each).is_relative_to(path) for each in self._wanted)
        return is_by_product(path) or not is_wanted

    def _write(self) -> None:
        States(minutes=self._minutes, states=self._states).write(self._out / STATES)
