"""Comparisons of runs, for the terminal."""

from collections import Counter
from collections.abc import Sequence

from proctor.cli.common import say, say_lines
from proctor.cli.formatters import p_in_words
from proctor.cli.tables import print_table
from proctor.core.text import counted
from proctor.reports.differences import Comparison, Difference
from proctor.reports.measures import MEASURES
from proctor.reports.tables.cells import IntervalCell, in_words, unit_of
from proctor.reports.tables.remarks import by_reason

_MOST_DIFFERENCES = 15
_MOST_TASKS = 24
_MOST_REMARKS = 12


def print_comparison(comparison: Comparison) -> None:
    differences = comparison.differences
    tests = sum(each.p_value is not None for each in differences)
    if len(differences) > _MOST_DIFFERENCES:
        _print_standings(comparison)
    else:
        pairs: dict[tuple[str, str], list[Difference]] = {}
        for each in differences:
            pairs.setdefault((each.first, each.second), []).append(each)
        for pair in pairs.values():
            _print_pair(pair, is_corrected=tests > 1)
            if len(pairs) == 1:
                _print_task_differences(pair[0])
    remarks = [f"The p-values are corrected for {tests} tests, by Holm's method."] * (tests > 1)
    remarks += [
        f"Warning: {warning}" for each in differences for warning in each.warnings
    ]  # first, since the list is cut short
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
    def row(each: Difference) -> list[str]:
        unit = unit_of(each.measure)
        return [
            MEASURES[each.measure].label,
            *(in_words(mean, unit) for mean in (each.first_mean, each.second_mean)),
            _signed(each.estimate, each.measure),
            str(IntervalCell(each.low, each.high, unit)),
            p_in_words(each.p_corrected),
            f"{each.wins}/{each.ties}/{each.losses}",
        ]

    say_lines([f"A: {differences[0].first}", f"B: {differences[0].second}", ""])
    p_heading = ">Corrected\np" if is_corrected else ">p"
    print_table(["", ">A", ">B", ">A - B", ">95% interval", p_heading, ">Tasks won/\ntied/lost"], map(row, differences))
    print()
    say_lines(f"{MEASURES[each.measure].label}: " * (len(differences) > 1) + each.verdict for each in differences)
    print()


def _print_task_differences(difference: Difference) -> None:
    tasks, unit = difference.tasks, unit_of(difference.measure)
    if len(tasks) > _MOST_TASKS:
        tasks = sorted((task for task in tasks if task.difference), key=lambda task: -abs(task.difference))
        tasks = tasks[:_MOST_TASKS]
    if len(difference.tasks) == 1 or not tasks:
        return
    print_table(
        [f"{MEASURES[difference.measure].label} by task", ">A", ">B", ">A - B"],
        (
            [
                each.task,
                in_words(each.first, unit),
                in_words(each.second, unit),
                _signed(each.difference, difference.measure),
            ]
            for each in sorted(tasks, key=lambda task: -task.difference)
        ),
    )
    if len(tasks) < len(difference.tasks):
        print(f"These are the {len(tasks)} that differ most. --json has all {len(difference.tasks)}.")
    print()


def _print_standings(comparison: Comparison) -> None:
    """Prints a row for each group, where a row for each pair would be too many."""
    for measure in dict.fromkeys(each.measure for each in comparison.differences):
        counts: dict[str, Counter[int]] = {}
        for each in (each for each in comparison.differences if each.measure == measure):
            lead = each.distinguishable * (1 if each.estimate > 0 else -1)
            counts.setdefault(each.first, Counter())[lead] += 1
            counts.setdefault(each.second, Counter())[-lead] += 1
        ordered = sorted(counts, key=lambda label: counts[label][-1] - counts[label][1])
        print_table(
            [MEASURES[measure].label, ">Ahead of", ">Not distinguishable from", ">Behind"],
            ([label, *(str(counts[label][lead]) for lead in (1, 0, -1))] for label in ordered),
        )
        print()
    print("Name fewer runs to see each difference, or add --json.")


def _signed(value: float, measure: str) -> str:
    return "+" * (value > 0) + in_words(value, unit_of(measure))
