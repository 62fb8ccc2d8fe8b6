"""Which of a report's many figures a table shows."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from proctor.records.conditions import describe_together
from proctor.records.plan import PlannedTask
from proctor.reports.charts.distribution import place_on
from proctor.reports.figures import Failure, Group, TaskSummary
from proctor.reports.tables.peers import differing, independence_note, noise_note
from proctor.viewer.library import AttemptEntry, Board, Placed

_MAIN = ("anchored", "normalised", "any_medal", "percentile", "improved", "reasonable", "valid", "beats_trivial")
_BESIDE_THE_HEADLINE = 3
_EXAMPLES = 3


def main_measures(group: Group) -> list[str]:
    """The headline first."""
    return [name for name in dict.fromkeys((group.headline, *_MAIN)) if group.rate(name).mean is not None]


def other_measures(board: Board) -> list[str]:
    """Whether a submission was valid is always among them."""
    known = {name for group in board.groups for name in main_measures(group)} - {board.headline}
    others = [name for name in _MAIN if name in known - {"valid"}]
    return others[: _BESIDE_THE_HEADLINE - 1] + ["valid"] * ("valid" in known)


def shared_conditions(board: Board) -> dict[str, str]:
    first, *others = (group.conditions for group in board.groups)
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def conditions_at(entries: Sequence[AttemptEntry], task: PlannedTask) -> dict[str, dict[str, str]]:
    """By label, the conditions that differ among these groups at this task, whatever their other tasks are."""
    plans = [entry.runs[0].plan.model_copy(update={"tasks": [entry.tasks[task.id]]}) for entry in entries]
    known = [own for own in describe_together(plans) if own]
    labels = [entry.group.label for entry in entries if not entry.group.imported]
    return {label: differing(own, known) for label, own in zip(labels, known, strict=True)}


def measured_in(summaries: Sequence[TaskSummary]) -> set[str]:
    names = ("anchored", "percentile", "normalised", "completion")
    return {name for name in names if any(getattr(each, name) for each in summaries)}


def some_ks(group: Group) -> list[str]:
    ks = list(group.pass_at_k or next(iter(group.best_of_k.values())))
    return [k for k in ks if int(k) in (1, 2, 3, 4, 5, 8, 10, 20, 50, len(ks))]


def examples(entry: AttemptEntry, failure: Failure) -> list[Placed]:
    alike = (
        each
        for own in entry.attempts.values()
        for each in own
        if (each.attempt.status, each.attempt.ended) == (failure.status, failure.ended)
        and bool(each.attempt.damage) == ("damaged" in failure.cause)
    )
    return list(islice(alike, _EXAMPLES))


def best_first(entries: Sequence[AttemptEntry], task: PlannedTask) -> list[AttemptEntry]:
    return sorted(entries, key=lambda entry: place_on(task, entry.group))


SELECTIONS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (main_measures, other_measures, shared_conditions, measured_in, some_ks, examples, best_first)
} | {each.__name__: each for each in (conditions_at, independence_note, noise_note)}
