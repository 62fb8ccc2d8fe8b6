"""Which groups can stand side by side, in what order, and what a reader must know of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from proctor.core.text import counted, first_few
from proctor.records.regrades import unsettled_in_words
from proctor.reports.figures import Group, Report
from proctor.reports.intervals import FEWEST_TASKS
from proctor.reports.tables.cells import NOISY, shortened

UNRANKED = "†"


def peers_of(report: Report) -> dict[str, list[Group]]:
    """By task set, which covers trust. The best group comes first, and the unranked ones last."""
    peers: dict[str, list[Group]] = {group.task_set: [] for group in report.groups}
    for group in sorted(report.groups, key=lambda group: (not group.ranked, -_quality(group))):
        peers[group.task_set].append(group)
    return peers


def rank_of(group: Group, peers: Sequence[Group]) -> int | None:
    """Equals share a rank."""
    if not group.ranked or group.rate(group.headline).mean is None:
        return None
    return 1 + sum(other.ranked and _quality(other) > _quality(group) for other in peers)


def _quality(group: Group) -> float:
    # Equal rates that were summed in another order differ in their last bits.
    return round(group.rate(group.headline).mean or 0, 12)


def has_costs(groups: Sequence[Group]) -> bool:
    """Whether any of the groups used a model, or spent money on tools without one."""
    return any(group.model or group.cost for group in groups)


def cost_per_attempt(group: Group) -> float | None:
    return None if group.cost is None or group.imported else group.cost / group.attempts


def failures_by_cause(groups: Sequence[Group]) -> Counter[str]:
    causes: Counter[str] = Counter()
    for failure in (failure for group in groups for failure in group.failures):
        causes[failure.cause] += failure.attempts
    return causes


def name_of(group: Group, width: int = 100) -> str:
    return shortened(group.label, width) + ("" if group.ranked else f" {UNRANKED}") + gaps_of(group)


def gaps_of(group: Group) -> str:
    """What follows a group's name if some of its zeros are not its own."""
    return f" ({unsettled_in_words(group.unsettled)})" if group.unsettled else ""


def differing_conditions(group: Group, peers: Sequence[Group]) -> dict[str, str]:
    """The group's value of each condition that is not the same for all these groups. An imported one has none."""
    return (
        {} if group.imported else differing(group.conditions, [each.conditions for each in peers if not each.imported])
    )


def differing(own: Mapping[str, str], known: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The value in `own`, or `none`, of each condition on which the `known` ones do not agree."""
    names = dict.fromkeys(name for conditions in known for name in conditions)
    return {name: own.get(name, "none") for name in names if len({each.get(name) for each in known}) > 1}


def conditions_in_words(conditions: Mapping[str, str]) -> str:
    return "; ".join(f"{shortened(name)} {shortened(value)}" for name, value in conditions.items())


def condition_notes(groups: Sequence[Group]) -> list[str]:
    """A sentence for each set of conditions among these groups, which names those that ran under it."""
    holders: dict[str, list[str]] = {}
    for group in groups:
        if own := differing_conditions(group, groups):
            holders.setdefault(conditions_in_words(own), []).append(shortened(group.label))
    return [f"Conditions ({', '.join(labels)}): {words}." for words, labels in holders.items()]


def noise_note(groups: Sequence[Group]) -> str:
    """What the mark on a rate of medals means. Empty if these groups won no medal within the noise."""
    tasks = dict.fromkeys(task.task for g in groups for task in g.tasks if task.medals and task.medals_within_noise)
    if not tasks:
        return ""
    return f"{NOISY} counts medals within noise: thresholds lie within the test set's noise on {first_few([*tasks])}."


def independence_note(group: Group) -> str:
    """Empty unless some of its tasks share their data, and they are enough for an interval otherwise."""
    tasks, independent = group.valid.tasks, group.valid.independent_tasks
    if independent == tasks or tasks < FEWEST_TASKS:
        return ""
    return f"In an interval, tasks that share their data count as one, so these {tasks} count as {independent}."


def describe_tasks(group: Group) -> str:
    return f"{counted(len(group.tasks), 'task')}, {group.trust}, task set {group.task_set}"


def caveats(groups: Sequence[Group]) -> list[str]:
    """Each is said once, with the groups that it holds for."""
    holders: dict[tuple[str, str], list[str]] = {}
    for group in groups:
        for caveat in _caveats(group):
            holders.setdefault(caveat, []).append(shortened(group.label))
    return [
        f"{kind} ({first_few(labels)}): {shortened(detail, 400).rstrip('.')}."
        for (kind, detail), labels in sorted(holders.items(), key=lambda item: UNRANKED not in item[0][0])
    ]


def _caveats(group: Group) -> Iterator[tuple[str, str]]:
    if not group.ranked:
        yield f"{UNRANKED} Not ranked", "; ".join(group.unranked_because)
    if group.flagged:
        yield "Flagged by the audit", counted(len(group.flagged), "attempt")
    for warning in group.warnings:
        yield "Warning", warning
