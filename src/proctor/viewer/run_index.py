"""An index of runs and their report at one moment, with the address of each page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from proctor.core.grouping import grouped
from proctor.records.conditions import describe_together
from proctor.records.folder import Run
from proctor.records.layout import CODE
from proctor.records.plan import PlannedTask
from proctor.records.processor_conditions import describe_processors
from proctor.records.result import Attempt, Snapshot
from proctor.reports.charts.distribution import place_on
from proctor.reports.figures import Failure, Group, Report
from proctor.reports.groups import identity
from proctor.reports.tables.peers import differing, peers_of
from proctor.tasks.names import folder_name
from proctor.verification.results import Integrity
from proctor.viewer.files import read_inside


@dataclass(frozen=True, slots=True)
class AttemptEntry:
    """An attempt with its task, run and group."""

    attempt: Attempt
    task: PlannedTask
    run: Run
    entry: "GroupEntry"

    @property
    def history(self) -> list[Snapshot]:
        """Its snapshots, ending with what was graded. A file's last snapshot is that already, but not a program's."""
        attempt = self.attempt
        if not (self.task.grades_folder and attempt.snapshots):
            return attempt.snapshots
        final = attempt.model_dump(include={"seconds", "cost", "status", "score", "gap_closed"})
        return [*attempt.snapshots, Snapshot(path=CODE, sha256="", **final)]

    @property
    def folder(self) -> str:
        """The folder of the attempt's pages."""
        return f"attempts/{self.run.plan.id}/{folder_name(self.task.id)}/{self.attempt.seed}"

    @property
    def address(self) -> str:
        return f"{self.folder}/index.html"

    def inside(self, path: str) -> str:
        """Converts a path in the attempt's folder to one in the run's."""
        return f"attempts/{self.task.id}/{self.attempt.seed}/{path}"

    def read(self, path: str, most: int) -> bytes | None:
        return read_inside(self.run.path, self.inside(path), most)

    @property
    def is_behind_link(self) -> bool:
        return self.attempt.path.resolve() != self.attempt.path


class GroupEntry:
    """A group, with its runs, and with its tasks and attempts by task id."""

    def __init__(self, group: Group, runs: list[Run]) -> None:
        self.group, self.runs = group, runs
        self.address = f"groups/{runs[0].plan.id}-{group.trust}.html"
        self.summaries = {each.task: each for each in group.tasks}
        self.tasks = {task.id: task for task in runs[0].plan.tasks if task.id in self.summaries}
        own = ((run, attempt) for run in runs for attempt in run.attempts if attempt.task in self.tasks)
        self.attempts = grouped((each.task, AttemptEntry(each, self.tasks[each.task], run, self)) for run, each in own)
        self.all_attempts = [each for task in self.tasks for each in self.attempts[task]]

    def examples(self, failure: Failure) -> list[AttemptEntry]:
        """Returns the first three attempts that failed in this way."""
        kind = failure.status, failure.ended, "damaged" in failure.cause
        found = (a for a in self.all_attempts if (a.attempt.status, a.attempt.ended, bool(a.attempt.damage)) == kind)
        return list(islice(found, 3))


class Board:
    """The groups that were scored on the same tasks, the ranked ones first and best first."""

    def __init__(self, key: str, groups: list[Group], runs: Mapping[Path, Run]) -> None:
        self.key, self.groups, self.headline = key, groups, groups[0].headline
        self.entries = [GroupEntry(group, [runs[path] for path in group.runs]) for group in groups]
        self.tasks = list(self.entries[0].tasks.values())

    @property
    def shared_conditions(self) -> dict[str, str]:
        first, *others = (group.conditions for group in self.groups)
        return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


class RunIndex:
    def __init__(
        self,
        runs: Sequence[Run],
        report: Report,
        integrity: Mapping[Path, Integrity | None],
        unread: Mapping[str, str] | None = None,
    ) -> None:
        """Indexes runs. `integrity` omits those not yet checked, and `unread` says why each folder is left out."""
        self.report, self.integrity = report, integrity
        self.unread = unread or {path.name: problem for path, problem in report.damaged.items()}
        by_path = {run.path: run for run in runs}
        boards = [Board(task_set, peers, by_path) for task_set, peers in peers_of(report).items()]
        self.boards = sorted(boards, key=lambda board: (-len(board.entries), board.key))
        entries = [entry for board in boards for entry in board.entries]
        self.entries = {entry.address: entry for entry in entries}
        self.attempts = {each.folder: each for entry in entries for each in entry.all_attempts}
        self.group_addresses = {entry.group.label: entry.address for entry in entries}
        self.tasks = grouped(
            (folder_name(task.id), (task, entry)) for entry in entries for task in entry.tasks.values()
        )
        """Each task with each group that ran it, by the name in the task's address."""

    def versions_of(self, name: str) -> list[tuple[PlannedTask, list[GroupEntry]]]:
        """Splits a task's groups by version, instance and trust, since their scores are not comparable."""
        versions: dict[tuple[str, str], tuple[PlannedTask, list[GroupEntry]]] = {}
        for task, entry in self.tasks[name]:
            versions.setdefault((identity(task), entry.group.trust), (task, []))[1].append(entry)
        return list(versions.values())

    def attempts_at(self, name: str) -> list[AttemptEntry]:
        return [each for task, entry in self.tasks[name] for each in entry.attempts[task.id]]

    def state_of(self, runs: Sequence[Run]) -> str:
        """Returns the worst of these runs' states."""
        states = set(map(self._state, runs))
        return next((state for state in ("damaged", "unfinished", "running", "checking") if state in states), "intact")

    def _state(self, run: Run) -> str:
        if any(attempt.damage for attempt in run.attempts):
            return "damaged"
        if not run.complete:
            return "running" if run.is_running else "unfinished"
        if run.path not in self.integrity:
            return "checking"
        return "intact" if (found := self.integrity[run.path]) and found.intact else "damaged"


def groups_at(task: PlannedTask, entries: Sequence[GroupEntry]) -> list[Group]:
    """Returns the groups best first, each with only this task and the conditions that differ at it."""
    plans = [entry.runs[0].plan.model_copy(update={"tasks": [entry.tasks[task.id]]}) for entry in entries]
    machines = describe_processors([[each.attempt for each in entry.attempts[task.id]] for entry in entries])
    described = [own | machine for own, machine in zip(describe_together(plans), machines, strict=True)]
    known = [own for own in described if own]
    groups = []
    for entry, own in zip(entries, described, strict=True):
        changes = {"tasks": [entry.summaries[task.id]], "differing_conditions": differing(own, known) if own else {}}
        groups.append(entry.group.model_copy(update=changes))
    return sorted(groups, key=lambda group: place_on(task, group))


def task_address(task_id: str, page: int = 1) -> str:
    return f"tasks/{folder_name(task_id)}/{'index' if page == 1 else page}.html"
