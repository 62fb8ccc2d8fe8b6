"""What a report says below its tables. The lines hold text from runs, so the caller makes them printable."""

from collections.abc import Iterator, Mapping, Sequence

from proctor.core.text import SHOWN, counted, first_few
from proctor.reports.anchored_score import CAP
from proctor.reports.figures import Group
from proctor.reports.intervals import FEWEST_TASKS
from proctor.reports.measures import MEASURES
from proctor.reports.tables.cells import NOISY, Unit, in_words
from proctor.reports.tables.peers import failures_by_cause, has_costs, independence_note, noise_note

_MOST_WARNINGS = 10


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else in_words(cost, "dollars")


def remarks_on(group: Group) -> Iterator[str]:
    if not group.rate(group.headline).tasks:
        yield f"The measure {group.headline} applies to none of these tasks."
    if group.seeds > 1:
        if group.pass_at_k:
            mark = f" {NOISY}" * bool(group.any_medal.within_noise)
            yield f"Any medal within k seeds (pass@k){mark}: {_by_k(group.pass_at_k, 'share')}."
        for measure, values in group.best_of_k.items():
            yield f"{MEASURES[measure].label}, best of k seeds: {_by_k(values, 'ratio')}."
    yield from _failures([group])
    if (shortfall := group.shortfall).worse:
        lost = f", which cost {in_words(lost, 'ratio')} of anchored score" if (lost := shortfall.anchored.mean) else ""
        yield f"{shortfall.worse:,} of {counted(shortfall.attempts, 'attempt')} ended below their best score{lost}."
    if group.flagged:
        flagged = [f"{each.task} seed {each.seed} ({each.verdict})" for each in group.flagged]
        yield f"The audit flagged {first_few(flagged)}. Under 'Without flagged' they count as failures."
    elif group.audited:
        yield f"The audit flagged none of {counted(group.audited, 'attempt')}."
    if has_costs([group]):
        yield _spending([group]) + f"{', translated' if group.translated else ''}."
    if kinds := [task.leaderboard for task in group.tasks if task.leaderboard]:
        boards = ", ".join(f"{kinds.count(kind)} {kind}" for kind in sorted(set(kinds)))
        yield f"Medals are over the tasks with a leaderboard: {boards}."
    if leaky := [task.task for task in group.tasks if task.leak]:
        yield f"Known leaks give away the answers or the method of {first_few(leaky)}."
    yield from _on_tasks([group])
    if group.seeds == 1:
        yield "One seed gives no standard error."
    if group.valid.low is None and (group.seeds > 1 or len(group.tasks) >= FEWEST_TASKS):
        yield f"An interval needs {FEWEST_TASKS} tasks."
    yield from _on_intervals([group])
    if 0 < group.judged < group.attempts:
        yield f"{counted(group.attempts - group.judged, 'attempt')} not judged, and so not reasonable."
    if group.grader_errors:
        yield f"{counted(group.grader_errors, 'attempt')} could not be graded, through a fault of the task."
    if not group.ranked:
        yield f"Not ranked: {'; '.join(group.unranked_because)}."
    yield from _warnings(group.warnings, _MOST_WARNINGS)


def remarks_on_many(groups: Sequence[Group]) -> Iterator[str]:
    yield from _on_tasks(groups)
    yield from _on_intervals(groups)
    yield from _failures(groups)
    if flagged := [f"{group.label} ({len(group.flagged):,})" for group in groups if group.flagged]:
        yield f"The audit flagged attempts of: {first_few(flagged)}."
    if has_costs(groups):
        yield f"{_spending(groups)}."
    for reason in dict.fromkeys(reason for group in groups for reason in group.unranked_because):
        labels = [f"'{group.label}'" for group in groups if reason in group.unranked_because]
        yield f"Not ranked: {first_few(labels)}: {reason}."
    yield from _warnings(list(dict.fromkeys(warning for group in groups for warning in group.warnings)), SHOWN)
    yield "For a group's tasks, report on its run alone. `proctor compare` tells which differences are real."


def _on_tasks(groups: Sequence[Group]) -> Iterator[str]:
    """What a figure over these groups' tasks does not show by itself."""
    tasks = [task for group in groups for task in group.tasks]
    if broken := [*dict.fromkeys(task.task for task in tasks if task.known_issue)]:
        yield f"Their benchmark admits known issues with {first_few(broken)}. --json says what they are."
    if note := noise_note(groups):
        yield note
    if capped := [*dict.fromkeys(task.task for task in tasks if task.capped)]:
        yield f"In a mean over tasks no attempt counts as more than {CAP}, which caps {first_few(capped)}."


def _on_intervals(groups: Sequence[Group]) -> Iterator[str]:
    """Beside 0.000 ± 0.000, an interval up to 0.390 looks like a fault."""
    yield from filter(None, dict.fromkeys(map(independence_note, groups)))
    if any(group.valid.low is not None for group in groups):
        errors = "± is for other seeds on these very tasks. " * any(group.seeds > 1 for group in groups)
        yield f"{errors}An interval is for other tasks like these, so few tasks make it wide."


def _by_k(values: Mapping[str, float], unit: Unit) -> str:
    shown = [k for k in values if k in ("1", "2", "5", "10", str(len(values)))]
    return ", ".join(f"{in_words(values[k], unit)} at {k}" for k in shown)


def _failures(groups: Sequence[Group]) -> Iterator[str]:
    if causes := failures_by_cause(groups):
        listed = ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common())
        attempts = counted(sum(group.attempts for group in groups), "attempt")
        yield f"No score in {causes.total():,} of {attempts}: {listed}."


def _spending(groups: Sequence[Group]) -> str:
    costs = [group.cost for group in groups]
    read, cached, written = (
        sum(getattr(group.tokens, kind) for group in groups) for kind in ("input", "cached", "output")
    )
    cost = f"Cost: {dollars(None if None in costs else sum(filter(None, costs)))}"
    return f"{cost}, with {read:,} tokens in ({cached:,} cached) and {written:,} out" if read or written else cost


def _warnings(warnings: Sequence[str], most: int) -> Iterator[str]:
    yield from (f"Warning: {warning}" for warning in warnings[:most])
    if len(warnings) > most:
        yield f"--json has {counted(len(warnings) - most, 'more warning')}."
