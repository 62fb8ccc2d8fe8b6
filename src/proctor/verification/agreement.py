"""Comparing a stored grade with a new grading of the same attempt."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from proctor.core.text import quoted
from proctor.records.grade import Grade, SubtaskGrade
from proctor.records.result import Snapshot
from proctor.verification.results import Agreement

_SAME = 1e-9
"""The relative tolerance. Another processor may add in another order."""
_SAME_GAP = 0.01
_GRADINGS = 3
_DEVIATIONS = 11.5
"""The 99% prediction interval from three values: Student's t with 2 degrees of freedom, 9.925, times sqrt(4/3)."""

_OF_TASK = ("metric", "direction", "leaderboard", "trust")
_OF_SCORE = ("rounded_score", "medal", "above_median", "percentile", "completion")
_OF_ANCHORS = ("beats_trivial", "normalised", "improved", "gap_closed")

Value = float | str | bool | None


@dataclass(frozen=True)
class Scores:
    grade: Grade
    snapshots: list[Snapshot]

    def measured(self) -> dict[str, Value]:
        """Returns the statuses and scores, keyed by a name for messages."""
        found: dict[str, Value] = {"the status": self.grade.status, "the score": self.grade.score}
        for subtask in self.grade.subtasks:
            found[f"the status on {quoted(subtask.id)}"] = subtask.status
            found[f"the score on {quoted(subtask.id)}"] = subtask.score
        found |= {f"the score for {quoted(skill.skill)}": skill.score for skill in self.grade.skills}
        for snapshot_number, snapshot in enumerate(self.snapshots, 1):
            found[f"the status of snapshot {snapshot_number}"] = snapshot.status
            found[f"the score of snapshot {snapshot_number}"] = snapshot.score
        return found

    def gaps(self) -> dict[str, Value]:
        """Returns the `gap_closed` of the grade, each sub-task and each snapshot, which reports use as stored."""
        found: dict[str, Value] = {"the gap closed": self.grade.gap_closed}
        found |= {f"the gap closed on {quoted(each.id)}": each.gap_closed for each in self.grade.subtasks}
        return found | {
            f"the gap closed by snapshot {at}": each.gap_closed for at, each in enumerate(self.snapshots, 1)
        }

    def noise(self) -> dict[str, float]:
        """Returns each score's spread over seeds, within which the task counts no score as better."""
        found = {f"the score on {quoted(each.id)}": each.noise or 0.0 for each in self.grade.subtasks}
        of_score = next((each.noise or 0.0 for each in self.grade.subtasks if each.primary), 0.0)
        found |= {f"the score of snapshot {at}": of_score for at in range(1, len(self.snapshots) + 1)}
        of_gaps = [_noise_of_gap(each) for each in self.grade.subtasks if each.gap_closed is not None]
        found |= {"the score": of_score} | dict.fromkeys(self.gaps(), statistics.fmean(of_gaps or [0.0]))
        return found | {f"the gap closed on {quoted(each.id)}": _noise_of_gap(each) for each in self.grade.subtasks}

    def subtask_anchors(self) -> list[tuple[float | None, ...]]:
        return [(each.baseline, each.reference, each.ceiling, each.record) for each in self.grade.subtasks]

    def derived(self, names: tuple[str, ...]) -> dict[str, Value]:
        found = {f"`{name}`": getattr(self.grade, name) for name in names}
        for subtask in self.grade.subtasks:
            own = [name for name in names if hasattr(subtask, name)]
            found |= {f"`{name}` on {quoted(subtask.id)}": getattr(subtask, name) for name in own}
        return found


def _noise_of_gap(grade: SubtaskGrade) -> float:
    """Returns a sub-task's noise as a share of its gap, at the mean slope between the baseline and the score."""
    if grade.score is None or grade.baseline is None or grade.score == grade.baseline:
        return 0.0
    return (grade.noise or 0.0) * abs((grade.gap_closed or 0.0) / (grade.score - grade.baseline))


def compare(
    stored: Scores, fresh: Scores, grade_again: Callable[[], Scores] | None, *, has_same_anchors: bool
) -> tuple[Agreement, str]:
    """Returns how two gradings agree, and what differs.

    `grade_again` is given if grading runs code, whose score may vary. Every tolerance comes from the new gradings,
    and none from the run, whose author could widen it.
    """

    def measured(scores: Scores) -> dict[str, Value]:
        return scores.measured() | (scores.gaps() if has_same_anchors else {})

    derived = _OF_SCORE + (_OF_ANCHORS if has_same_anchors else ())
    if wrong := _differences(stored.derived(_OF_TASK), fresh.derived(_OF_TASK)):
        return "different", _describe(wrong)
    placed = _differences(stored.derived(derived), fresh.derived(derived))
    if not (differing := _differences(measured(stored), measured(fresh))):
        return ("different", _describe(placed)) if placed else ("same", "")
    if not grade_again:
        return "different", _describe(differing)
    noise = fresh.noise()
    beyond = {name: pair for name, pair in differing.items() if not _is_within(*pair, noise.get(name, 0.0))}
    if beyond:
        samples = [measured(each) for each in (fresh, *(grade_again() for _ in range(_GRADINGS - 1)))]
        beyond = {name: pair for name, pair in beyond.items() if not _fits(pair[0], [s.get(name) for s in samples])}
    if beyond:
        return "different", _describe(beyond)
    flipped = {name: pair for name, pair in placed.items() if not any(isinstance(each, float) for each in pair)}
    return "within_noise", _describe(differing) + (f"; {_describe(flipped)}" if flipped else "")


def unconfirmed_gap(stored: Scores, fresh: Scores) -> str | None:
    """Describes a `gap_closed` that is further off than anchors which were measured on two machines can explain."""
    noise = fresh.noise()
    differing = _differences(stored.gaps(), fresh.gaps())
    beyond = {name: pair for name, pair in differing.items() if not _is_within(*pair, noise.get(name, 0) + _SAME_GAP)}
    return _describe(beyond) if beyond else None


def is_same(one: Scores, other: Scores) -> bool:
    return compare(one, other, None, has_same_anchors=True)[0] == "same"


def _differences(stored: dict[str, Value], fresh: dict[str, Value]) -> dict[str, tuple[Value, Value]]:
    pairs = {name: (stored.get(name), fresh.get(name)) for name in stored | fresh}
    return {name: pair for name, pair in pairs.items() if not _is_within(*pair, 0.0)}


def _is_within(one: Value, other: Value, noise: float) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=_SAME, abs_tol=max(noise, 1e-15))
    return one == other


def _fits(stored: Value, samples: list[Value]) -> bool:
    numbers = [each for each in samples if isinstance(each, float)]
    if isinstance(stored, float) and len(numbers) == len(samples):
        return _is_within(stored, statistics.fmean(numbers), _DEVIATIONS * statistics.stdev(numbers))
    return any(_is_within(stored, each, 0.0) for each in samples)


def _describe(differences: dict[str, tuple[Value, Value]]) -> str:
    name, pair = next(iter(differences.items()))
    stored, fresh = (f"{each:.12g}" if isinstance(each, float) else str(each).lower()[:100] for each in pair)
    return f"{name} is stored as {stored}, and grading again gives {fresh}"
