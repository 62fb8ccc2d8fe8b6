"""Grades the submission of an attempt that serve.py held as it stood at each minute, and applies the admission test.

The test runs from each sub-task's best graded score up to minute 15 to its score at 45, so that a passing setback at
minute 15 does not count as progress afterwards. The curve is stored as JSON, by default in curves/.
"""

import argparse
import datetime
import filecmp
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from admission import EARLY, LATE, Admission, Change, Replicates, admit
from states import STATES, States

import proctor
from proctor.api.grades import load_instance
from proctor.core.errors import ProctorError
from proctor.core.files import is_by_product
from proctor.core.schemas import Model
from proctor.core.untrusted import copy_plain_files
from proctor.grading.anchors.noise import scores_on_halves
from proctor.grading.collection import grades_code
from proctor.grading.submissions import grade_submission
from proctor.metrics.metric import Direction
from proctor.records.grade import Grade, SubtaskGrade, has_grader_fault
from proctor.records.layout import CODE
from proctor.reports.groups import group_runs
from proctor.reports.milestones import LEVELS, first_reached
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.anchors import Anchors
from proctor.tasks.gaps import Gap, GapScale
from proctor.tasks.names import folder_name
from proctor.tasks.preparation import prepare_task
from proctor.tasks.starter import GRADE_SCRIPT, RESULTS

CURVES = Path(__file__).with_name("curves")
_GRADINGS, _CORES = 3, "2"


class Point(Model):
    minute: float
    seconds: float
    """When the graded copy was taken. It is before the minute if the attempt had ended, or later copies were broken."""
    status: str
    score: float | None
    gap_closed: float | None
    subtasks: dict[str, float | None]

    @classmethod
    def of(cls, grade: Grade, minute: float, seconds: float) -> Self:
        return cls(
            minute=minute,
            seconds=seconds,
            subtasks={subtask.id: subtask.score for subtask in grade.subtasks},
            **grade.model_dump(include={"status", "score", "gap_closed"}),
        )


class Curve(Model):
    task: str
    version: int
    metric: str
    direction: Direction
    model: str
    """Who made the attempt."""
    date: datetime.date
    conditions: dict[str, str]
    ended: str | None
    points: list[Point]
    reached: dict[str, float | None] = {}
    """By a level of `gap_closed`, the seconds after which the run's own snapshots first had it."""
    admission: Admission


@dataclass(frozen=True)
class Graded:
    seconds: float
    home: Path
    grade: Grade

    @property
    def completion(self) -> float:
        return self.grade.completion if self.grade.completion is not None else float(self.grade.score is not None)


class BlindAttempt:
    """What serve.py left in a folder."""

    def __init__(self, out: Path, instance: str | None) -> None:
        self._out, self._states = out, States.read(out / STATES)
        self.run = proctor.read_run(max((out / "run").iterdir()))
        (self._planned,), (self.attempt,) = self.run.plan.tasks, self.run.attempts
        if not self.attempt.done:
            raise ProctorError(f"The attempt in {out} is still running, or was stopped before it was graded.")
        self._sandbox = choose_sandbox(self.run.plan.sandbox)
        self.task = load_instance(self._planned.origin, instance, self._sandbox.name)
        if self.task.instance_name != self._planned.instance:
            raise ProctorError("The attempt was at another instance. Give the --instance that serve.py was given.")
        self._data = prepare_task(self.task, self._sandbox)
        if self._data.digest != self._planned.data_digest:
            raise ProctorError(f"The data of '{self.task.id}' has changed since the attempt. Restore the task.")
        self.conditions = group_runs([self.run])[0].conditions
        self._grade = cache(self._grade_anew)

    @property
    def minutes(self) -> list[float]:
        return self._states.minutes

    def at(self, minute: float) -> Graded:
        """Returns the newest copy up to this minute that scores in full, or else the one that scores most fully."""
        return max(self.tried_for(minute), key=lambda each: each.completion)

    def tried_for(self, minute: float) -> list[Graded]:
        """Grades the copies up to this minute, newest first, until one scores in full."""
        tried = []
        for seconds, home in self._copies_until(round(60 * minute, 3)):
            tried.append(Graded(seconds, home, self._grade(home, 0)))
            if tried[-1].completion == 1:
                break
        return tried

    def changes(self, earlier: Sequence[Graded], late: Graded) -> Iterator[Change]:
        """Yields the change of the task, or of each sub-task, from its best score among the `earlier` copies."""
        task = self.task
        for at, (subtask, after) in enumerate(zip(task.subtasks, late.grade.subtasks, strict=True)):
            early = max(earlier, key=lambda each: _merit(each.grade.subtasks[at]))
            before, anchors = early.grade.subtasks[at], task.subtask_anchors[subtask.id].means(subtask.direction)
            if replicates := _over_trials(before, after):
                replicates += self._over_gradings(early, late, at)
            yield _change(subtask.id, before, after, anchors, subtask.scale, replicates)
        if not task.subtasks:
            early = max(earlier, key=lambda each: _merit(each.grade))
            replicates = self._over_halves(early, late)
            yield _change(task.id, early.grade, late.grade, task.anchors, task.config.score.scale, replicates)

    def _copies_until(self, second: float) -> Iterator[tuple[float, Path]]:
        """Yields the copies newest first. The collected submission stands for every moment from the end on."""
        end = min(self.attempt.seconds, self._planned.limits.time)
        if self.attempt.ended == "time":
            end = self._planned.limits.time
        if end <= second:
            yield end, self.attempt.path
        elif second not in [state.due for state in self._states.states]:
            raise ProctorError(f"No copy was taken at {second:g} s. See what serve.py said, and repeat the attempt.")
        for state in reversed(self._states.states):
            if state.due <= second and state.due < end:
                yield state.due, self._out / state.path

    def _grade_anew(self, home: Path, repeat: int) -> Grade:
        if home == self.attempt.path and not repeat and self.task.digest == self._planned.digest:
            grade: Grade = self.attempt
        else:
            print(f"Grading {home.relative_to(self._out)}", file=sys.stderr)
            submitted = home / (CODE if self.task.grades_folder else self._planned.graded_file)
            code = home / CODE if grades_code(self.task) and not self.task.grades_folder else None
            grade = grade_submission(self.task, self._data, submitted, self._sandbox, code=code)
        if has_grader_fault(grade):  # an earlier copy in its place would understate the point
            raise ProctorError(f"The task's grader failed on {home}. See `proctor grade`.")
        return grade

    def _over_gradings(self, early: Graded, late: Graded, at: int) -> list[Replicates]:
        """A program that paces itself by the clock scores differently each time that it is graded."""
        pairs = [
            [self._grade(each.home, turn).subtasks[at].score for each in (early, late)] for turn in range(_GRADINGS)
        ]
        scored = [(a, b) for a, b in pairs if a is not None and b is not None]
        return [Replicates([a for a, _ in scored], [b for _, b in scored], 1)] if len(scored) > 1 else []

    def _over_halves(self, early: Graded, late: Graded) -> list[Replicates]:
        if self._planned.kind != "table" or self._planned.upstream or not (early.completion and late.completion):
            return []
        files = [each.home / self._planned.graded_file for each in (early, late)]
        before, after = (scores_on_halves(self.task, self._data, file, self._sandbox) for file in files)
        if not (before and after) or len(before.scores) != len(after.scores):
            return []
        return [Replicates(before.scores, after.scores, before.factor)]


def _over_trials(early: SubtaskGrade, late: SubtaskGrade) -> list[Replicates]:
    pairs = (early.seeds, late.seeds), (early.parts, late.parts)
    return [Replicates(a, b, 1 / math.sqrt(len(a))) for a, b in pairs if len(a) == len(b) > 1]


def _change(
    name: str,
    early: Grade | SubtaskGrade,
    late: Grade | SubtaskGrade,
    anchors: Anchors,
    scale: GapScale,
    replicates: list[Replicates],
) -> Change:
    record = late.score if anchors.record is None else anchors.record
    gap = Gap.between(anchors.baseline, {"ceiling": anchors.ceiling, "record": record}, late.direction, scale)
    return Change(name, late.direction, early.score, late.score, anchors.ceiling, gap, replicates)


def _merit(grade: Grade | SubtaskGrade) -> float:
    return -math.inf if grade.score is None else grade.score * (1 if grade.direction == "higher" else -1)


def _admission(blind: BlindAttempt) -> Admission:
    """An attempt that lacks the test's minutes is measured from its first to its last, and cannot pass."""
    is_standard = {EARLY, LATE} <= set(blind.minutes)
    early, late = (EARLY, LATE) if is_standard else (blind.minutes[0], blind.minutes[-1])
    earlier = [each for minute in blind.minutes if minute <= early for each in blind.tried_for(minute)]
    found = admit(list(blind.changes(earlier, blind.at(late))))
    unmet = [f"The test needs the minutes {EARLY} and {LATE}."] * (not is_standard)
    unmet += [f"The test needs {_CORES} cores."] * (blind.conditions["cores"] != _CORES)
    return found.model_copy(update={"passed": False, "reasons": found.reasons + unmet}) if unmet else found


def measure_curve(blind: BlindAttempt, model: str) -> Curve:
    graded = [blind.at(minute) for minute in blind.minutes]
    points = [Point.of(each.grade, minute, each.seconds) for minute, each in zip(blind.minutes, graded, strict=True)]
    return Curve(
        task=blind.task.id,
        version=blind.task.version,
        metric=blind.attempt.metric,
        direction=blind.attempt.direction,
        model=model,
        date=blind.run.plan.created.date(),
        conditions=blind.conditions,
        ended=blind.attempt.ended,
        points=points,
        reached={f"{level:g}": (first_reached(blind.attempt, level) or [None])[0] for level in LEVELS},
        admission=_admission(blind),
    )


def copy_record(blind: BlindAttempt, target: Path) -> None:
    """Copies the code behind the last point, without what the starter has, and without compiled libraries."""
    code = (blind.at(blind.minutes[-1]).home if blind.task.grades_folder else blind.attempt.path) / CODE
    starter = blind.task.part("starter")

    def is_left_out(path: str) -> bool:
        is_given = (starter / path).is_file() and filecmp.cmp(starter / path, code / path, shallow=False)
        return is_given or is_by_product(path) or path in (GRADE_SCRIPT, RESULTS) or path.endswith(".so")

    target.parent.mkdir(parents=True, exist_ok=True)
    for path, reason in copy_plain_files(code, target, skip=is_left_out).left_out.items():
        print(f"Left out {path}: {reason}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=lambda path: Path(path).resolve(), help="the folder that serve.py was given")
    parser.add_argument("--model", required=True, help="who made the attempt")
    parser.add_argument("--instance", help="the secret that serve.py was given")
    parser.add_argument("--json", type=Path, help="where to store the curve; by default curves/TASK/OUT's name.json")
    parser.add_argument("--record", type=Path, help="a new folder to copy the attempt's code to")
    options = parser.parse_args()
    try:
        if options.record and options.record.exists():
            raise ProctorError(f"{options.record} exists. Remove the old record first.")
        blind = BlindAttempt(options.out, options.instance)
        curve = measure_curve(blind, options.model)
        if options.record:
            copy_record(blind, options.record)
    except ProctorError as error:
        sys.exit(str(error))
    file = options.json or CURVES / folder_name(curve.task) / f"{options.out.name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(curve.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for point in curve.points:
        print(f"minute {point.minute:g}: {point.status}, score {point.score}, gap_closed {point.gap_closed}")
    print(curve.admission.model_dump_json(exclude={"reasons"}), *curve.admission.reasons, f"Stored in {file}", sep="\n")


if __name__ == "__main__":
    main()
