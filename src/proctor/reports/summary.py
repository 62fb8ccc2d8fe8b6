"""The figures of runs. Every planned attempt counts, and one without a score counts as 0."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from operator import attrgetter
from pathlib import Path

import numpy as np

from proctor.core.grouping import grouped
from proctor.core.units import total_cost
from proctor.records.folder import Run
from proctor.records.grade import SubtaskGrade
from proctor.records.plan import PlannedTask
from proctor.records.processor_conditions import processor_warnings
from proctor.records.regrades import count_unsettled, unsettled_reasons
from proctor.records.result import Attempt, State
from proctor.records.tokens import Tokens
from proctor.reports.breakdowns import PROPERTIES, tasks_by
from proctor.reports.curves import curves_of, shortfall_of
from proctor.reports.figures import Failure, Flagged, Group, Milestone, Rate, Report, SubtaskSummary, TaskSummary
from proctor.reports.groups import RunGroup, group_runs
from proctor.reports.measures import MeasuredGroup, headline, measures_of, skill_measure
from proctor.reports.milestones import LEVELS, milestone
from proctor.reports.statistics import best_of_k, estimate
from proctor.reports.tables.peers import differing
from proctor.tasks.gaps import CAP
from proctor.tasks.instances import STANDARD
from proctor.tasks.leaderboard import medals_within_noise

Cutoffs = Mapping[str | None, date]
"""Training cut-offs by model, with the key None for all other models."""

_MAX_K = 100
_BEST_OF_K = ("gap_closed", "anchored", "normalised")
_REPEATED_SEEDS = (
    "These runs share seeds. If the agent depends on its seed alone, the errors are too small: "
    "give further runs their own with --first-seed."
)
_ENDINGS: dict[State | None, str] = {
    "agent_error": "after the agent failed",
    "refused": "after the model refused",
    "time": "when time ran out",
    "budget": "when the budget ran out",
    "steps": "when the steps ran out",
    "memory": "when memory ran out",
    "disk": "when the disk limit was reached",
}


def summarise(
    runs: Iterable[Run],
    *,
    measure: str | None = None,
    training_cutoffs: Cutoffs | None = None,
    damaged: Mapping[Path, str] | None = None,
    by: Collection[str] = PROPERTIES,
    curves: bool = True,
) -> Report:
    """Builds a report ranked by `measure`.

    A caller that will not show them saves time with fewer properties in `by`, and without `curves`.
    """
    groups = [_group(each, measure, by, training_cutoffs or {}, curves) for each in group_runs(runs)]
    return Report(groups=[_among_peers(group, groups) for group in groups], damaged=dict(damaged or {}))


def _among_peers(group: Group, groups: Sequence[Group]) -> Group:
    """Adds the figures that depend on the other groups on the same tasks."""
    peers = [each for each in groups if each.task_set == group.task_set]
    known = [each.conditions for each in peers if not each.imported]
    conditions = {} if group.imported else differing(group.conditions, known)
    return group.model_copy(update={"on_frontier": _on_frontier(group, peers), "differing_conditions": conditions})


def _group(group: RunGroup, chosen: str | None, by: Collection[str], cutoffs: Cutoffs, curves: bool) -> Group:
    plan, attempts = group.plan, group.all_attempts
    model = str(plan.models.model) if plan.models else None
    outcomes = {name: measure.outcomes(group) for name, measure in measures_of(group).items()}
    audited = [attempt for attempt in attempts if attempt.audit]
    flagged = [attempt for attempt in audited if attempt.is_flagged]
    skills = sorted({skill for task in plan.tasks for skill in task.checked_skills})
    warnings = [attempt.damage.partition("\n")[0] for attempt in attempts if attempt.damage and attempt.done]
    in_task_rows = {caveat for task in plan.tasks if task.upstream for caveat in task.upstream.caveats}
    warnings += dict.fromkeys(each for run in group.runs for each in run.plan.warnings if each not in in_task_rows)
    warnings += processor_warnings(plan, attempts)
    conditions, tokens = group.conditions, [attempt.tokens for attempt in attempts]
    unscored = [attempt for attempt in attempts if attempt.status != "scored"]
    by_task: dict[str, dict[str, list[float]]] = {task.id: {} for task in plan.tasks}
    for name, measured in outcomes.items():
        for task, values in zip(measured.tasks, measured.uncapped.tolist(), strict=True):
            by_task[task.id][name] = values
    unsettled = count_unsettled(attempts)
    breakdowns = {name: tasks_by(plan.tasks, name, cutoffs.get(model, cutoffs.get(None))) for name in by}
    unranked_because = plan.unranked_because + unsettled_reasons(unsettled)
    if chosen == "reasonable" and any(attempt.reasonable is None for attempt in attempts):
        unranked_because.append("not all its attempts were judged")
    return Group(
        label=group.label,
        agent=plan.agent.name,
        runs=[run.path for run in group.runs],
        model=model,
        translated=bool(plan.models and plan.models.translated),
        bridged=bool(plan.models and plan.models.bridged),
        sandbox=plan.sandbox,
        network=conditions.get("network", "unknown"),
        hinted="hint" in conditions,
        instance=conditions.get("instance", STANDARD),
        conditions=conditions,
        task_set=group.task_set,
        imported=plan.imported is not None,
        trust=group.trust,
        ranked=not unranked_because,
        unranked_because=unranked_because,
        warnings=warnings + [_REPEATED_SEEDS] * group.repeats_seeds,
        seeds=group.seeds,
        attempts=len(attempts),
        running=any(run.is_running for run in group.runs),
        unfinished=sum(not attempt.done for attempt in unscored),
        grader_errors=unsettled.get("grader_fault", 0),
        unsettled=unsettled,
        damaged={attempt.path: attempt.damage for attempt in unscored if attempt.damage and not attempt.done},
        endings=Counter(filter(None, map(attrgetter("ended"), attempts))),
        failures=_failures(unscored),
        cost=total_cost([attempt.cost for attempt in attempts]),
        seconds=sum(map(attrgetter("seconds"), attempts)),
        tokens=Tokens(**{kind: sum(map(attrgetter(kind), tokens)) for kind in Tokens.model_fields}),
        steps=sum(map(attrgetter("steps"), attempts)),
        headline=chosen or headline(plan.tasks),
        **{name: measured.rate() for name, measured in outcomes.items()},
        judged=sum(attempt.reasonable is not None for attempt in attempts) if "reasonable" in outcomes else 0,
        skills={skill: skill_measure(skill).outcomes(group).rate() for skill in skills},
        pass_at_k=_best_of_k(outcomes["any_medal"]) if "any_medal" in outcomes else {},
        best_of_k={name: _best_of_k(outcomes[name]) for name in _BEST_OF_K if name in outcomes},
        by={name: _rates_by(outcomes, ids) for name, ids in breakdowns.items() if ids},
        audited=len(audited),
        flagged=[Flagged(task=each.task, seed=each.seed, path=each.path, verdict=str(each.audit)) for each in flagged],
        without_flagged=_rates_without_flagged(group, outcomes) if flagged else {},
        curves=list(curves_of(group, outcomes)) if curves else [],
        milestones=_milestones(group, outcomes["gap_closed"]) if "gap_closed" in outcomes else [],
        shortfall=shortfall_of(group, outcomes.get("anchored")),
        tasks=[_summarise_task(task, group.attempts[task.id], by_task[task.id]) for task in plan.tasks],
    )


def _milestones(group: RunGroup, gaps: MeasuredGroup) -> list[Milestone]:
    attempts = [attempt for task in gaps.tasks for attempt in group.attempts[task.id]]
    return [milestone(attempts, level) for level in LEVELS]


def _rates_by(outcomes: Mapping[str, MeasuredGroup], tasks: Mapping[str, list[str]]) -> dict[str, dict[str, Rate]]:
    """Returns, for each list of task ids, the rate of each measure that applies to some of them."""
    rates = {}
    for value, ids in tasks.items():
        parts = {name: measured.of(ids) for name, measured in outcomes.items()}
        rates[value] = {name: part.rate() for name, part in parts.items() if part.tasks}
    return rates


def _rates_without_flagged(group: RunGroup, outcomes: Mapping[str, MeasuredGroup]) -> dict[str, Rate]:
    counts = {task: np.array([not each.is_flagged for each in attempts]) for task, attempts in group.attempts.items()}
    return {
        name: replace(each, uncapped=each.values * [counts[task.id] for task in each.tasks]).rate()
        for name, each in outcomes.items()
    }


def _best_of_k(measured: MeasuredGroup) -> dict[str, float]:
    """Returns the best of k seeds, by k. For binary outcomes this is pass@k."""
    return {str(k): value for k, value in enumerate(best_of_k(measured.values, _MAX_K), 1)}


def _failures(attempts: Sequence[Attempt]) -> list[Failure]:
    counts = Counter((each.status, each.ended, _cause(each)) for each in attempts)
    return [
        Failure(status=status, ended=ended, cause=cause, attempts=count)
        for (status, ended, cause), count in counts.most_common()
    ]


def _cause(attempt: Attempt) -> str:
    if attempt.damage and not attempt.done:
        return "damaged record"
    if not attempt.done:
        return "infrastructure fault" if attempt.ended == "infrastructure" else attempt.ended or "not run"
    if attempt.status == "grader_error":
        return "grader fault"
    what = "invalid submission" if attempt.status == "invalid" else "no submission"
    return f"{what} {_ENDINGS.get(attempt.ended, '')}".strip()


def _on_frontier(group: Group, peers: Sequence[Group]) -> bool | None:
    def place(each: Group) -> tuple[float, float] | None:
        quality = each.rate(group.headline).mean
        if not each.ranked or each.cost is None or quality is None:
            return None
        return round(each.cost / each.attempts, 12), round(quality, 12)  # the order of a sum must not decide

    if not (own := place(group)):
        return None
    others = filter(None, map(place, peers))
    return not any(other != own and other[0] <= own[0] and other[1] >= own[1] for other in others)


def _summarise_task(task: PlannedTask, attempts: Sequence[Attempt], own: Mapping[str, Sequence[float]]) -> TaskSummary:
    """Summarises a group's attempts at one task. `own` holds their outcomes, by measure."""
    scores = [attempt.score for attempt in attempts if attempt.score is not None]
    cost = total_cost([attempt.cost for attempt in attempts])
    subtasks = grouped((subtask.id, subtask) for attempt in attempts for subtask in attempt.subtasks)
    return TaskSummary(
        task=task.id,
        version=task.version,
        family=task.family,
        date=task.date,
        metric=task.metric,
        direction=task.direction,
        trivial=task.anchors.trivial,
        leaderboard=task.leaderboard,
        leak=task.leak,
        known_issue=task.upstream and task.upstream.known_issue,
        attempts=len(attempts),
        valid=round(sum(own["valid"])),
        unsettled=count_unsettled(attempts),
        medals_within_noise=medals_within_noise(task.standings, task.anchors),
        score=estimate(scores) if scores else None,
        best_score=(max if task.direction == "higher" else min)(scores, default=None),
        medals={medal: won for medal in ("gold", "silver", "bronze") if (won := round(sum(own.get(medal, ()))))},
        **{
            name: estimate(own[name]) if name in own else None
            for name in ("percentile", "gap_closed", "anchored", "normalised", "completion")
        },
        capped=max(sum(value > CAP for value in own.get(name, ())) for name in ("anchored", "normalised")),
        best_normalised=max(own["normalised"]) if "normalised" in own else None,
        improved=round(sum(own["improved"])) if "improved" in own else None,
        subtasks=[_subtask(grades, len(attempts)) for grades in subtasks.values()],
        seconds=sum([attempt.seconds for attempt in attempts]) / len(attempts),
        cost=None if cost is None else cost / len(attempts),
    )


def _subtask(grades: Sequence[SubtaskGrade], attempts: int) -> SubtaskSummary:
    first, scores = grades[0], [grade.score for grade in grades if grade.score is not None]
    normalised = [grade.normalised or 0 for grade in grades] + [0] * (attempts - len(grades))
    gaps = [grade.counted_gap for grade in grades] + [0] * (attempts - len(grades))
    return SubtaskSummary(
        **{name: getattr(first, name) for name in ("id", "primary", "metric", "direction", "baseline", "reference")},
        score=estimate(scores) if scores else None,
        ceiling=first.ceiling,
        record=first.record,
        gap_closed=estimate(gaps) if any(grade.gap_closed is not None for grade in grades) else None,
        completed=len(scores),
        improved=None if first.baseline is None else sum(bool(grade.improved) for grade in grades),
        normalised=estimate(normalised) if first.reference else None,
        best_normalised=max(normalised) if first.reference else None,
    )
