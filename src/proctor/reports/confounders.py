"""What sets two groups apart, other than the agent and its model, that a reader of their difference should know."""

from collections.abc import Collection

from proctor.core.text import counted
from proctor.records.conditions import CONDITIONS, Kind, describe_together
from proctor.records.plan import Plan
from proctor.records.regrades import count_unsettled
from proctor.reports.groups import RunGroup

_UNFAIR: tuple[Kind, ...] = ("help", "means")


def unfairness(first: RunGroup, second: RunGroup, tasks: Collection[str], measure: str) -> list[str]:
    """Warnings about a comparison on these tasks. What differs only on other tasks is no matter."""
    warnings = []
    plans = [_on_tasks(grid.plan, tasks) for grid in (first, second)]
    for kind in () if any(plan.imported for plan in plans) else _UNFAIR:
        one, other = describe_together(plans, kind)
        pairs = {each.name: (one.get(each.name, "none"), other.get(each.name, "none")) for each in CONDITIONS}
        if differences := [f"{name} {own} against {theirs}" for name, (own, theirs) in pairs.items() if own != theirs]:
            warnings.append(f"They did not have the same {kind}: {'; '.join(differences)}.")
    for grid in (first, second):
        attempts = [attempt for task in tasks for attempt in grid.attempts[task]]
        if reasons := grid.plan.unranked_because:
            warnings.append(f"'{grid.label}' is not ranked: {'; '.join(reasons)}.")
        if count := sum(count_unsettled(attempts).values()):
            warnings.append(f"'{grid.label}' has {counted(count, 'attempt')} unfinished or ungraded, counted as 0.")
        if count := sum(each.is_flagged for each in attempts):
            warnings.append(f"'{grid.label}' has {counted(count, 'attempt')} flagged by an audit, counted as scored.")
        if measure == "reasonable" and (count := sum(each.reasonable is None for each in attempts)):
            warnings.append(f"'{grid.label}' has {counted(count, 'attempt')} not judged, counted as 0.")
        if grid.repeats_seeds:
            warnings.append(f"The runs of '{grid.label}' repeat seeds, which may make it look steadier than it is.")
    return warnings


def _on_tasks(plan: Plan, tasks: Collection[str]) -> Plan:
    return plan.model_copy(update={"tasks": [task for task in plan.tasks if task.id in tasks]})
