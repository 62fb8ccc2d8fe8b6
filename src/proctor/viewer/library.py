"""Runs and their report as they stood at one moment, arranged for looking up, with the address of each page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from proctor.records.conditions import describe_together
from proctor.records.folder import Run
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt
from proctor.reports.charts.distribution import place_on
from proctor.reports.figures import Failure, Group, Report, TaskSummary
from proctor.reports.groups import identity
from proctor.reports.tables.peers import differing, peers_of
from proctor.tasks.names import folder_name
from proctor.verification.results import Integrity


@dataclass(frozen=True, slots=True)
class Placed:
    """An attempt, with all that it belongs to."""

    attempt: Attempt
    task: PlannedTask
    run: Run
    entry: "AttemptEntry"

    @property
    def folder(self) -> str:
        """Of its pages."""
        return f"attempts/{self.run.plan.id}/{folder_name(self.task.id)}/{self.attempt.seed}"

    @property
    def address(self) -> str:
        return f"{self.folder}/index.html"

    def inside(self, path: str) -> str:
        """A path in the attempt's folder, as one in the run's."""
        return f"attempts/{self.task.id}/{self.attempt.seed}/{path}"


@dataclass
class AttemptEntry:
    """A group, with its runs and attempts."""

    group: Group
    runs: list[Run]
    tasks: dict[str, PlannedTask]
    summaries: dict[str, TaskSummary]
    attempts: dict[str, list[Placed]] = field(default_factory=dict)
    """By task."""

    @property
    def address(self) -> str:
        return f"groups/{self.runs[0].plan.id}-{self.group.trust}.html"

    @property
    def all_attempts(self) -> list[Placed]:
        return [each for own in self.attempts.values() for each in own]

    def examples(self, failure: Failure) -> list[Placed]:
        """Returns the first three attempts that failed in this way."""
        kind = failure.status, failure.ended, "damaged" in failure.cause
        found = (a for a in self.all_attempts if (a.attempt.status, a.attempt.ended, bool(a.attempt.damage)) == kind)
        return list(islice(found, 3))


@dataclass(frozen=True)
class Board:
    """The groups that were scored on the same tasks, the ranked ones first and best first."""

    key: str
    entries: list[AttemptEntry]

    @property
    def tasks(self) -> list[PlannedTask]:
        return list(self.entries[0].tasks.values())

    @property
    def groups(self) -> list[Group]:
        return [entry.group for entry in self.entries]

    @property
    def headline(self) -> str:
        return self.entries[0].group.headline

    @property
    def shared_conditions(self) -> dict[str, str]:
        first, *others = (group.conditions for group in self.groups)
        return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


class Library:
    def __init__(
        self,
        runs: Sequence[Run],
        report: Report,
        integrity: Mapping[Path, Integrity | None],
        unread: Mapping[str, str] | None = None,
    ) -> None:
        """`integrity` lacks a run that is still to be checked. `unread` says why, for each folder that is left out."""
        self.report, self.integrity = report, integrity
        self.unread = unread or {path.name: problem for path, problem in report.damaged.items()}
        by_path = {run.path: run for run in runs}
        groups = [group for peers in peers_of(report).values() for group in peers]
        entries = [_entry(group, [by_path[path] for path in group.runs]) for group in groups]
        self.entries = {entry.address: entry for entry in entries}
        self.attempts = {each.folder: each for entry in entries for each in entry.all_attempts}
        self.group_addresses = {entry.group.label: entry.address for entry in entries}
        alike: dict[str, list[AttemptEntry]] = defaultdict(list)
        self.tasks: dict[str, list[tuple[PlannedTask, AttemptEntry]]] = defaultdict(list)
        """By the name in a task's address."""
        for entry in entries:
            alike[entry.group.task_set].append(entry)
            for task in entry.tasks.values():
                self.tasks[folder_name(task.id)].append((task, entry))
        self.boards = sorted(
            (Board(key, own) for key, own in alike.items()), key=lambda each: (-len(each.entries), each.key)
        )

    def versions_of(self, name: str) -> list[tuple[PlannedTask, list[AttemptEntry]]]:
        """Scores on unlike versions or instances of a task never stand side by side."""
        versions: dict[tuple[str, str], tuple[PlannedTask, list[AttemptEntry]]] = {}
        for task, entry in self.tasks[name]:
            versions.setdefault((identity(task), entry.group.trust), (task, []))[1].append(entry)
        return list(versions.values())

    def attempts_at(self, name: str) -> list[Placed]:
        return [each for task, entry in self.tasks[name] for each in entry.attempts[task.id]]

    def state_of(self, runs: Sequence[Run]) -> str:
        """The worst of these runs' states."""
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


def groups_at(task: PlannedTask, entries: Sequence[AttemptEntry]) -> list[Group]:
    """Returns the groups best first, each with only this task and the conditions that differ at it."""
    plans = [entry.runs[0].plan.model_copy(update={"tasks": [entry.tasks[task.id]]}) for entry in entries]
    described = describe_together(plans)
    known = [own for own in described if own]
    groups = []
    for entry, own in zip(entries, described, strict=True):
        changes = {"tasks": [entry.summaries[task.id]], "differing_conditions": differing(own, known) if own else {}}
        groups.append(entry.group.model_copy(update=changes))
    return sorted(groups, key=lambda group: place_on(task, group))


def task_address(task_id: str, page: int = 1) -> str:
    return f"tasks/{folder_name(task_id)}/{'index' if page == 1 else page}.html"


def _entry(group: Group, runs: list[Run]) -> AttemptEntry:
    summaries = {each.task: each for each in group.tasks}
    entry = AttemptEntry(group, runs, {task.id: task for task in runs[0].plan.tasks if task.id in summaries}, summaries)
    entry.attempts = {task: [] for task in entry.tasks}
    for run in runs:
        for attempt in run.attempts:
            if task := entry.tasks.get(attempt.task):
                entry.attempts[task.id].append(Placed(attempt, task, run, entry))
    return entry
