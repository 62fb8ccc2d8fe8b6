"""Medals, the median, the percentile and the trivial anchor."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import proctor
from proctor.grading.anchors.trivial import trivial_scores
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.leaderboard import Leaderboard, medal_positions
from proctor.tasks.task import TaskData
from support.tasks import csv_text, write_task


@pytest.mark.parametrize(
    ("teams", "positions"),
    [
        (1, (1, 1, 1)),
        (22, (2, 4, 8)),
        (99, (9, 19, 39)),
        (100, (10, 20, 40)),
        (249, (10, 49, 99)),
        (250, (10, 50, 100)),
        (500, (11, 50, 100)),
        (999, (11, 50, 100)),
        (1000, (12, 50, 100)),
        (5000, (20, 250, 500)),
    ],
)
def test_kaggles_medal_positions(teams, positions):
    assert tuple(medal_positions(teams).values()) == positions


def grade_with_error(tmp_path, error, **settings):
    task = write_task(tmp_path / "t", answers="id,y\n1,0\n", sample=f"id,y\n1,{error}\n", **settings)
    return proctor.grade(task, task / "public/sample_submission.csv")


@pytest.mark.parametrize(
    ("error", "medal", "above_median", "percentile"),
    [
        (0.5, "gold", True, 100),
        (1, "gold", True, 95),
        (1.001, "silver", True, 90),
        (2, "silver", True, 85),
        (4, "bronze", True, 65),
        (4.001, None, True, 60),
        (5.5, None, False, 50),
        (11, None, False, 0),
    ],
)
def test_standing_on_a_leaderboard_in_any_order(tmp_path, error, medal, above_median, percentile):
    board = "team,score\n" + "".join(f"t,{score}\n" for score in (10, 3, 1, 7, 2, 9, 4, 8, 5, 6))
    grade = grade_with_error(tmp_path, error, files={"leaderboard.csv": board})
    assert (grade.medal, grade.above_median, grade.percentile) == (medal, above_median, percentile)


def test_a_score_ties_with_its_own_rounded_entry(tmp_path):
    assert grade_with_error(tmp_path, 1 / 3, files={"leaderboard.csv": "score\n0.333333\n0.5\n"}).medal == "gold"
    assert grade_with_error(tmp_path, 0.34, files={"leaderboard.csv": "score\n0.3\n0.5\n"}).medal is None
    assert grade_with_error(tmp_path, 0.0000149, files={"leaderboard.csv": "score\n0.00001\n0.5\n"}).medal is None


@given(scores=st.lists(st.integers(0, 20), min_size=1), score=st.integers(0, 20), higher=st.booleans())
def test_median_and_percentile_match_numpy_and_scipy(scores, score, higher):
    board = Leaderboard(tuple(sorted(scores, reverse=higher)), "higher" if higher else "lower")
    below = stats.percentileofscore(scores, score, kind="mean")
    assert board.percentile(score) == pytest.approx(below if higher else 100 - below)
    assert board.above_median(score) == (score > np.median(scores) if higher else score < np.median(scores))


def test_without_a_leaderboard_or_an_anchor_there_is_no_standing(tmp_path):
    grade = grade_with_error(tmp_path, 0)
    assert (grade.medal, grade.above_median, grade.percentile, grade.beats_trivial) == (None, None, None, None)


@pytest.mark.parametrize(("error", "beats"), [(0.29, True), (0.3, False), (0.3 - 1e-16, False), (0.31, False)])
def test_equalling_the_trivial_anchor_does_not_beat_it(tmp_path, error, beats):
    assert grade_with_error(tmp_path, error, extra="[anchors]\ntrivial = 0.3").beats_trivial is beats


def measure(folder):
    return trivial_scores(proctor.load_task(folder), TaskData(folder / "public", folder / "private"), choose_sandbox())


@pytest.mark.parametrize(
    ("metric", "truth", "expected"),
    [
        ("rmse", [1, 2, 6], (14 / 3) ** 0.5),  # at the mean, 3
        ("mae", [1, 2, 6], 5 / 3),  # at the median, 2
        ("mape", [1, 2, 6], (1 / 2 + 5 / 6) / 3),  # at 1
        ("smape", [1, 2, 6], (200 / 3 + 100) / 3),  # at 2
        ("accuracy", [1, 2, 2], 2 / 3),
        ("roc_auc", [0, 1, 1], 0.5),
        ("log_loss", [0, 1, 1], stats.entropy([1, 2])),
    ],
)
def test_the_best_constant(tmp_path, metric, truth, expected):
    answers, sample = (csv_text({"id": range(3), "y": side}) for side in (truth, [0, 0, 0]))
    assert measure(write_task(tmp_path / "t", metric=metric, answers=answers, sample=sample))["constant"] == (
        pytest.approx(expected)
    )


def test_the_seasonal_naive_forecast(tmp_path):
    table = "unique_id,ds,y\na,11,9\na,9,9\na,10,9\n"
    train = {"public/train.csv": "unique_id,ds,y\na,6,100\na,7,1\na,8,5\n"}
    task = write_task(
        tmp_path / "t", ids=["unique_id", "ds"], score="season = 2", answers=table, sample=table, files=train
    )
    assert measure(task)["seasonal_naive"] == pytest.approx((8 + 4 + 8) / 3)  # it forecasts 1, 5, 1
