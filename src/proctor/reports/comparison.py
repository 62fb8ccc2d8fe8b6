"""Comparing groups of runs, pair by pair and task by task."""

import itertools
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from proctor.core.errors import ProctorError
from proctor.records.plan import PlannedTask
from proctor.records.regrades import count_unsettled, unsettled_in_words
from proctor.reports.confounders import unfairness
from proctor.reports.differences import Comparison, Difference, Side, TaskDifference
from proctor.reports.groups import RunGroup, grids_apart, identity_parts, trust_of
from proctor.reports.independence import units_of
from proctor.reports.intervals import ALPHA, Floats, Interval, paired_difference
from proctor.reports.loading import Gathered
from proctor.reports.measures import MEASURES, MeasuredAttempt, headline
from proctor.reports.permutations import p_over_seeds
from proctor.reports.power import needs
from proctor.reports.reasons import by_reason
from proctor.reports.statistics import holm
from proctor.reports.verdicts import verdict_on

_ANOTHER_FORM = "the other side ran another variant of it"
_VARIANTS = (
    "Runs on different variants of a task are not compared, since each variant is a task with a scale of its own. "
    "`proctor report` on each run gives its scores, and `proctor contamination` on both tests an obfuscated form "
    "against its original."
)


@dataclass(frozen=True)
class _Tested:
    difference: Difference
    first: Floats
    second: Floats
    labels: list[str]
    """Of each task's unit."""
    unsettled: dict[str, str]
    """For each shared task with attempts that count as 0 through no fault of the agent's, what they lack."""


def compare_runs(found: Gathered, measures: Sequence[str]) -> Comparison:
    """Without `measures`, each pair is compared by the headline of the tasks that it shares."""
    grids = _grids(found)
    outcomes = cache(lambda at, measure: MEASURES[measure].outcomes(grids[at]))
    tested, notes = [], []
    for (one, first), (other, second) in itertools.combinations(enumerate(grids), 2):
        if first.runs is second.runs:  # the parts of a run that mixes trusts
            continue
        shared, left_out = _pair(first, second)
        if not shared:
            if any(_pair(*pair)[0] for pair in _parts(first, second, grids)):
                continue
            if _ANOTHER_FORM in left_out.values():
                notes.append(_VARIANTS)
            else:
                notes.append(f"'{first.label}' and '{second.label}' share no task: {'; '.join(by_reason(left_out))}.")
            continue
        for measure in measures or [headline(shared)]:
            if why := _why_not(measure, shared, first, second):
                notes.append(f"'{first.label}' and '{second.label}' are not compared by {measure}: {why}.")
                continue
            ids = [task.id for task in shared if MEASURES[measure].applies(task)]
            unmeasured = {task.id: f"{measure} does not apply" for task in shared if task.id not in ids}
            sides = outcomes(one, measure).of(ids), outcomes(other, measure).of(ids)
            tested.append(_test(first, second, measure, sides, left_out | unmeasured))
    notes = list(dict.fromkeys(notes))
    if not tested:
        raise ProctorError("\n".join(["There is nothing to compare.", *notes[:5]]))
    damaged = {each.path: each.damage for grid in grids for each in grid.every_attempt if each.damage}
    return Comparison(
        groups=[Side(label=grid.label, runs=[run.path for run in grid.runs], seeds=grid.seeds) for grid in grids],
        differences=list(_conclude(tested)),
        notes=notes,
        damaged=found.damaged | damaged,
    )


def _grids(found: Gathered) -> list[RunGroup]:
    """A run that is given twice stays where it came first: on both sides it would be compared with itself."""
    seen: set[str] = set()
    sides = []
    for side in found.sides:
        sides.append([run for run in side if run.plan.id not in seen])
        seen |= {run.plan.id for run in side}
    grids = grids_apart(sides)
    if len({id(grid.runs) for grid in grids}) < 2:
        advice = "The runs of a folder that are alike make one group: name two of them" if len(seen) > 1 else ""
        lines = [f"There is only one group, '{grids[0].label}'. {advice or 'Give two different runs'}."]
        raise ProctorError("\n".join([*lines, *found.damaged.values()]))
    return grids


def _parts(first: RunGroup, second: RunGroup, grids: Sequence[RunGroup]) -> Iterator[tuple[RunGroup, RunGroup]]:
    """Each pair of the grids that the runs of these two make, which are several if they mix trusts."""
    ones, others = ([grid for grid in grids if grid.runs is each.runs] for each in (first, second))
    return itertools.product(ones, others)


def _pair(first: RunGroup, second: RunGroup) -> tuple[list[PlannedTask], dict[str, str]]:
    """The tasks that are the same in both, and for each other task of either, why it is left out."""
    plans = first.runs[0].plan, second.runs[0].plan
    ones, others = ({task.id: task for task in plan.tasks} for plan in plans)
    varied = _forebears(ones, but=others) & _forebears(others, but=ones)
    shared, left_out = [], {}
    for name in first.attempts | second.attempts:
        one, other = ones.get(name), others.get(name)
        if not one or not other:
            is_varied = varied & _lineage(one or others[name])
            left_out[name] = _ANOTHER_FORM if is_varied else f"only in '{(first if one else second).label}'"
        elif len(trusts := dict.fromkeys([trust_of(plans[0], one), trust_of(plans[1], other)])) > 1:
            left_out[name] = " against ".join(trusts)
        elif (own := identity_parts(one)) != (theirs := identity_parts(other)):
            left_out[name] = f"not the same {next(part for part in own if own[part] != theirs[part])}"
        elif first.trust == second.trust:
            shared.append(one)
    return shared, left_out


def _forebears(tasks: Mapping[str, PlannedTask], *, but: Container[str]) -> set[str]:
    return {name for task in tasks.values() if task.id not in but for name in _lineage(task)}


def _lineage(task: PlannedTask) -> set[str]:
    """Its id, and that of the task which it is a variant of."""
    if task.upstream:  # whose obfuscated form names no parent
        return {task.id, f"{task.upstream.benchmark}/{task.upstream.name}"}
    return {task.id, task.parent or task.id}


def _why_not(measure: str, shared: Sequence[PlannedTask], *grids: RunGroup) -> str | None:
    if measure == "reasonable" and any(all(each.reasonable is None for each in grid.every_attempt) for grid in grids):
        return "both must be judged first, with `proctor judge`"
    ids = {task.id for task in shared if MEASURES[measure].applies(task)}
    if not ids or any(task.id in ids and not MEASURES[measure].applies(task) for task in grids[1].plan.tasks):
        return "it does not apply to the tasks that they share"
    return None


def _unsettled(grid: RunGroup, task: str, measure: str) -> str | None:
    attempts = grid.attempts[task]
    if counts := count_unsettled(attempts):
        return f"attempts of '{grid.label}': {unsettled_in_words(counts)}"
    if measure == "reasonable" and any(each.reasonable is None for each in attempts):
        return f"attempts of '{grid.label}' were not judged"
    return None


def _test(
    first: RunGroup,
    second: RunGroup,
    measure: str,
    sides: tuple[MeasuredAttempt, MeasuredAttempt],
    left_out: dict[str, str],
) -> _Tested:
    """Leaves out the tasks with a zero that is not an agent's own. If all have one, there are means but no test."""
    reasons = {
        task.id: _unsettled(first, task.id, measure) or _unsettled(second, task.id, measure) for task in sides[0].tasks
    }
    unsettled = {task: reason for task, reason in reasons.items() if reason}
    settled = [task for task in reasons if task not in unsettled]
    ids, units = settled or list(reasons), units_of(first.plan.tasks)
    (ones, others), labels = (side.of(ids).values for side in sides), [units[task] for task in ids]
    interval = Interval(estimate=float(ones.mean() - others.mean()), tasks=len(ids))
    if settled:
        interval = paired_difference(ones, others, MEASURES[measure].most, labels)
    over, p_value, cap = (None if interval.p_value is None else "tasks"), interval.p_value, MEASURES[measure].cap
    if settled and not over and min(first.seeds, second.seeds) > 1:
        over, p_value = "seeds", p_over_seeds(ones, others, labels)
    tasks = [
        TaskDifference(task=task, first=one, second=other, difference=0 if math.isclose(one, other) else one - other)
        for task, one, other in zip(ids, ones.mean(1).tolist(), others.mean(1).tolist(), strict=True)
    ]
    first_mean, second_mean = float(ones.mean()), float(others.mean())
    difference = Difference(
        first=first.label,
        second=second.label,
        measure=measure,
        trust=first.trust,
        first_mean=first_mean,
        second_mean=second_mean,
        estimate=0 if math.isclose(first_mean, second_mean) else interval.estimate,
        low=interval.low and max(interval.low, -cap),
        high=interval.high and min(interval.high, cap),
        independent_tasks=len(set(labels)),
        within_noise=sum(side.of(ids).within_noise for side in sides),
        over=over,
        p_value=p_value,
        wins=sum(task.difference > 0 for task in tasks),
        ties=sum(task.difference == 0 for task in tasks),
        losses=sum(task.difference < 0 for task in tasks),
        tasks=tasks,
        left_out=left_out | (unsettled if settled else {}),
        warnings=unfairness(first, second, ids, measure),
    )
    return _Tested(difference, ones, others, labels, unsettled)


def _conclude(tested: Sequence[_Tested]) -> Iterator[Difference]:
    p_values = [each.difference.p_value for each in tested if each.difference.p_value is not None]
    corrected = iter(holm(p_values))
    for each in tested:
        found = each.difference
        p_value = None if found.p_value is None else next(corrected)
        is_shown = p_value is not None and p_value < ALPHA
        is_open = found.over and found.estimate and not is_shown
        # Where a test will rank among the others is not known, so the strictest of Holm's levels is planned for.
        need = needs(each.first, each.second, ALPHA / len(p_values), each.labels) if is_open else None
        yield found.model_copy(
            update={
                "p_corrected": p_value,
                "distinguishable": is_shown,
                "seeds_needed": need and need.seeds,
                "tasks_needed": need and need.tasks,
                "verdict": verdict_on(found, is_shown, need, each.unsettled),
            }
        )
