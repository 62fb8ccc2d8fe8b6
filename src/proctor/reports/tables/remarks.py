"""The notes below tables and charts. They hold text from runs, which each renderer must escape."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from proctor.core.grouping import grouped
from proctor.core.text import SHOWN, counted, first_few
from proctor.core.units import total_cost
from proctor.records.grade import Grade
from proctor.reports.figures import Group
from proctor.reports.intervals import FEWEST_TASKS
from proctor.reports.measures import MEASURES
from proctor.reports.tables.model import NOISY, Cost, Unit, in_words, shortened
from proctor.reports.tables.peers import UNRANKED, conditions_in_words, differing, failures_by_cause, has_costs
from proctor.tasks.gaps import CAP

ONE_SEED = "One seed gives no standard error."
CAPPED = f"In a mean over tasks no attempt counts as more than {CAP}"
MILESTONES = (
    "A median is over all attempts, and there is none unless half got there. "
    "A figure per success includes what the others spent."
)
FRONTIER = "An agent is on the frontier if no other ranked one is both as cheap and as good."
MEANINGS = {
    "any_medal": "The share of attempts that win a medal, over the tasks that have a leaderboard.",
    "gap_closed": (
        "Gap closed is 0 at the baseline or below, and 1 at the ceiling, or else the record, or else a research "
        f"task's withheld method, where it is capped at {CAP}."
    ),
    "anchored": "An anchored score is 0 at the trivial anchor and 1 at the reference.",
    "normalised": "A normalised score is 1 at the withheld method.",
    "percentile": "The percentage of a task's leaderboard that a score beats.",
    "valid": "The share of attempts whose submission could be scored.",
}
_OVER_DRAWS = (
    f"An interval over fewer than {FEWEST_TASKS} families is for further draws of those, and says nothing of others."
)
_MOST_WARNINGS = 10


def remarks_on(group: Group) -> Iterator[str]:
    """Yields every remark on one group, for the terminal."""
    if not group.rate(group.headline).tasks:
        yield f"The measure {group.headline} applies to none of these tasks."
    if group.seeds > 1:
        if group.pass_at_k:
            mark = f" {NOISY}" * bool(group.any_medal.within_noise)
            yield f"Any medal within k seeds (pass@k){mark}: {_by_k(group.pass_at_k, 'share')}."
        for measure, values in group.best_of_k.items():
            yield f"{MEASURES[measure].label}, best of k seeds: {_by_k(values, 'ratio')}."
    yield from _failures([group])
    if group.shortfall.worse:
        yield shortfall_note(group)
    if group.flagged:
        flagged = [f"{each.task} seed {each.seed} ({each.verdict})" for each in group.flagged]
        yield f"The audit flagged {first_few(flagged)}. Under 'Without flagged' they count as failures."
    elif group.audited:
        yield f"The audit flagged none of {counted(group.audited, 'attempt')}."
    if has_costs([group]):
        yield _spending([group]) + ", translated" * group.translated + ", bridged" * group.bridged + "."
    if any(task.leaderboard for task in group.tasks):
        yield f"Medals are over the tasks with a leaderboard. {leaderboards_note(group)}"
    if note := leaks_note(group):
        yield f"{note} They give away the answers or the method."
    yield from _on_tasks([group])
    if group.seeds == 1:
        yield ONE_SEED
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
    """Yields a summary of the remarks on groups that are too many to print one by one."""
    yield from _on_tasks(groups)
    yield from _on_intervals(groups)
    yield from _failures(groups)
    if flagged := [f"{group.label} ({len(group.flagged):,})" for group in groups if group.flagged]:
        yield f"The audit flagged attempts of: {first_few(flagged)}."
    if has_costs(groups):
        yield f"{_spending(groups)}."
    for reason, labels in grouped((why, f"'{g.label}'") for g in groups for why in g.unranked_because).items():
        yield f"Not ranked: {first_few(labels)}: {reason}."
    yield from _warnings(list(dict.fromkeys(warning for group in groups for warning in group.warnings)), SHOWN)
    yield "For a group's tasks, report on its run alone. `proctor compare` tells which differences are real."


def _on_tasks(groups: Sequence[Group]) -> Iterator[str]:
    """Yields the caveats of single tasks, which a mean over tasks would hide."""
    tasks = [task for group in groups for task in group.tasks]
    if note := issues_note(groups):
        yield f"{note} Their benchmark admits them, and --json says what they are."
    if note := noise_note(groups):
        yield note
    if capped := [*dict.fromkeys(task.task for task in tasks if task.capped)]:
        yield f"{CAPPED}, which caps {first_few(capped)}."


def _on_intervals(groups: Sequence[Group]) -> Iterator[str]:
    """Explains the intervals, since a wide one beside a standard error of 0 looks like a bug."""
    yield from filter(None, dict.fromkeys(map(independence_note, groups)))
    if intervals := [group.valid for group in groups if group.valid.low is not None]:
        errors = ["± is for other seeds on these very tasks."] * any(group.seeds > 1 for group in groups)
        if not all(rate.over_draws for rate in intervals):
            errors.append("An interval is for other tasks like these, so few tasks make it wide.")
        yield from filter(None, [" ".join(errors)])


def _by_k(values: Mapping[str, float], unit: Unit) -> str:
    shown = [k for k in values if k in ("1", "2", "5", "10", str(len(values)))]
    return ", ".join(f"{in_words(values[k], unit)} at {k}" for k in shown)


def _failures(groups: Sequence[Group]) -> Iterator[str]:
    if causes := failures_by_cause(groups):
        listed = ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common())
        attempts = counted(sum(group.attempts for group in groups), "attempt")
        yield f"No score in {causes.total():,} of {attempts}: {listed}."


def _spending(groups: Sequence[Group]) -> str:
    read = sum(group.tokens.input for group in groups)
    cached = sum(group.tokens.cached for group in groups)
    written = sum(group.tokens.output for group in groups)
    cost = f"Cost: {Cost(total_cost(group.cost for group in groups))}"
    return f"{cost}, with {read:,} tokens in ({cached:,} cached) and {written:,} out" if read or written else cost


def _warnings(warnings: Sequence[str], most: int) -> Iterator[str]:
    yield from (f"Warning: {warning}" for warning in warnings[:most])
    if len(warnings) > most:
        yield f"--json has {counted(len(warnings) - most, 'more warning')}."


def shortfall_note(group: Group) -> str:
    shortfall = group.shortfall
    said = f"{shortfall.worse:,} of {counted(shortfall.attempts, 'attempt')} ended below their best score"
    lost = shortfall.anchored.mean
    return f"{said}, which cost {in_words(lost, 'ratio')} of anchored score." if lost else f"{said}."


def leaderboards_note(group: Group) -> str:
    kinds = Counter(task.leaderboard for task in group.tasks if task.leaderboard)
    return f"Leaderboards: {', '.join(f'{count} {kind}' for kind, count in sorted(kinds.items()))}."


def leaks_note(group: Group) -> str:
    tasks = [task.task for task in group.tasks if task.leak]
    return f"Known leaks: {first_few(tasks)}." if tasks else ""


def issues_note(groups: Sequence[Group]) -> str:
    tasks = dict.fromkeys(task.task for group in groups for task in group.tasks if task.known_issue)
    return f"Known issues: {first_few([*tasks])}." if tasks else ""


def condition_notes(groups: Sequence[Group]) -> list[str]:
    """Returns a sentence for each set of differing conditions, which names the groups that ran under it."""
    holders: dict[str, list[str]] = {}
    known = [group for group in groups if not group.imported]
    for group in known:
        if own := differing(group.conditions, [each.conditions for each in known]):
            holders.setdefault(conditions_in_words(own), []).append(shortened(group.label))
    return [f"Conditions ({', '.join(labels)}): {words}." for words, labels in holders.items()]


def noise_note(groups: Sequence[Group]) -> str:
    """Explains the mark on a medal rate. Empty if these groups won no medal within the noise."""
    tasks = dict.fromkeys(task.task for g in groups for task in g.tasks if task.medals and task.medals_within_noise)
    if not tasks:
        return ""
    return f"{NOISY} counts medals within noise: thresholds are within the test set's noise on {first_few([*tasks])}."


def independence_note(group: Group) -> str:
    """Says that tasks are related. Empty if none are, or if the tasks are too few for an interval anyway."""
    tasks, independent = group.valid.tasks, group.valid.independent_tasks
    if group.valid.over_draws:
        return _OVER_DRAWS
    notes = []
    if independent < tasks and tasks >= FEWEST_TASKS:
        shared = "their data or family" if any(task.family for task in group.tasks) else "their data"
        notes.append(
            f"In an interval, tasks that share {shared} count as one, so these {tasks:,} count as {independent:,}."
        )
    parts = [rate for values in group.by.values() for rates in values.values() for rate in rates.values()]
    if any(rate.over_draws for rate in [*map(group.rate, MEASURES), *parts]):
        notes.append(_OVER_DRAWS)
    return " ".join(notes)


def describe_tasks(group: Group) -> str:
    return f"{counted(len(group.tasks), 'task')}, {group.trust}, task set {group.task_set}"


def caveats(groups: Sequence[Group]) -> list[str]:
    """Returns each distinct caveat once, with the groups that it applies to."""
    holders = grouped((caveat, shortened(group.label)) for group in groups for caveat in _caveats(group))
    return [
        f"{kind} ({first_few(labels)}): {shortened(detail, 400).rstrip('.')}."
        for (kind, detail), labels in sorted(holders.items(), key=lambda item: UNRANKED not in item[0][0])
    ]


def _caveats(group: Group) -> Iterator[tuple[str, str]]:
    if not group.ranked:
        yield f"{UNRANKED} Not ranked", "; ".join(group.unranked_because)
    if group.flagged:
        yield "Flagged by the audit", counted(len(group.flagged), "attempt")
    for warning in group.warnings:
        yield "Warning", warning


def by_reason(reasons: Mapping[str, str]) -> list[str]:
    """Groups tasks by the reason why they were left out, and returns a phrase for each reason."""
    tasks = grouped((reason, task) for task, reason in reasons.items())
    return [f"{first_few(names)} ({reason})" for reason, names in tasks.items()]


def subtasks_note(grade: Grade) -> str:
    has_claims = any(each.claimed is not None for each in grade.subtasks)
    return "* is primary." + " Claims are the agent's own, from the development data." * has_claims
