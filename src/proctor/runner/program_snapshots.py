"""Copies of a program at a few set moments, since grading each of its states would take too long."""

import itertools
from pathlib import Path

from proctor.core.caps import MAX_PROGRAM_FILES
from proctor.core.files import may_hold_credentials
from proctor.core.masking import Masker
from proctor.core.scratch import scratch
from proctor.core.untrusted import walk
from proctor.grading.collection import collect_code
from proctor.grading.packed_programs import pack
from proctor.grading.whole_folder import NOT_WHOLE
from proctor.records.layout import CODE
from proctor.tasks.starter import is_untouched
from proctor.tasks.task import Task

_MINUTES_OF_180 = (15, 45, 90, 5, 30, 60, 120, 10, 2, 20, 150, 1)
"""The moments under a time limit of three hours, in the order in which they are chosen. Other limits scale them."""
_BY_DEFAULT = {"ceiling": (8, 30), "record": (8, 30), "reference": (3, 600)}
"""By what ends the task's gap: how many moments it has, and the seconds before which none is used."""
_MOST_LOOKS = 10


def snapshot_moments(task: Task, time_limit: float) -> list[float]:
    """Returns the seconds into an attempt at which its program is copied, in order."""
    if task.config.submission.kind != "program" or task.is_upstream:
        return []
    count, earliest = _BY_DEFAULT[task.gap.ends_at] if task.gap else (0, 0)
    if task.config.program.snapshots is not None:
        count, earliest = task.config.program.snapshots, 0
    moments = (time_limit * minutes / 180 for minutes in _MINUTES_OF_180[:count])
    return sorted(moment for moment in moments if moment >= earliest)


class ProgramWatcher:
    """Says when a program is due to be copied, and copies it just as it would be collected at the end."""

    def __init__(self, task: Task, home: Path, moments: list[float], masker: Masker) -> None:
        self._task, self._home, self._moments, self._masker = task, home, moments, masker
        self._seen: object = None
        self._looks = 0

    def is_due(self, seconds: float) -> bool:
        """Whether a moment has come and the folder has stood still. One that never does is waited for only briefly."""
        if not self._moments or seconds < self._moments[0]:
            return False
        entries = itertools.islice(walk(self._home / CODE, may_hold_credentials), MAX_PROGRAM_FILES)
        before, self._seen = self._seen, [(each.path, each.info.st_size, each.info.st_ctime_ns) for each in entries]
        self._looks += 1
        if self._seen != before and self._looks < _MOST_LOOKS:
            return False
        self._moments = [moment for moment in self._moments if moment > seconds]
        self._seen, self._looks = None, 0
        return True

    def copy_to(self, archive: Path, *, unless_untouched: bool) -> bool:
        """Packs the program, and returns whether it did. Of one that is not whole, only the reason is kept."""
        with scratch() as work:
            code = collect_code(self._task, self._home, work / CODE, self._masker)
            if unless_untouched and not code.problem and is_untouched(self._task, code.hashes):
                return False
            pack(code.folder, [NOT_WHOLE] if code.problem else code.hashes, archive)
        return True
