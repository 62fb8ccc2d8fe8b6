"""Following runs as they go on. Only what has changed is read again."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from proctor.core.errors import ProctorError, explain
from proctor.records.audits import AUDITS
from proctor.records.events import EVENTS
from proctor.records.folder import (
    PLAN,
    TRIES,
    Run,
    attempt_folder,
    driven_since,
    find_runs,
    read_attempt,
    read_plan,
    require_whole,
)
from proctor.records.judgements import JUDGEMENTS
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.plan import PlannedTask
from proctor.records.regrades import GRADES, with_fixed_grades
from proctor.records.result import RESULT, Attempt
from proctor.reports.figures import Report
from proctor.reports.summary import summarise
from proctor.verification.integrity import check_integrity
from proctor.verification.inventory import BrokenError
from proctor.verification.results import Integrity
from proctor.viewer.files import first_special_file
from proctor.viewer.run_index import RunIndex

RECORDS = {RESULT: 0, EVENTS: 0, AUDITS: 1, JUDGEMENTS: 1, GRADES: 1, TRIES: 2}
"""The names that are read to learn an attempt's state, and how many folders deep their files are."""

_Mark = tuple[int, int, int, int] | None


@dataclass
class _Followed:
    mark: _Mark
    run: Run
    attempts: dict[tuple[str, int], tuple[object, Attempt]] = field(default_factory=dict)


class RunWatcher:
    """Follows runs. `refresh` and `check` may each have a thread, and any thread may read `index`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = [path.resolve() for path in paths]
        self._followed: dict[Path, _Followed] = {}
        self._checked: dict[Path, tuple[Run, Integrity | None]] = {}
        self._runs: list[Run] = []
        self._shown: list[Run] = []
        """The same runs, with the later grades that a report uses."""
        self.index = RunIndex([], Report(groups=[]), {})

    def refresh(self) -> None:
        unread, present = {}, set()
        for path in find_runs(self._paths):
            try:
                self._follow(path)
                present.add(path)
            except (ProctorError, OSError) as error:
                unread[path.name] = explain(error)
        # In the order in which they were first seen, so that a group keeps its address when a run joins it.
        self._followed = {path: each for path, each in self._followed.items() if path in present}
        runs = [each.run for each in self._followed.values()]
        integrity = {run.path: self._checked[run.path][1] for run in runs if self._is_checked(run)}
        is_same = list(map(id, runs)) == list(map(id, self._runs))
        if not is_same or (integrity, unread) != (self.index.integrity, self.index.unread):
            shown = self._shown if is_same else with_fixed_grades(runs)
            self.index = RunIndex(shown, self.index.report if is_same else summarise(shown), integrity, unread)
            self._runs, self._shown = runs, shown

    def check(self) -> bool:
        """Verifies the files of each complete run that has changed, and says whether there was one."""
        due = [run for run in self._runs if not self._is_checked(run) and run.complete]
        for run in due:
            self._checked[run.path] = run, integrity_of(run)
        return bool(due)

    def fail(self, problem: str) -> None:
        last = self.index
        self.index = RunIndex(self._shown, last.report, last.integrity, {"What has changed since": problem})

    def _is_checked(self, run: Run) -> bool:
        return run.path in self._checked and self._checked[run.path][0] is run

    def _follow(self, path: Path) -> None:
        mark, known = _mark(f"{path}/{PLAN}"), self._followed.get(path)
        if path.is_symlink():
            raise ProctorError(f"{path} is a link, which is not followed. Name the run itself.")
        if mark and not stat.S_ISREG(mark[0]):
            raise ProctorError(f"{path / PLAN} is not a plain file. Restore it from a copy.")
        if not known or known.mark != mark:
            require_whole(path, plan := read_plan(path))
            known = self._followed[path] = _Followed(mark, Run(path, plan, []))
        plan, since, has_changed = known.run.plan, driven_since(path), False
        for task in plan.tasks:
            parent = path / "attempts" / task.id
            is_reached = os.path.realpath(parent) == str(parent)
            for seed in plan.seed_numbers:
                marks = _marks(f"{parent}/{seed}", since) if is_reached else "behind a link"
                if (earlier := known.attempts.get((task.id, seed))) is None or earlier[0] != marks:
                    known.attempts[task.id, seed] = marks, _read(path, task, seed, since, is_reached=is_reached)
                    has_changed = True
        if has_changed:
            attempts = [attempt for _, attempt in known.attempts.values()]
            known.run = Run(path, plan, attempts, since is not None and not all(each.done for each in attempts))


def integrity_of(run: Run) -> Integrity | None:
    """Returns the run's integrity, or None if it cannot be checked."""
    try:
        return check_integrity(run.path)
    except (ProctorError, OSError, BrokenError):  # the last, if the run is removed while it is read
        return None


def _mark(path: str) -> _Mark:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info.st_mode, info.st_ino, info.st_size, info.st_ctime_ns


def _marks(attempt: str, since: float | None) -> object:
    """Returns a value that changes when the attempt's records do. A new ledger changes the folder's own status."""
    folder = _mark(attempt)
    result = folder and _mark(f"{attempt}/{RESULT}")
    return folder, result or (folder and _mark(f"{attempt}/{EVENTS}"), since)


def _read(run: Path, task: PlannedTask, seed: int, since: float | None, *, is_reached: bool) -> Attempt:
    folder = attempt_folder(run, task.id, seed)
    if odd := folder if not is_reached or folder.is_symlink() else first_special_file(str(folder), RECORDS):
        damage = f"{odd} is a link or a special file, or is behind one. Restore it from a copy."
    else:
        try:
            return read_attempt(run, task, seed, since)
        except (ProctorError, OSError, *SHAPE_ERRORS):
            damage = f"The records in {folder} cannot be read. Restore them from a copy."
    facts = {name: getattr(task, name) for name in ("metric", "direction", "leaderboard", "trust")}
    facts |= {"task": task.id, "task_version": task.version, "seed": seed, "path": folder, "done": False}
    return Attempt(status="missing", ended="infrastructure", damage=damage, detail=damage, **facts)
