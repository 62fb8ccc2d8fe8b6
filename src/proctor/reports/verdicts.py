"""What a comparison found, in words."""

from collections.abc import Collection

from proctor.core.text import counted
from proctor.reports.differences import Difference
from proctor.reports.intervals import FEWEST_TASKS
from proctor.reports.power import MOST, SampleSize


def verdict_on(found: Difference, is_shown: bool, need: SampleSize | None, unsettled: Collection[str]) -> str:
    """`unsettled` are the shared tasks at which an attempt counts as 0 through no fault of its agent's."""
    tasks, lack = len(found.tasks), "attempts that are unfinished or not graded"
    if found.tasks[0].task in unsettled:
        return f"Not tested: every task has {lack}, which these means count as 0."
    sentences = [_finding(found, is_shown, need)]
    if found.independent_tasks < tasks:
        sentences.append(
            f"Tasks that share their data count as one, so these {tasks} count as {found.independent_tasks}."
        )
    if unsettled:
        sentences.append(f"This leaves out {counted(len(unsettled), 'task')} with {lack}.")
    return " ".join(sentences)


def _finding(found: Difference, is_shown: bool, need: SampleSize | None) -> str:
    tasks = len(found.tasks)
    these = "this task" if tasks == 1 else f"these {tasks} tasks"
    if not found.over:
        return f"Not distinguishable: a test needs {FEWEST_TASKS} tasks, or several seeds on both sides."
    if is_shown:
        better, worse = (found.first, found.second)[:: 1 if found.estimate > 0 else -1]
        scope = f" on {these}. It takes {FEWEST_TASKS} tasks to speak of others" * (found.over == "seeds")
        return f"'{better}' is ahead of '{worse}'{scope}."
    said = "Not distinguishable" + f" on {these}" * (found.over == "seeds")
    if not need:
        return f"{said}: their means are the same."
    ways = [f"{counted(need.seeds, 'seed')} each"] if need.seeds else []
    ways += [counted(need.tasks, "task")] if need.tasks else []
    if not ways:
        return f"{said}. A difference so small would take over {MOST:,} {found.over} to show."
    said += f". To show a difference of this size would take about {', or '.join(ways)}."
    if not need.knows_seeds:
        return f"{said} One seed cannot tell whether more seeds would do."
    return said if need.seeds else f"{said} No number of seeds would do, by the spread between these tasks."
