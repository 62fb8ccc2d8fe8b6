"""The tables that the terminal and the viewer show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from proctor.core.grouping import grouped
from proctor.core.text import counted
from proctor.records.folder import Run
from proctor.records.grade import Grade, medal_in_words
from proctor.records.regrades import unsettled_in_words
from proctor.reports.breakdowns import in_order
from proctor.reports.figures import Group, Rate
from proctor.reports.measures import MEASURES
from proctor.reports.tables.columns import group_row, milestone_rows, rate_cells, task_row
from proctor.reports.tables.model import (
    NOISY,
    NOTHING,
    Column,
    Cost,
    Count,
    Flag,
    MetricCell,
    Note,
    Number,
    PlainRow,
    Row,
    ScoreCell,
    TableCell,
    Text,
    mean_of,
    shortened,
    unit_of,
)
from proctor.reports.tables.peers import has_costs, unsettled_suffix

_MAIN = (
    "gap_closed",
    "anchored",
    "normalised",
    "any_medal",
    "percentile",
    "improved",
    "reasonable",
    "valid",
    "beats_trivial",
)
_NARROW = {"unflagged": "Without\nflagged", "marked_cost": "Cost per\nattempt"}
_KS = (1, 2, 3, 4, 5, 8, 10, 20, 50)


def main_measures(group: Group) -> list[str]:
    """Returns the most informative measures that apply to a group, with its headline first."""
    return [name for name in dict.fromkeys((group.headline, *_MAIN)) if group.rate(name).mean is not None]


def secondary_measures(groups: Sequence[Group]) -> list[str]:
    """Returns up to three measures to show beside the headline. The last is `valid`, unless that is the headline."""
    known = {name for group in groups for name in main_measures(group)} - {groups[0].headline}
    others = [name for name in _MAIN if name in known and name != "valid"]
    return others[:2] + ["valid"] * ("valid" in known)


def leaderboard(groups: Sequence[Group]) -> list[Row]:
    """Returns a row for each of the groups of one task set, which must be sorted best first."""
    wanted = {
        "rank group headline interval": True,
        "unflagged": any(group.flagged for group in groups),
        "valid": groups[0].headline != "valid",
        "seeds": True,
        "marked_cost": has_costs(groups),
        **_caveat_columns(groups),
    }
    return [group_row(group, _chosen(wanted), groups, rank="#", **_NARROW) for group in groups]


def unrelated(groups: Sequence[Group]) -> list[Row]:
    """Returns a row without a rank for each group, for groups that were scored on different tasks."""
    names = f"group on measure_label headline interval valid {_chosen(_caveat_columns(groups))}"
    return [group_row(group, names, headline="Mean") for group in groups]


def resources(groups: Sequence[Group]) -> list[Row]:
    """Returns a row for each group with its headline, time, cost and failures."""
    names = "group headline seconds_per_attempt cost_per_attempt on_frontier failed worse"
    return [group_row(group, names) for group in groups]


def _caveat_columns(groups: Sequence[Group]) -> dict[str, bool]:
    return {
        "unranked": not all(group.ranked for group in groups),
        "conditions": any(group.differing_conditions for group in groups),
    }


def _chosen(wanted: Mapping[str, bool]) -> str:
    return " ".join(name for name, is_wanted in wanted.items() if is_wanted)


def task_details(groups: Sequence[Group], task_id: str | None = None) -> list[Row]:
    """Returns a row for each task of the groups or, given a task, for each group at that task."""
    pairs = [(group, task) for group in groups for task in group.tasks if task_id in (None, task.task)]
    wanted = {"group" if task_id else "task metric": True, "score best_score valid": True}
    for name in ("gap_closed", "anchored", "percentile", "normalised", "completion"):
        wanted[name] = any(getattr(task, name) for _, task in pairs)
    wanted["medals"] = any(task.leaderboard for _, task in pairs)
    names = f"{_chosen(wanted)} seconds_per_attempt cost_per_attempt"
    return [task_row(group, task, names, score="Score ± s.e.") for group, task in pairs]


def subtask_details(groups: Sequence[Group], task_id: str, subtask_id: str) -> list[Row]:
    """Returns a row for each group that has a grade for the sub-task."""
    names = "group score gap_closed normalised best_normalised completed improved"
    pairs = [(group, task) for group in groups for task in group.tasks if task.task == task_id]
    return [
        task_row(group, task, names, subtask, score="Score ± s.e.", best_normalised="Best normalised")
        for group, task in pairs
        for subtask in task.subtasks
        if subtask.id == subtask_id
    ]


def milestones(groups: Sequence[Group]) -> list[PlainRow]:
    """Returns a row for each group and level of `gap_closed`. A single group is not named."""
    rows = [row for group in groups for row in milestone_rows(group, with_costs=has_costs(groups))]
    return [
        PlainRow(
            {"Agent": Text(row.group.label) if len(groups) > 1 else None}
            | {column.heading: cell for column, cell in row.cells.items() if column.heading}
        )
        for row in rows
    ]


def families(groups: Sequence[Group]) -> list[PlainRow]:
    """Returns a row for each family of the groups, which stands for all its draws."""
    rows = []
    for group in groups:
        for family, draws in grouped((task.family, task) for task in group.tasks if task.family).items():
            gaps = [task.gap_closed.mean for task in draws if task.gap_closed]
            cells = {
                "Family": Note(family),
                "Draws": Count(len(draws)),
                "Valid": Count(sum(task.valid for task in draws), sum(task.attempts for task in draws)),
                "Gap closed": Number(fmean(gaps) if gaps else None, "ratio"),
            }
            rows.append(PlainRow(cells))
    return rows


def rates(group: Group) -> list[PlainRow]:
    """Returns a row for each measure and checked skill that applies to the group."""
    found = [(measure.label, name, group.rate(name)) for name, measure in MEASURES.items()]
    found += [(f"Skill: {skill}", "", rate) for skill, rate in group.skills.items()]
    return _rate_rows(group, "Measure", [each for each in found if each[2].tasks], group.without_flagged)


def headline_by(group: Group, name: str) -> list[PlainRow]:
    """Returns the group's headline rate for each value of a task property."""
    measure = group.headline
    found = [(value, measure, own[measure]) for value, own in group.by.get(name, {}).items() if measure in own]
    return _rate_rows(group, f"{MEASURES[measure].label} by {name}", found, {})


def _rate_rows(
    group: Group, heading: str, found: Sequence[tuple[str, str, Rate]], without_flagged: Mapping[str, Rate]
) -> list[PlainRow]:
    """Builds a row from each item of `found`, which is a label, a measure and its rate."""
    has_intervals = any(rate.low is not None for _, _, rate in found)
    rows = []
    for label, measure, rate in found:
        cells = {
            heading: Text(label),
            "Mean ± s.e." if group.seeds > 1 else "Mean": mean_of(measure, rate),
            "95% interval": mean_of(measure, rate).interval if has_intervals else None,
            "Of": Text(counted(rate.tasks, "task")),
            "Without flagged": mean_of(measure, without_flagged.get(measure)) if without_flagged else None,
            "Not ranked": Note(unsettled_in_words(group.unsettled)) if group.unsettled else None,
        }
        rows.append(PlainRow(cells))
    return rows


def measures_by(group: Group, name: str) -> list[Row]:
    """Returns the group's main measures for each value of a task property."""
    measures, kind = main_measures(group), Column(name, "Kind")
    return [Row(group, {kind: Text(value), **rate_cells(own, measures)}) for value, own in group.by[name].items()]


def groups_by(groups: Sequence[Group], name: str, most: int) -> tuple[list[Row], int]:
    """Returns each group's headline rate at the `most` commonest values of a task property, and the count of values."""
    measure = groups[0].headline
    sizes: Counter[str] = Counter()
    for group in groups:
        for value, own in group.by.get(name, {}).items():
            if measure in own:
                sizes[value] = own[measure].tasks
    values = in_order(value for value, _ in sizes.most_common(most))
    first, rows = Column("label", f"{MEASURES[measure].label} by {name}"), []
    for group in groups:
        cells: dict[Column, TableCell] = {first: Note(shortened(group.label) + unsettled_suffix(group))}
        for value in values:
            column = Column(value, f"{shortened(value, 24)}\n{counted(sizes[value], 'task')}")
            cells[column] = mean_of(measure, group.by.get(name, {}).get(value, {}).get(measure))
        rows.append(Row(group, cells))
    return rows, len(sizes)


def best_of_k(group: Group) -> list[Row]:
    """Returns a row for pass@k and for each best-of-k measure, with a column for some values of k."""
    rows = []
    for measure, values in {"any_medal": group.pass_at_k, **group.best_of_k}.items():
        label = MEASURES[measure].label
        if measure == "any_medal":
            label += " (pass@k)" + f" {NOISY}" * bool(group.any_medal.within_noise)
        shown = [k for k in values if int(k) in (*_KS, len(values))]
        cells = {Column(k, f"k = {k}"): Number(values[k], unit_of(measure)) for k in shown}
        if cells:
            rows.append(Row(group, {Column("label", "Best of k seeds"): Text(label), **cells}))
    return rows


def attempts(run: Run) -> list[PlainRow]:
    """Returns a row for each attempt of a run."""
    is_priced = run.plan.models or any(each.cost for each in run.attempts)
    has_gaps = any(task.gap for task in run.plan.tasks)
    has_trivial = not has_gaps or any(task.anchors.trivial is not None for task in run.plan.tasks)
    rows = []
    for each in run.attempts:
        cells = {
            "Task": Note(each.task),
            "Seed": Count(each.seed),
            "Ended": Text(each.ended or "not run"),
            "Metric": MetricCell(each.metric, each.direction),
            "Score": ScoreCell(each.score, status=each.status if each.done else NOTHING),
            "Gap\nclosed": Number(each.gap_closed, "ratio") if has_gaps else None,
            "Beats\ntrivial": Flag(each.beats_trivial) if has_trivial else None,
            "Standing": Text(_standing(each)),
            "Cost": Cost(each.cost) if is_priced else None,
        }
        rows.append(PlainRow(cells))
    return rows


def _standing(grade: Grade) -> str | None:
    if grade.improved is not None:
        done = sum(each.status == "scored" for each in grade.subtasks)
        return f"{'improved' if grade.improved else 'not improved'}, {done} of {len(grade.subtasks)} done"
    if grade.percentile is None:
        return None
    return medal_in_words(grade) or ("above median" if grade.above_median else "no medal")


def subtasks(grade: Grade) -> list[PlainRow]:
    """Returns a row for each sub-task of a grade, with a star on the primary one."""
    has_claims = any(each.claimed is not None for each in grade.subtasks)
    has_targets = any(each.ceiling is not None or each.record is not None for each in grade.subtasks)
    has_gaps = any(each.gap_closed is not None for each in grade.subtasks)
    rows = []
    for each in grade.subtasks:
        target = next((score for score in (each.ceiling, each.record, each.reference) if score is not None), None)
        cells = {
            "Sub-task": Note(f"{each.id} *" if each.primary else each.id),
            "Metric": MetricCell(each.metric, each.direction),
            "Claimed": Number(each.claimed) if has_claims else None,
            "Verified" if grade.trust == "verified" else "Reported": ScoreCell(each.score, each.sd, status=each.status),
            "Baseline": Number(each.baseline),
            "Target" if has_targets else "Withheld": Number(target),
            "Gap\nclosed": Number(each.gap_closed, "ratio") if has_gaps else None,
            "Norm.": None if has_targets else Number(each.normalised, "share"),
            "Improved": Flag(each.improved),
        }
        rows.append(PlainRow(cells))
    return rows


def checks(grade: Grade) -> list[PlainRow]:
    """Returns a row for each check of a grade's skills. A skill is named in the row of its first check."""
    rows = []
    for skill in grade.skills:
        for number, check in enumerate(skill.checks):
            passed = "" if check.total is None else f"{check.passed} of {check.total}"
            cells = {
                "Skill": Note("" if number else f"{skill.skill}: {Number(skill.score, 'share')}"),
                "Check": Note(check.title or check.kind),
                "Weight": Number(check.weight),
                "Score": Number(check.score, "share"),
                "Detail": Note(passed if check.gain is None else f"{check.gain:+.1%} over the baseline"),
            }
            rows.append(PlainRow(cells))
    return rows
