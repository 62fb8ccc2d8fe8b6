"""Groups side by side, for the terminal."""

from collections import Counter
from collections.abc import Sequence

from proctor.cli.remarks import dollars
from proctor.cli.tables import print_table
from proctor.core.text import counted
from proctor.records.regrades import unsettled_in_words
from proctor.reports.figures import Group, Rate, Report
from proctor.reports.measures import MEASURES
from proctor.reports.rates import in_order
from proctor.reports.tables.cells import Mean, in_words, shortened, unit_of
from proctor.reports.tables.peers import (
    conditions_in_words,
    cost_per_attempt,
    differing_conditions,
    gaps_of,
    has_costs,
    peers_of,
    rank_of,
)

_MOST_COLUMNS = 6


def mean_of(measure: str, rate: Rate | None) -> Mean:
    return Mean.of(rate, unit_of(measure))


def print_leaderboards(report: Report, by: Sequence[str]) -> None:
    """One for each set of tasks, since figures over other tasks cannot be ranked together."""
    groups, boards = report.groups, peers_of(report)
    if len(boards) > 3 and len(groups) < 2 * len(boards):
        _print_unrelated(groups)
        if by:
            print("For a breakdown, name runs that have the same tasks, or use --export.\n")
        return
    for board in boards.values():
        _print_board(board, is_alone=len(boards) == 1)
        for name in by:
            _print_breakdown(board, name)


def _print_board(groups: Sequence[Group], *, is_alone: bool) -> None:
    measure, tasks = groups[0].headline, groups[0].tasks
    columns: dict[str, list[str]] = {
        ">#": [str(rank_of(group, groups) or "-") for group in groups],
        "Agent": [shortened(group.label) for group in groups],
        f">{MEASURES[measure].label}": [str(mean_of(measure, group.rate(measure))) for group in groups],
        ">95% interval": [str(mean_of(measure, group.rate(measure)).interval) for group in groups],
    }
    if any(group.flagged for group in groups):
        unflagged = [mean_of(measure, group.without_flagged.get(measure)) for group in groups]
        columns[">Without\nflagged"] = [in_words(each.mean, each.unit) for each in unflagged]
    columns[">Valid"] = columns.get(">Valid") or [in_words(group.valid.mean, "share") for group in groups]
    columns[">Seeds"] = [str(group.seeds) for group in groups]
    if has_costs(groups):
        columns[">Cost per\nattempt"] = [
            "* " * bool(group.on_frontier) + dollars(cost_per_attempt(group)) for group in groups
        ]
    columns |= _caveats(groups)
    counts, covered = counted(len(tasks), "task"), groups[0].rate(measure).tasks
    which = "" if is_alone else f" ({shortened(', '.join(task.task for task in tasks), 50)})"
    print(f"On {counts}{which}" + f"; {measure} applies to {covered}" * (covered != len(tasks)) + ":\n")
    print_table(list(columns), zip(*columns.values(), strict=True))
    if has_costs(groups) and any(group.on_frontier for group in groups):
        print("* is on the frontier: no other is both as cheap and as good.")
    print()


def _caveats(groups: Sequence[Group]) -> dict[str, list[str]]:
    """The columns that say why figures which stand together may not be alike. An empty one is left out."""
    columns = {
        "Not ranked": [unsettled_in_words(each.unsettled) or "; ".join(each.unranked_because) for each in groups],
        "Conditions that differ": [conditions_in_words(differing_conditions(group, groups)) for group in groups],
    }
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def _print_unrelated(groups: Sequence[Group]) -> None:
    print("Few of these groups have the same tasks, so they are not ranked:\n")
    caveats = _caveats(groups)
    print_table(
        ["Agent", "On", "Measure", ">Mean", ">95% interval", ">Valid", *caveats],
        (
            [
                shortened(group.label),
                counted(len(group.tasks), "task") if len(group.tasks) > 1 else group.tasks[0].task,
                MEASURES[group.headline].label,
                str(mean := mean_of(group.headline, group.rate(group.headline))),
                str(mean.interval),
                in_words(group.valid.mean, "share"),
                *(cells[row] for cells in caveats.values()),
            ]
            for row, group in enumerate(groups)
        ),
    )
    print()


def _print_breakdown(groups: Sequence[Group], name: str) -> None:
    measure = groups[0].headline
    kinds = [group.by.get(name, {}) for group in groups]
    sizes = Counter(
        {value: rates[measure].tasks for each in kinds for value, rates in each.items() if measure in rates}
    )
    if not sizes:
        print(f"None of the tasks to which {measure} applies states its {stated(name)}.\n")
        return
    values = in_order(value for value, _ in sizes.most_common(_MOST_COLUMNS))
    headings = [f">{shortened(value, 24)}\n{counted(sizes[value], 'task')}" for value in values]
    print_table(
        [f"{MEASURES[measure].label} by {name}", *headings],
        (
            [
                shortened(group.label) + gaps_of(group),
                *(str(mean_of(measure, own.get(value, {}).get(measure))) for value in values),
            ]
            for group, own in zip(groups, kinds, strict=True)
        ),
    )
    if len(sizes) > len(values):
        print(f"These are the {len(values)} commonest of {len(sizes)}. --export has them all.")
    print()


def stated(name: str) -> str:
    return "date" if name in ("year", "training_cutoff") else name
