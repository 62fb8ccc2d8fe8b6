"""Runs and reports, for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from proctor.cli.common import resume_hint, say_lines, shown_path, tell
from proctor.cli.formatters import ARROWS, YES_NO, figure, share, standing
from proctor.cli.leaderboards import mean_of, print_leaderboards, stated
from proctor.cli.remarks import dollars, remarks_on, remarks_on_many
from proctor.cli.subtasks import print_details
from proctor.cli.tables import print_table
from proctor.core.text import SHOWN, counted, first_few
from proctor.records.folder import Run
from proctor.records.regrades import as_mended, unsettled_in_words
from proctor.records.result import RESULT, Attempt
from proctor.reports.figures import Group, Rate, Report, TaskSummary
from proctor.reports.measures import MEASURES
from proctor.reports.summary import summarise
from proctor.reports.tables.cells import one_line
from proctor.runner.funds import is_spent
from proctor.tasks.instances import STANDARD
from proctor.tasks.medal_noise import WITHIN_NOISE

_MOST_ROWS = 60
_MOST_IN_FULL = 3
_MOST_DAMAGED = 20


def print_run(run: Run) -> None:
    (run,) = as_mended([run])
    groups = [] if run.plan.shard else summarise([run], by=(), curves=False).groups
    print()
    if groups and len(run.attempts) > _MOST_ROWS:
        _print_tasks(*groups)
    else:
        headings = ["Task", ">Seed", "Ended", "Metric", ">Score", "Beats\ntrivial", "Standing"]
        if run.plan.models or any(each.cost for each in run.attempts):
            print_table([*headings, ">Cost"], ([*_attempt_row(each), dollars(each.cost)] for each in run.attempts))
        else:
            print_table(headings, map(_attempt_row, run.attempts))
    if len(run.attempts) == 1:
        print_details(run.attempts[0])
    for group in groups:
        if len(groups) > 1:
            print(f"\nThe {group.trust} results:")
        _print_rates(group)
        say_lines(["", *remarks_on(group)])
    say_lines(["", f"Submissions, code and logs are in {shown_path(run.path)}"])
    if run.plan.shard:
        print(f"This is shard {run.plan.shard}. `proctor merge` joins them all into a run that can be reported.")


def print_report(report: Report, by: Sequence[str] = ()) -> None:
    """`by` are the properties to break the figures down by."""
    if len(report.groups) > 1:
        print_leaderboards(report, by)
    if len(report.groups) > _MOST_IN_FULL:
        say_lines(remarks_on_many(report.groups))
        return
    for number, group in enumerate(report.groups):
        size = f"{counted(len(group.tasks), 'task')}, {counted(group.seeds, 'seed')}"
        extras = ", with hints" * group.hinted + f", instance {group.instance}" * (group.instance != STANDARD)
        extras += f", {group.trust}" * (group.trust != "verified" and not group.imported)
        how = "imported and self-reported" if group.imported else f"sandbox {group.sandbox}, network {group.network}"
        runs = first_few([shown_path(path) for path in group.runs[:SHOWN]], len(group.runs))
        say_lines([*["", ""] * bool(number), f"{group.label}: {size}, {how}{extras}", runs, ""])
        _print_tasks(group)
        _print_rates(group)
        for name in by:
            _print_breakdown(group, name)
        say_lines(["", *remarks_on(group)])


def tell_unfinished(*runs: Run, damaged: Mapping[Path, str] | None = None) -> None:
    """`damaged` are further runs, which could not be read."""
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


def _attempt_row(attempt: Attempt) -> list[str]:
    return [
        attempt.task,
        str(attempt.seed),
        attempt.ended or "not run",
        f"{attempt.metric} {ARROWS[attempt.direction]}",
        attempt.status if attempt.score is None and attempt.done else figure(attempt.score),
        YES_NO[attempt.beats_trivial],
        standing(attempt),
    ]


def _print_tasks(*groups: Group) -> None:
    rows = (_task_row(task) for group in groups for task in group.tasks)
    print_table(["Task", "Metric", ">Score", ">Trivial", ">Valid", "Standing"], rows)


def _task_row(task: TaskSummary) -> list[str]:
    score = figure(task.score.mean if task.score else None)
    if task.score and task.score.sem is not None:
        score += f" ± {task.score.sem:.2g}"
    places = []
    if task.leaderboard:
        places += [f"{count} {medal}" for medal, count in task.medals.items()] or ["no medal"]
        places[-1] += f" ({WITHIN_NOISE})" * bool(task.medals and task.medals_within_noise)
    if task.leak:
        places.append("known leak")
    if task.known_issue:
        places.append("known issue")
    if task.improved is not None:
        places.append(f"{task.improved} improved")
    if task.normalised:
        places.append(f"{share(task.normalised.mean)} of the withheld method")
    if task.unsettled:
        places.append(unsettled_in_words(task.unsettled))
    return [
        task.task,
        f"{task.metric} {ARROWS[task.direction]}",
        score,
        figure(task.trivial),
        f"{task.valid}/{task.attempts}",
        ", ".join(places) or "-",
    ]


def _print_rates(group: Group) -> None:
    rates = [(measure.label, name, group.rate(name)) for name, measure in MEASURES.items()]
    rates += [(f"Skill: {skill}", "", rate) for skill, rate in group.skills.items()]
    _print_rate_table(group, "", [row for row in rates if row[2].tasks], group.without_flagged)


def _print_breakdown(group: Group, name: str) -> None:
    measure = group.headline
    rows = [(value, measure, rates[measure]) for value, rates in group.by.get(name, {}).items() if measure in rates]
    if rows:
        _print_rate_table(group, f"{MEASURES[measure].label} by {name}", rows, {})
    else:
        print(f"\nNone of the tasks to which {measure} applies states its {stated(name)}.")


def _print_rate_table(
    group: Group, heading: str, rows: Sequence[tuple[str, str, Rate]], without_flagged: Mapping[str, Rate]
) -> None:
    """Each row is a label, a measure and its rate."""
    means = [mean_of(measure, rate) for _, measure, rate in rows]
    columns = {heading: [label for label, _, _ in rows]}
    columns[">Mean ± s.e." if group.seeds > 1 else ">Mean"] = list(map(str, means))
    if any(mean.low is not None for mean in means):
        columns[">95% interval"] = [str(mean.interval) for mean in means]
    columns["Of"] = [counted(rate.tasks, "task") for _, _, rate in rows]
    if without_flagged:
        columns[">Without flagged"] = [str(mean_of(name, without_flagged.get(name))) for _, name, _ in rows]
    if group.unsettled:
        columns["Not ranked"] = [unsettled_in_words(group.unsettled)] * len(rows)
    print()
    print_table(list(columns), zip(*columns.values(), strict=True))
