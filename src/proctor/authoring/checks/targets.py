"""Checking a task's ceiling and record, and giving its noise in units of `gap_closed`."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proctor.authoring.checks.evidence import CheckFinding, found
from proctor.grading.anchors.record import grade_record, record_code, record_name
from proctor.grading.programs.ranking import advantage
from proctor.metrics.metric import Direction
from proctor.metrics.registry import METRICS
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.anchors import Anchors, Measured, MeasuredAnchors
from proctor.tasks.gaps import Gap, GapScale
from proctor.tasks.task import Task, TaskData

_ROUNDING = 1e-6
_SLACK, _ERRORS = 0.02, 3
"""A record is confirmed within this share of the gap, or within so many standard errors of a difference."""
_NOISY = 0.1


@dataclass(frozen=True)
class _Part:
    """What has a gap of its own: a task, or one of its sub-tasks."""

    place: str
    """Words that name a sub-task, to follow a noun. Empty for a task's only part."""
    anchors: Anchors
    """Its `noise` is that of the best solution that was measured."""
    direction: Direction
    scale: GapScale
    perfect: float | None
    is_subtask: bool

    @property
    def gap(self) -> Gap | None:
        return self.anchors.gap(self.direction, self.scale, is_subtask=self.is_subtask)

    @property
    def has_target(self) -> bool:
        return self.anchors.ceiling is not None or self.anchors.record is not None

    @property
    def best(self) -> float | None:
        """The better of the baseline and the reference."""
        scores = [each for each in (self.anchors.baseline, self.anchors.reference) if each is not None]
        return (max if self.direction == "higher" else min)(scores, default=None)

    def spread(self, noise: float | None, score: float | None) -> float | None:
        return self.gap.spread(noise, score) if self.gap and noise is not None and score is not None else None


def check_targets(
    task: Task, data: TaskData, measured: MeasuredAnchors | None, sandbox: Sandbox, *, run_record: bool
) -> Iterator[CheckFinding]:
    """Checks a task that has a ceiling or a record. `measured` are anchors that it does not have stored yet."""
    parts = _parts(task, measured)
    noises = [part.spread(part.anchors.noise, part.best) for part in parts]
    if any(part.has_target for part in parts):
        faults = [fault for part in parts for fault in _faults(part, is_carried_over=task.instance is not None)]
        yield from faults
        if any(fault.status == "failed" for fault in faults):
            return
        yield from _describe(parts)
    elif task.config.score.scale == "log" and not task.subtasks:
        yield found("gap", "warning", "The log scale has no effect without a record. Add one to [anchors].")
    if run_record:
        grade, noise = grade_record(task, data, sandbox)
        runs = [(each.score, _error(Measured(seeds=each.seeds, parts=each.parts))) for each in grade.subtasks]
        runs = runs or [(grade.score, noise)]
        noises = [part.spread(error, score) for part, (score, error) in zip(parts, runs, strict=True)]
        for part, (score, _), own in zip(parts, runs, noises, strict=True):
            assert score is not None
            # A fresh instance's record has moved with its baseline, and so has that one's noise too.
            moved = part.spread(part.anchors.noise, part.best) if task.instance else None
            spread = math.hypot(own or 0, moved or 0)
            yield _confirm(part, score, spread, is_fresh=task.instance is not None)
    elif any(part.anchors.record is not None for part in parts):
        if record_code(task):
            yield found("record", "skipped", "Its code was not run. --record runs it.")
        else:
            yield found("record", "warning", f"Nothing can confirm it: add its code as {record_name(task)}.")
    if any(part.has_target and part.gap for part in parts):
        yield _noise([noise for part, noise in zip(parts, noises, strict=True) if part.gap])


def _parts(task: Task, measured: MeasuredAnchors | None) -> list[_Part]:
    def perfect(metric: str) -> float | None:
        known = None if task.has_own_grader else METRICS.find(metric)
        return known.perfect if known else None

    if not task.subtasks:
        fresh = measured.anchors.model_dump(exclude_none=True) if measured and measured.anchors else {}
        anchors = task.anchors.model_copy(update=fresh)
        return [_Part("", anchors, task.direction, task.config.score.scale, perfect(task.metric), is_subtask=False)]
    parts = []
    for subtask in task.subtasks:
        own = task.subtask_anchors[subtask.id]
        if measured and subtask.id in measured.subtasks:
            own = measured.subtasks[subtask.id].model_copy(update={"ceiling": own.ceiling, "record": own.record})
        place = f" on '{subtask.id}'" * (len(task.subtasks) > 1)
        part = _Part(place, own.means(subtask.direction), subtask.direction, subtask.scale, None, is_subtask=True)
        methods = [*own.baselines.values(), *filter(None, [own.reference])]
        noise = next((_error(each) for each in methods if each.mean == part.best), None)
        parts.append(replace(part, anchors=part.anchors.model_copy(update={"noise": noise})))
    return parts


def _error(scores: Measured) -> float | None:
    """Returns the standard error of a mean score, over the seeds and the parts of the data, if either is several."""
    errors = [statistics.stdev(each) / math.sqrt(len(each)) for each in (scores.seeds, scores.parts) if len(each) > 1]
    return math.hypot(*errors) if errors else None


def _faults(part: _Part, *, is_carried_over: bool) -> Iterator[CheckFinding]:
    anchors, place = part.anchors, part.place
    ceiling, record = anchors.ceiling, anchors.record
    if ceiling is not None and part.perfect is not None and advantage(ceiling, part.perfect, part.direction) > 0:
        yield found("gap", "failed", f"The ceiling ({ceiling:.5g}) is better than a perfect score ({part.perfect:g}).")
    bounds = [("ceiling", ceiling, name) for name in ("trivial", "baseline", "reference", "record")]
    for bound, limit, name in [*bounds, ("record", None if is_carried_over else record, "reference")]:
        score = getattr(anchors, name)
        if score is not None and limit is not None:
            lead = advantage(score, limit, part.direction) - _ROUNDING * abs(limit)
            said = f"The {name} anchor{place} ({score:.5g}) beats the {bound} ({limit:.5g})"
            if lead > 2 * (anchors.noise or 0):
                yield found("gap", "failed", f"{said}. Correct the {bound}, or look for a leak.")
            elif lead > 0:
                yield found("gap", "warning", f"{said}, though within the noise.")
    if part.gap:
        return
    if not part.has_target:
        yield found("gap", "warning", f"There is no gap{place}, so it is left out of the mean. Give it a record.")
    elif anchors.baseline is None:
        advice = "Add a baseline solution, and run `proctor task measure`."
        yield found("gap", "failed", f"There is no baseline{place} for the gap to start from. {advice}")
    elif part.scale == "log" and anchors.baseline <= 0:
        yield found("gap", "failed", f"The baseline{place} is {anchors.baseline:.5g}. The log scale needs one above 0.")
    else:
        name, target = ("record", record) if ceiling is None else ("ceiling", ceiling)
        detail = f"The {name}{place} ({target:.5g}) is no better than the baseline ({anchors.baseline:.5g})"
        yield found("gap", "failed", f"{detail}, so there is no gap to close.")


def _describe(parts: Sequence[_Part]) -> Iterator[CheckFinding]:
    for part in parts:
        if gap := part.gap:
            said = f"It runs{part.place} from the baseline, {gap.baseline:.5g}, to the {gap.ends_at}, {gap.target:.5g}"
            said += ", on a log scale" * (gap.scale == "log") + "."
            reference = part.anchors.reference
            if reference is not None and gap.ends_at != "reference":
                said += f" The reference closes {gap.closed(reference):.3f}."
            yield found("gap", "ok", said)


def _confirm(part: _Part, score: float, spread: float, *, is_fresh: bool) -> CheckFinding:
    """Compares what the record's code scored with the record, as shares of the gap."""
    gap, record, ceiling = part.gap, part.anchors.record, part.anchors.ceiling
    said = f"Its code scores {score:.7g}{part.place}"
    slack = max(_SLACK, _ERRORS * math.sqrt(2) * spread)
    closed = gap.closed(score) if gap else 0
    if ceiling is not None and closed > 1 + slack:
        return found("record", "failed", f"{said}, which beats the ceiling. Correct that, or look for a leak.")
    if record is None or not gap:
        if is_fresh:
            return found("record", "ok", f"{said}, and closes {closed:.3f}." if gap else f"{said}.")
        return found("record", "warning", f"{said}. State that in task.toml as record = {score:.7g}.")
    expected = gap.closed(record)
    said += f" and closes {closed:.3f}, where the record, {record:.7g}, closes {expected:.3f}."
    if closed < expected - slack:
        return found("record", "failed", f"{said} Correct it, unless this machine was too slow for its code.")
    if closed > expected + slack:
        return found("record", "warning", f"{said} The record understates its code.")
    return found("record", "ok", said)


def _noise(noises: Sequence[float | None]) -> CheckFinding:
    """Gives the noise of a mean over these parts. Two agents' errors are taken as independent."""
    known = [noise for noise in noises if noise is not None]
    if len(known) < len(noises):
        detail = "In units of gap_closed it is not known. A program needs several seeds, or `parts` from grade.py."
        return found("noise", "skipped", detail)
    one = math.hypot(*known) / len(known)
    detail = f"In units of gap_closed it is ± {one:.2g}, and at most ± {math.sqrt(2) * one:.2g} for a difference."
    if math.sqrt(2) * one > _NOISY:
        return found("noise", "warning", f"{detail} Use more test data.")
    return found("noise", "ok", detail)
