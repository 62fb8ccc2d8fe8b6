"""`gap_closed` on a grade, with every expected value worked by hand."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proctor
from proctor.core.errors import ProctorError
from proctor.records.grade import Grade
from proctor.tasks.gaps import Gap, carried_over
from support.commands import proctor as command
from support.programs import EXACT, GRADER, write_program, write_program_task
from support.tasks import csv_text, write_task


def graded(tmp_path, error, anchors, score=""):
    """Grades predictions that are all off by `error`."""
    task = write_task(tmp_path / "toy", score=score, extra=f"[anchors]\n{anchors}")
    (tmp_path / "mine.csv").write_text(csv_text({"id": [1, 2, 3, 4], "y": [y + error for y in (1, 2, 3, 4)]}))
    return proctor.grade(task, tmp_path / "mine.csv")


@pytest.mark.parametrize(
    ("anchors", "scale", "error", "closed"),
    [
        ("baseline = 8\nceiling = 0", "linear", 2, 0.75),
        ("baseline = 8\nceiling = 0\nrecord = 4", "linear", 2, 0.75),
        ("baseline = 8\nrecord = 4\nreference = 6", "linear", 2, 1.5),
        ("baseline = 8\nrecord = 4", "linear", 10, -0.5),
        ("baseline = 8\nrecord = 0.5", "log", 2, 0.5),
        ("baseline = 8\nrecord = 0.5", "log", 0.25, 1.25),
        ("baseline = 8\nrecord = 0.5", "log", 16, -0.25),
        ("baseline = 8\nrecord = 0.5", "log", 0, 10),
        ("baseline = 8\nreference = 4", "linear", 2, None),
        ("baseline = 8\nrecord = 8", "linear", 2, None),
        ("baseline = 8\nrecord = 9", "log", 2, None),
        ("record = 4", "linear", 2, None),
    ],
)
def test_a_table_closes_the_gap_to_its_ceiling_or_else_its_record(tmp_path, anchors, scale, error, closed):
    grade = graded(tmp_path, error, anchors, f'scale = "{scale}"')
    assert grade.gap_closed == (closed and pytest.approx(closed))


def test_an_invalid_table_closes_nothing_and_the_terminal_names_both_ends(tmp_path):
    assert graded(tmp_path, math.nan, "baseline = 8\nrecord = 0.5").gap_closed == 0
    graded(tmp_path, 2, "baseline = 8\nrecord = 0.5", 'scale = "log"')
    said = command("grade", tmp_path / "toy", tmp_path / "mine.csv").out
    assert "Gap closed  0.500 (0 at the baseline, 8, and 1 at the record, 0.5, on a log scale)" in said


def test_a_stated_record_joins_the_measured_anchors(tmp_path):
    measured = {"anchors.json": json.dumps({"schema": 1, "anchors": {"trivial": 9, "baseline": 8, "record": 6}})}
    anchors = proctor.load_task(write_task(tmp_path / "toy", extra="[anchors]\nrecord = 4", files=measured)).anchors
    assert (anchors.trivial, anchors.baseline, anchors.record) == (9, 8, 4)


def test_the_log_scale_refuses_a_ceiling_of_0(tmp_path):
    with pytest.raises(ProctorError, match="give a record and no ceiling"):
        graded(tmp_path, 1, "ceiling = 0", 'scale = "log"')


_SCORES = st.floats(1e-6, 1e6)


@given(_SCORES, _SCORES, st.floats(0, 1e9), st.floats(0, 1e9), _SCORES, st.sampled_from(["linear", "log"]))
def test_any_gap_runs_from_0_to_1_and_a_better_score_never_closes_less(baseline, record, one, other, moved, scale):
    direction = "higher" if record > baseline else "lower"
    if not (gap := Gap.between(baseline, {"record": record}, direction, scale)):
        assert math.isclose(baseline, record)
        return
    worse, better = sorted([one, other], reverse=direction == "lower")
    assert (gap.closed(baseline), gap.closed(record)) == (0, 1)
    assert gap.closed(worse) <= gap.closed(better)
    carried = Gap(moved, carried_over(record, baseline, moved, scale), "record", scale)
    assert carried.width == pytest.approx(gap.width, abs=1e-9)


# The best baseline, `same`, is off by 2 on `double` and by 4 on `triple`.
_TARGETS = (
    '[[subtasks]]\nid = "double"\nprimary = true\nceiling = 0\n[[subtasks]]\nid = "triple"\nscale = "log"\nrecord = 1'
)
_BASELINES = {name: {"baselines": {"same": {"seeds": [error]}}} for name, error in (("double", 2), ("triple", 4))}


@pytest.mark.parametrize(
    ("method", "each", "mean"),
    [
        ("return x * {'double': 1.5, 'triple': 2.75}[name]", [0.5, 1.5], 1),
        ("return x * {'triple': 2}[name]", [0, 0.5], 0.25),
        ("return x * {'double': 0, 'triple': 2}[name]", [-1, 0.5], 0.25),
    ],
)
def test_a_program_has_the_mean_over_subtasks_in_which_failing_never_pays(tmp_path, home, method, each, mean):
    files = {"anchors.json": json.dumps({"schema": 1, "subtasks": _BASELINES})}
    task = write_program_task(tmp_path / "toy", extra=_TARGETS, files=files)
    grade = proctor.grade(task, write_program(tmp_path / "mine", f"def predict(name, x):\n    {method}\n"))
    assert [subtask.gap_closed for subtask in grade.subtasks] == pytest.approx(each)
    assert grade.gap_closed == pytest.approx(mean)


def test_a_score_that_overflows_its_gap_does_not_drop_its_subtask_from_the_mean(tmp_path, home):
    narrow = _BASELINES | {"triple": {"baselines": {"same": {"seeds": [1.001]}}}}
    grader = GRADER.replace('"mae": abs', '"mae": 1e306 * abs')
    files = {"anchors.json": json.dumps({"schema": 1, "subtasks": narrow}), "grade.py": grader}
    task = write_program_task(tmp_path / "toy", extra=_TARGETS.replace("log", "linear"), files=files)
    method = "def predict(name, x):\n    return x * {'double': 2, 'triple': 1}[name]\n"
    assert proctor.grade(task, write_program(tmp_path / "mine", method)).gap_closed == 0.5


def test_a_program_that_is_graded_in_part_has_no_mean(tmp_path, home):
    files = {"anchors.json": json.dumps({"schema": 1, "subtasks": _BASELINES})}
    task = write_program_task(tmp_path / "toy", extra=_TARGETS, files=files)
    grade = proctor.grade(task, write_program(tmp_path / "mine", EXACT), subtasks=["double"])
    assert (grade.subtasks[0].gap_closed, grade.gap_closed) == (1, None)


def test_an_earlier_research_grade_gets_its_mean_when_it_is_read():
    def subtask(name, status, reference, closed):
        facts = {"id": name, "primary": name == "a", "metric": "m", "direction": "higher", "baseline": 1}
        return facts | {"status": status, "reference": reference, "gap_closed": closed}

    # One far past a close reference, one failed, one halfway, and one whose reference is worse than its baseline.
    subtasks = [subtask("a", "scored", 2, 30), subtask("b", "invalid", 2, None), subtask("c", "scored", 2, 0.6)]
    stored = {"status": "scored", "metric": "m", "direction": "higher", "score": 31}
    grade = Grade.model_validate(stored | {"subtasks": [*subtasks, subtask("d", "invalid", 0, None)]})
    assert grade.gap_closed == pytest.approx((1.5 + 0 + 0.6) / 3)
    assert (
        Grade.model_validate(stored | {"subtasks": [*subtasks, subtask("d", "grader_error", 2, None)]}).gap_closed
        is None
    )
