"""Peers are groups that were scored on the same tasks. This module orders, ranks and names them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from proctor.records.regrades import unsettled_in_words
from proctor.reports.figures import Group, Report
from proctor.reports.tables.model import shortened

UNRANKED = "†"


def peers_of(report: Report) -> dict[str, list[Group]]:
    """Returns the groups of each task set, best first and unranked last."""
    peers: dict[str, list[Group]] = {group.task_set: [] for group in report.groups}
    for group in sorted(report.groups, key=lambda group: (not group.ranked, -_quality(group))):
        peers[group.task_set].append(group)
    return peers


def rank_of(group: Group, peers: Sequence[Group]) -> int | None:
    """Returns the rank from 1, which equal groups share, or None for an unranked group."""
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


def name_of(group: Group) -> str:
    return shortened(group.label) + ("" if group.ranked else f" {UNRANKED}") + unsettled_suffix(group)


def unsettled_suffix(group: Group) -> str:
    """Returns the text after a group's name that counts the zeros which are not its own fault."""
    return f" ({unsettled_in_words(group.unsettled)})" if group.unsettled else ""


def differing(own: Mapping[str, str], known: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Returns the value in `own`, or `none`, of each condition on which the `known` ones do not agree."""
    names = dict.fromkeys(name for conditions in known for name in conditions)
    return {name: own.get(name, "none") for name in names if len({each.get(name) for each in known}) > 1}


def conditions_in_words(conditions: Mapping[str, str]) -> str:
    return "; ".join(f"{shortened(name)} {shortened(value)}" for name, value in conditions.items())
