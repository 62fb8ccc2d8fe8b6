"""Comparisons of runs, for the terminal."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from proctor.cli.common import say, say_lines
from proctor.cli.formatters import p_in_words
from proctor.cli.tables import print_rows
from proctor.core.grouping import grouped
from proctor.core.text import counted
from proctor.reports.differences import Comparison, Difference, TaskDifference
from proctor.reports.measures import MEASURES
from proctor.reports.tables.model import (
    Count,
    Figure,
    IntervalCell,
    Note,
    Number,
    PlainRow,
    TableCell,
    Text,
    Unit,
    in_words,
    unit_of,
)
from proctor.reports.tables.remarks import by_reason

_MOST_DIFFERENCES = 15
_MOST_TASKS = 24
_MOST_REMARKS = 12
_LEADS = {"Ahead of": 1, "Not distinguishable from": 0, "Behind": -1}


def print_comparison(comparison: Comparison) -> None:
    differences = comparison.differences
    tests = sum(each.p_value is not None for each in differences)
    if len(differences) > _MOST_DIFFERENCES:
        _print_standings(comparison)
    else:
        pairs = grouped(((each.first, each.second), each) for each in differences)
        for pair in pairs.values():
            _print_pair(pair, is_corrected=tests > 1)
            if len(pairs) == 1:
                _print_task_differences(pair[0])
    remarks = [f"The p-values are corrected for {tests} tests, by Holm's method."] * (tests > 1)
    # Warnings go first, since the list is cut short.
    remarks += [f"Warning: {warning}" for each in differences for warning in each.warnings]
    remarks += [
        f"{counted(each.within_noise, 'medal')} of '{each.first}' and '{each.second}' within noise, in {each.measure}."
        for each in differences
        if each.within_noise
    ]
    remarks += [f"Left out: {'; '.join(by_reason(each.left_out))}." for each in differences if each.left_out]
    remarks = list(dict.fromkeys([*remarks, *comparison.notes]))
    say_lines(remarks[:_MOST_REMARKS])
    if len(remarks) > _MOST_REMARKS:
        say(f"--json has {counted(len(remarks) - _MOST_REMARKS, 'more remark')}.")


def _print_pair(differences: Sequence[Difference], *, is_corrected: bool) -> None:
    rows = []
    for each in differences:
        unit = unit_of(each.measure)
        cells = {
            "": Text(MEASURES[each.measure].label),
            **_sides(each.first_mean, each.second_mean, each.estimate, unit),
            "95% interval": IntervalCell(each.low, each.high, unit),
            "Corrected\np" if is_corrected else "p": Figure(p_in_words(each.p_corrected)),
            "Tasks won/\ntied/lost": Figure(f"{each.wins}/{each.ties}/{each.losses}"),
        }
        rows.append(PlainRow(cells))
    say_lines([f"A: {differences[0].first}", f"B: {differences[0].second}", ""])
    print_rows(rows)
    print()
    say_lines(f"{MEASURES[each.measure].label}: " * (len(differences) > 1) + each.verdict for each in differences)
    print()


def _print_task_differences(difference: Difference) -> None:
    tasks, unit = difference.tasks, unit_of(difference.measure)
    if len(tasks) > _MOST_TASKS:
        tasks = _by_family(tasks)
    count = len(tasks)
    if count > _MOST_TASKS:
        tasks = sorted((task for task in tasks if task.difference), key=lambda task: -abs(task.difference))
        tasks = tasks[:_MOST_TASKS]
    if count == 1 or not tasks:
        return
    heading = f"{MEASURES[difference.measure].label} by task"
    tasks = sorted(tasks, key=lambda task: -task.difference)
    print_rows([PlainRow({heading: Note(t.task), **_sides(t.first, t.second, t.difference, unit)}) for t in tasks])
    if len(tasks) < count:
        print(f"These are the {len(tasks)} that differ most. --json has all {len(difference.tasks)}.")
    print()


def _by_family(tasks: Sequence[TaskDifference]) -> list[TaskDifference]:
    """Replaces the draws of each family with their mean, since those that differ most are only the luckiest."""
    rows = [task for task in tasks if not task.family]
    for family, draws in grouped((task.family, task) for task in tasks if task.family).items():
        means = {name: fmean(getattr(each, name) for each in draws) for name in ("first", "second", "difference")}
        rows.append(TaskDifference(task=f"{family} ({counted(len(draws), 'draw')})", **means))
    return rows


def _sides(first: float, second: float, difference: float, unit: Unit) -> dict[str, TableCell]:
    signed = "+" * (difference > 0) + in_words(difference, unit)
    return {"A": Number(first, unit), "B": Number(second, unit), "A - B": Figure(signed)}


def _print_standings(comparison: Comparison) -> None:
    """Prints a row for each group, where a row for each pair would be too many."""
    for measure, differences in grouped((each.measure, each) for each in comparison.differences).items():
        leads: dict[str, list[int]] = defaultdict(list)
        for each in differences:
            lead = each.distinguishable * (1 if each.estimate > 0 else -1)
            leads[each.first].append(lead)
            leads[each.second].append(-lead)
        rows = []
        for label in sorted(leads, key=lambda label: -sum(leads[label])):
            counts = {heading: Count(leads[label].count(lead)) for heading, lead in _LEADS.items()}
            rows.append(PlainRow({MEASURES[measure].label: Note(label), **counts}))
        print_rows(rows)
        print()
    print("Name fewer runs to see each difference, or add --json.")
