"""Checking that the anchors of a program's sub-tasks can tell a better method from a baseline."""

from collections.abc import Iterator, Mapping

from proctor.authoring.checks.evidence import CheckFinding, found
from proctor.core.text import first_few
from proctor.grading.anchors.subtasks import baseline_names
from proctor.grading.programs.ranking import advantage, lead_noise
from proctor.tasks.anchors import SubtaskAnchors
from proctor.tasks.task import Task

_LEAST_NOISE = 1e-4
"""As a share of the baseline's score. Hardly any test set is large enough for less."""


def check_subtask_anchors(task: Task, measured: Mapping[str, SubtaskAnchors]) -> Iterator[CheckFinding]:
    """Finds a reference that does not win, a noise too small to be true, and an empty table of baselines."""
    too_quiet = []
    for subtask in task.subtasks:
        anchors = measured[subtask.id]
        best = anchors.best_baseline(subtask.direction)
        if not best:
            continue
        baseline, reference = anchors.baselines[best], anchors.reference
        noise = lead_noise(reference or baseline, baseline)
        if not baseline.parts and noise < _LEAST_NOISE * abs(baseline.mean):
            too_quiet.append(subtask.id)
        if reference:
            is_beaten = advantage(reference.mean, baseline.mean, subtask.direction) > noise
        else:
            is_beaten = not task.config.withheld
        if not is_beaten:
            detail = f"The reference does not beat '{best}' by more than the noise ({noise:.2g}) on '{subtask.id}'."
            advice = "Improve it, or rework the sub-task."
            yield found("anchors", "failed" if task.config.withheld else "warning", f"{detail} {advice}")
    if too_quiet:
        detail = f"The noise of {first_few(too_quiet)} is implausibly small, so any lead would count as improved."
        yield found("noise", "warning", f"{detail} Have grade.py return `parts`, its scores on parts of the data.")
    has_row = any(each.development for each in task.subtask_anchors.values())
    if task.config.program.development and set(baseline_names(task)) <= {"baseline"} and not has_row:
        detail = "The agent's table of baselines is empty. Put the methods to beat in starter/baselines/."
        yield found("anchors", "warning", detail)
