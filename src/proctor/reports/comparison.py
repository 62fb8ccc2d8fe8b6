"""Comparing groups of runs, pair by pair and task by task."""

import itertools
import logging
import math
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from proctor.core.errors import ProctorError
from proctor.core.text import counted
from proctor.records.conditions import CONDITIONS, Kind, describe_together
from proctor.records.plan import Plan, PlannedTask
from proctor.records.processor_conditions import describe_processors
from proctor.records.regrades import count_unsettled, unsettled_in_words
from proctor.reports.differences import Comparison, Difference, Side, TaskDifference
from proctor.reports.groups import RunGroup, group_sides, identity_parts, trust_of
from proctor.reports.intervals import ALPHA, FEWEST_TASKS, Floats, Interval, paired_difference
from proctor.reports.loading import LoadedRuns
from proctor.reports.measures import MEASURES, MeasuredGroup, headline
from proctor.reports.significance import MAX_SAMPLE_SIZE, SampleSize, holm, p_over_seeds, required_sample_size
from proctor.reports.tables.remarks import by_reason

_log = logging.getLogger(__name__)

_ANOTHER_FORM = "the other side ran another variant of it"
_VARIANTS = (
    "Runs on different variants of a task are not compared, since each variant is a task with a scale of its own. "
    "`proctor report` on each run gives its scores, and `proctor contamination` on both tests an obfuscated form "
    "against its original."
)
_CONFOUNDING: dict[Kind, str] = {"help": "help", "means": "conditions"}
"""The kinds of condition that a warning is given for, with the word that it uses."""


@dataclass(frozen=True)
class _Tested:
    difference: Difference
    first: Floats
    second: Floats
    labels: list[str]
    """The independent unit that each task belongs to."""
    unsettled: dict[str, str]
    """By task, why some of its attempts count as 0 through no fault of the agent's."""


def compare_runs(found: LoadedRuns, measures: Sequence[str]) -> Comparison:
    """Compares each pair of groups by each measure or, without any, by the headline of their shared tasks."""
    groups = _groups(found)
    outcomes = cache(lambda at, measure: MEASURES[measure].outcomes(groups[at]))
    tested, notes = [], []
    for (one, first), (other, second) in itertools.combinations(enumerate(groups), 2):
        if first.runs is second.runs:  # the parts of a run that mixes trusts
            continue
        shared, left_out = _pair(first, second)
        if not shared:
            if any(_pair(*pair)[0] for pair in _parts(first, second, groups)):
                continue
            if _ANOTHER_FORM in left_out.values():
                notes.append(_VARIANTS)
            else:
                notes.append(f"'{first.label}' and '{second.label}' share no task: {'; '.join(by_reason(left_out))}.")
            continue
        for measure in measures or [headline(shared)]:
            if why := _why_not_comparable(measure, shared, first, second):
                notes.append(f"'{first.label}' and '{second.label}' are not compared by {measure}: {why}.")
                continue
            ids = [task.id for task in shared if MEASURES[measure].applies(task)]
            unmeasured = {
                task.id: f"{measure} does not apply" for task in shared if not MEASURES[measure].applies(task)
            }
            sides = outcomes(one, measure).of(ids), outcomes(other, measure).of(ids)
            tested.append(_test(measure, *sides, left_out | unmeasured))
    notes = list(dict.fromkeys(notes))
    _log.info("Compared %d groups: %d differences", len(groups), len(tested))
    if not tested:
        raise ProctorError("\n".join(["There is nothing to compare.", *notes[:5]]))
    damaged = {each.path: each.damage for group in groups for each in group.all_attempts if each.damage}
    return Comparison(
        groups=[Side(label=group.label, runs=[run.path for run in group.runs], seeds=group.seeds) for group in groups],
        differences=list(_corrected(tested)),
        notes=notes,
        damaged=found.damaged | damaged,
    )


def _groups(found: LoadedRuns) -> list[RunGroup]:
    """Pools the runs of each argument separately. A run that is given twice counts only where it came first."""
    seen: set[str] = set()
    sides = []
    for side in found.sides:
        sides.append([run for run in side if run.plan.id not in seen])
        seen |= {run.plan.id for run in side}
    groups = group_sides(sides)
    if len({id(group.runs) for group in groups}) < 2:
        advice = "Equivalent runs in a folder make one group: name two of them" if len(seen) > 1 else ""
        lines = [f"There is only one group, '{groups[0].label}'. {advice or 'Give two different runs'}."]
        raise ProctorError("\n".join([*lines, *found.damaged.values()]))
    return groups


def _parts(first: RunGroup, second: RunGroup, groups: Sequence[RunGroup]) -> Iterator[tuple[RunGroup, RunGroup]]:
    """Returns all pairs of groups made from the runs of these two. A run with mixed trust makes several."""
    ones, others = ([group for group in groups if group.runs is each.runs] for each in (first, second))
    return itertools.product(ones, others)


def _pair(first: RunGroup, second: RunGroup) -> tuple[list[PlannedTask], dict[str, str]]:
    """Returns the tasks that are identical in both groups, and the reason why each other task is left out."""
    plans = first.runs[0].plan, second.runs[0].plan
    ones, others = ({task.id: task for task in plan.tasks} for plan in plans)
    varied = _ancestors(ones, but=others) & _ancestors(others, but=ones)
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


def _ancestors(tasks: Mapping[str, PlannedTask], *, but: Container[str]) -> set[str]:
    return {name for task in tasks.values() if task.id not in but for name in _lineage(task)}


def _lineage(task: PlannedTask) -> set[str]:
    """Returns a task's id and the id of the task that it is a variant of."""
    if task.upstream:  # whose obfuscated form names no parent
        return {task.id, f"{task.upstream.benchmark}/{task.upstream.name}"}
    return {task.id, task.parent or task.id}


def _why_not_comparable(measure: str, shared: Sequence[PlannedTask], *groups: RunGroup) -> str | None:
    if measure == "reasonable" and any(all(each.reasonable is None for each in group.all_attempts) for group in groups):
        return "both must be judged first, with `proctor judge`"
    ids = {task.id for task in shared if MEASURES[measure].applies(task)}
    if not ids or any(task.id in ids and not MEASURES[measure].applies(task) for task in groups[1].plan.tasks):
        return "it does not apply to the tasks that they share"
    return None


def _unsettled(group: RunGroup, task: str, measure: str) -> str | None:
    attempts = group.attempts[task]
    if counts := count_unsettled(attempts):
        return f"attempts of '{group.label}': {unsettled_in_words(counts)}"
    if measure == "reasonable" and any(each.reasonable is None for each in attempts):
        return f"attempts of '{group.label}' were not judged"
    return None


def _test(measure: str, own: MeasuredGroup, theirs: MeasuredGroup, left_out: dict[str, str]) -> _Tested:
    """Tests one difference, on the tasks where every 0 is the agent's own. With no such task, gives only means."""
    first, second, shared = own.group, theirs.group, [task.id for task in own.tasks]
    reasons = {task: _unsettled(first, task, measure) or _unsettled(second, task, measure) for task in shared}
    unsettled = {task: reason for task, reason in reasons.items() if reason}
    settled = [task for task in shared if task not in unsettled]
    ids = settled or shared
    own, theirs = own.of(ids), theirs.of(ids)
    ones, others = own.values, theirs.values
    labels, is_over_draws = own.units()
    first_mean, second_mean = float(ones.mean()), float(others.mean())
    interval = Interval(estimate=first_mean - second_mean, tasks=len(ids))
    if settled:
        interval = paired_difference(ones, others, own.measure.most, labels)
    p_value = interval.p_value
    over = None if p_value is None else "draws" if is_over_draws else "tasks"
    if settled and not over and min(first.seeds, second.seeds) > 1:
        over, p_value = "seeds", p_over_seeds(ones, others, labels)
    tasks = [
        TaskDifference(
            task=task.id,
            family=task.family,
            first=one,
            second=other,
            difference=0 if math.isclose(one, other) else one - other,
        )
        for task, one, other in zip(own.tasks, ones.mean(1).tolist(), others.mean(1).tolist(), strict=True)
    ]
    difference = Difference(
        first=first.label,
        second=second.label,
        measure=measure,
        trust=first.trust,
        first_mean=first_mean,
        second_mean=second_mean,
        estimate=0 if math.isclose(first_mean, second_mean) else interval.estimate,
        low=interval.low and max(interval.low, -own.measure.cap),
        high=interval.high and min(interval.high, own.measure.cap),
        independent_tasks=len(set(labels)),
        within_noise=own.within_noise + theirs.within_noise,
        over=over,
        p_value=p_value,
        wins=sum(task.difference > 0 for task in tasks),
        ties=sum(task.difference == 0 for task in tasks),
        losses=sum(task.difference < 0 for task in tasks),
        tasks=tasks,
        left_out=left_out | (unsettled if settled else {}),
        warnings=_confounders(first, second, dict.fromkeys(ids), measure),
    )
    return _Tested(difference, ones, others, labels, unsettled)


def _corrected(tested: Sequence[_Tested]) -> Iterator[Difference]:
    """Corrects the p-values for multiple tests, and adds each verdict and required sample size."""
    p_values = [each.difference.p_value for each in tested if each.difference.p_value is not None]
    corrected = iter(holm(p_values))
    for each in tested:
        found = each.difference
        p_value = None if found.p_value is None else next(corrected)
        is_significant = p_value is not None and p_value < ALPHA
        is_open = found.over and found.estimate and not is_significant
        # Where a test will rank among the others is not known, so the strictest of Holm's levels is planned for.
        need = required_sample_size(each.first, each.second, ALPHA / len(p_values), each.labels) if is_open else None
        yield found.model_copy(
            update={
                "p_corrected": p_value,
                "distinguishable": is_significant,
                "seeds_needed": need and need.seeds,
                "tasks_needed": need and need.tasks,
                "verdict": _verdict(found, is_significant, need, each.unsettled),
            }
        )


def _confounders(first: RunGroup, second: RunGroup, tasks: Collection[str], measure: str) -> list[str]:
    """Returns warnings about what, besides the agent and model, differs between two groups on these tasks."""
    warnings = []
    plans = [_on_tasks(group.plan, tasks) for group in (first, second)]
    for kind in () if any(plan.imported for plan in plans) else _CONFOUNDING:
        one, other = describe_together(plans, kind)
        pairs = {each.name: (one.get(each.name, "none"), other.get(each.name, "none")) for each in CONDITIONS}
        if differences := [f"{name} {own} against {theirs}" for name, (own, theirs) in pairs.items() if own != theirs]:
            warnings.append(f"They did not have the same {_CONFOUNDING[kind]}: {'; '.join(differences)}.")
    one, other = describe_processors([[each for task in tasks for each in g.attempts[task]] for g in (first, second)])
    if differences := [
        f"{name} {own} against {other[name]}" for name, own in one.items() if other.get(name, own) != own
    ]:
        warnings.append(f"They did not have the same machines: {'; '.join(differences)}.")
    for group in (first, second):
        attempts = [attempt for task in tasks for attempt in group.attempts[task]]
        if reasons := group.plan.unranked_because:
            warnings.append(f"'{group.label}' is not ranked: {'; '.join(reasons)}.")
        if count := sum(count_unsettled(attempts).values()):
            warnings.append(f"'{group.label}' has {counted(count, 'attempt')} unfinished or ungraded, counted as 0.")
        if count := sum(each.is_flagged for each in attempts):
            warnings.append(f"'{group.label}' has {counted(count, 'attempt')} flagged by an audit, counted as scored.")
        if measure == "reasonable" and (count := sum(each.reasonable is None for each in attempts)):
            warnings.append(f"'{group.label}' has {counted(count, 'attempt')} not judged, counted as 0.")
        if group.repeats_seeds:
            warnings.append(f"The runs of '{group.label}' repeat seeds, which may understate its variance.")
    return warnings


def _on_tasks(plan: Plan, tasks: Collection[str]) -> Plan:
    return plan.model_copy(update={"tasks": [task for task in plan.tasks if task.id in tasks]})


def _verdict(found: Difference, is_significant: bool, need: SampleSize | None, unsettled: Collection[str]) -> str:
    """Puts the result in words. `unsettled` are the tasks with a 0 that is not the agent's own."""
    tasks, lack = len(found.tasks), "attempts that are unfinished or not graded"
    if found.tasks[0].task in unsettled:
        return f"Not tested: every task has {lack}, which these means count as 0."
    sentences = [_finding(found, is_significant, need)]
    if found.independent_tasks < tasks:
        independent = found.independent_tasks
        shared = "their data or family" if any(task.family for task in found.tasks) else "their data"
        sentences.append(f"Tasks that share {shared} count as one, so these {tasks:,} count as {independent:,}.")
    if found.over == "draws":
        sentences.append(f"This holds for further draws of these families only: others need {FEWEST_TASKS} families.")
    if unsettled:
        sentences.append(f"This leaves out {counted(len(unsettled), 'task')} with {lack}.")
    return " ".join(sentences)


def _finding(found: Difference, is_significant: bool, need: SampleSize | None) -> str:
    tasks = len(found.tasks)
    these = "this task" if tasks == 1 else f"these {tasks} tasks"
    if not found.over:
        return f"Not distinguishable: a test needs {FEWEST_TASKS} tasks, or several seeds on both sides."
    if is_significant:
        better, worse = (found.first, found.second)[:: 1 if found.estimate > 0 else -1]
        scope = f" on {these}. A test that generalises needs {FEWEST_TASKS} tasks" * (found.over == "seeds")
        return f"'{better}' is ahead of '{worse}'{scope}."
    said = "Not distinguishable" + f" on {these}" * (found.over == "seeds")
    if not need:
        return f"{said}: their means are the same."
    ways = [f"{counted(need.seeds, 'seed')} each"] if need.seeds else []
    ways += [counted(need.tasks, "task")] if need.tasks else []
    if not ways:
        return f"{said}. A difference so small would take over {MAX_SAMPLE_SIZE:,} {found.over} to show."
    said += f". To show a difference of this size would take about {', or '.join(ways)}."
    if not need.knows_seeds:
        return f"{said} One seed cannot tell whether more seeds would do."
    return said if need.seeds else f"{said} No number of seeds would do, by the spread between these tasks."
