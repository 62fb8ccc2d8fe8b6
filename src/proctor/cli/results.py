"""Runs and reports, for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from proctor.cli.common import resume_hint, say_lines, shown_path, tell
from proctor.cli.subtasks import print_details
from proctor.cli.tables import print_rows
from proctor.core.text import SHOWN, counted, first_few, one_line
from proctor.records.folder import Run
from proctor.records.processor_conditions import PROCESSOR, SPEED
from proctor.records.regrades import with_fixed_grades
from proctor.records.result import RESULT
from proctor.reports.figures import Group, Report
from proctor.reports.summary import summarise
from proctor.reports.tables import screen_tables
from proctor.reports.tables.columns import task_row
from proctor.reports.tables.model import shortened
from proctor.reports.tables.peers import has_costs, peers_of
from proctor.reports.tables.remarks import FRONTIER, MILESTONES, remarks_on, remarks_on_many
from proctor.runner.funds import is_spent
from proctor.tasks.instances import STANDARD

_MOST_ROWS = 60
_MOST_COLUMNS = 6
_MOST_IN_FULL = 3
_MOST_DAMAGED = 20


def print_run(run: Run) -> None:
    (run,) = with_fixed_grades([run])
    groups = [] if run.plan.shard else summarise([run], by=(), curves=False).groups
    print()
    if groups and len(run.attempts) > _MOST_ROWS:
        _print_tasks(*groups)
    else:
        print_rows(screen_tables.attempts(run))
    if len(run.attempts) == 1:
        print_details(run.attempts[0])
    for group in groups:
        if len(groups) > 1:
            print(f"\nThe {group.trust} results:")
        _print_rates(group)
    say_lines(["", f"Submissions, code and logs are in {shown_path(run.path)}"])
    if run.plan.shard:
        print(f"This is shard {run.plan.shard}. `proctor merge` joins them all into a run that can be reported.")


def print_report(report: Report, by: Sequence[str] = ()) -> None:
    """Prints a report, with a breakdown for each task property in `by`."""
    if len(report.groups) > 1:
        _print_leaderboards(report, by)
    if len(report.groups) > _MOST_IN_FULL:
        say_lines(remarks_on_many(report.groups))
        return
    for number, group in enumerate(report.groups):
        size = f"{counted(len(group.tasks), 'task')}, {counted(group.seeds, 'seed')}"
        extras = ", with hints" * group.hinted + f", instance {group.instance}" * (group.instance != STANDARD)
        extras += f", {group.trust}" * (group.trust != "verified" and not group.imported)
        effort = group.conditions.get("reasoning effort")
        extras += f", reasoning effort {effort}" * bool(effort and "reasoning effort" not in group.label)
        how = "imported and self-reported" if group.imported else f"sandbox {group.sandbox}, network {group.network}"
        runs = first_few([shown_path(path) for path in group.runs[:SHOWN]], len(group.runs))
        say_lines([*["", ""] * bool(number), f"{group.label}: {size}, {how}{extras}", runs, *_machine(group), ""])
        _print_tasks(group)
        _print_rates(group, by)


def _machine(group: Group) -> list[str]:
    said = [f"{name} {group.conditions[name]}" for name in (PROCESSOR, SPEED) if name in group.conditions]
    return [", ".join(said)] if said else []


def tell_unfinished(*runs: Run, damaged: Mapping[Path, str] | None = None) -> None:
    """Tells the user of running, unfinished and damaged attempts, and of the unreadable runs in `damaged`."""
    for run in [run for run in runs if run.is_running][:SHOWN]:
        done = sum(attempt.done for attempt in run.attempts)
        tell(f"\n{shown_path(run.path)} is running: {done:,} of {counted(len(run.attempts), 'attempt')} done.")
    stopped = [run for run in runs if not run.is_running and not run.complete]
    if unfinished := [attempt for run in stopped for attempt in run.attempts if not attempt.done]:
        faults = Counter(each.detail for each in unfinished if each.ended == "infrastructure" and not each.damage)
        resumable = [run for run in stopped if not run.plan.agent.remote]
        hints = [resume_hint(run.path) + " --run-budget USD" * is_spent(run) for run in resumable]
        more = [f"The same goes for {counted(len(hints) - SHOWN, 'more run')}."] * (len(hints) > SHOWN)
        lines = [f"\n{counted(len(unfinished), 'attempt')} without a result.", *list(faults)[:SHOWN], *hints[:SHOWN]]
        tell("\n".join([*lines, *more]))
    results = {each.path: each.damage for run in runs for each in run.attempts if each.damage and not each.done}
    tell_damaged({**(damaged or {}), **results})
    if any(RESULT in damage for damage in results.values()):
        tell("If there is no copy of a result, delete the file to have the attempt graded again.")


def tell_damaged(damaged: Mapping[Path, str]) -> None:
    if damaged:
        named = [f"  {one_line(problem)[:500]}" for problem in list(damaged.values())[:_MOST_DAMAGED]]
        more = [f"  --json names {len(damaged) - len(named):,} more."] * (len(damaged) > len(named))
        tell("\n".join(["\nDamaged:", *named, *more]))


def _print_tasks(*groups: Group) -> None:
    names = "task metric score trivial valid standing"
    tasks = [(group, task) for group in groups for task in group.tasks]
    if len(tasks) > _MOST_ROWS and (families := screen_tables.families(groups)):
        print_rows(families)
        tasks = [(group, task) for group, task in tasks if not task.family]
        print("--json and --export have each draw." + "\n" * bool(tasks))
    if tasks:
        print_rows([task_row(group, task, names) for group, task in tasks])


def _print_milestones(groups: Sequence[Group]) -> None:
    if rows := screen_tables.milestones(groups):
        print()
        print_rows(rows)
        say_lines([MILESTONES])


def _print_rates(group: Group, by: Sequence[str] = ()) -> None:
    print()
    print_rows(screen_tables.rates(group))
    for name in by:
        print()
        if rows := screen_tables.headline_by(group, name):
            print_rows(rows)
        else:
            print(_not_stated(group, name))
    if group.attempts > 1:
        _print_milestones([group])
    say_lines(["", *remarks_on(group)])


def _print_leaderboards(report: Report, by: Sequence[str]) -> None:
    """Prints a leaderboard for each task set, since figures over different tasks cannot be ranked together."""
    boards = peers_of(report)
    if len(boards) > 3 and len(report.groups) < 2 * len(boards):
        print("Few of these groups have the same tasks, so they are not ranked:\n")
        print_rows(screen_tables.unrelated(report.groups))
        print("\nFor a breakdown, name runs that have the same tasks, or use --export.\n" if by else "")
        return
    for groups in boards.values():
        measure, tasks = groups[0].headline, groups[0].tasks
        title = f"On {counted(len(tasks), 'task')}"
        if len(boards) > 1:
            title += f" ({shortened(', '.join(task.task for task in tasks), 50)})"
        if groups[0].rate(measure).tasks != len(tasks):
            title += f"; {measure} applies to {groups[0].rate(measure).tasks}"
        print(f"{title}:\n")
        print_rows(screen_tables.leaderboard(groups))
        if has_costs(groups) and any(group.on_frontier for group in groups):
            print(f"* {FRONTIER}")
        if len(report.groups) > _MOST_IN_FULL:
            _print_milestones(groups)
        print()
        for name in by:
            rows, values = screen_tables.groups_by(groups, name, _MOST_COLUMNS)
            if values:
                print_rows(rows)
            else:
                print(_not_stated(groups[0], name))
            if values > _MOST_COLUMNS:
                print(f"These are the {_MOST_COLUMNS} commonest of {values}. --export has them all.")
            print()


def _not_stated(group: Group, name: str) -> str:
    missing = "date" if name in ("year", "training_cutoff") else name
    return f"None of the tasks to which {group.headline} applies states its {missing}."
