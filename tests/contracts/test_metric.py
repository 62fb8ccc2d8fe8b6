"""What every registered metric must do. tests/metrics compares the built-in ones with reference implementations."""

import numpy as np
import pytest

import proctor
from proctor.metrics.constants import constant_predictions
from proctor.metrics.inputs import Inputs
from proctor.metrics.metric import Metric, is_better
from proctor.metrics.registry import METRICS
from support.tasks import csv_text, write_task

pytestmark = pytest.mark.parametrize("name", METRICS.names())

ROWS = 60
WHOLE = {"binary": 2, "label": 3, "ordinal": 3}


def column(domain, seed):
    random = np.random.default_rng(seed)
    return random.integers(0, WHOLE[domain], (ROWS, 1)) if domain in WHOLE else random.uniform(0.1, 0.9, (ROWS, 1))


def example(metric, predicted=None):
    """Random answers, with perfect predictions unless others are given."""
    truth = perfect = column(metric.truth, 0)
    if metric.is_survival:
        truth, perfect = np.hstack([truth, column("binary", 1)]), 1 - truth
    series = np.arange(ROWS) % 2 if metric.averages_series or metric.scaled_by_season else None
    scales = np.ones(2) if metric.scaled_by_season else None
    return Inputs(truth, perfect if predicted is None else predicted, series, scales)


def test_it_describes_itself(name):
    metric = METRICS.get(name)
    assert isinstance(metric, Metric)
    assert metric.description
    assert metric.scale.least < metric.scale.most


def test_the_truth_is_perfect_and_beats_guesses_within_the_scale(name):
    metric = METRICS.get(name)
    best = metric.score(example(metric))
    guessed = metric.score(example(metric, column(metric.predicted, 2)))
    assert is_better(best, guessed, metric.direction)
    assert metric.scale.least <= guessed <= metric.scale.most
    assert metric.perfect is None or best == pytest.approx(metric.perfect, abs=1e-9)


def test_it_ignores_the_order_of_rows_and_changes_no_input(name):
    metric = METRICS.get(name)
    given = example(metric, column(metric.predicted, 2))
    given.truth.flags.writeable = given.predicted.flags.writeable = False
    series = None if given.series is None else given.series[::-1]
    backwards = Inputs(given.truth[::-1], given.predicted[::-1], series, given.scales)
    assert metric.score(backwards) == pytest.approx(metric.score(given))


def test_every_constant_has_a_score_and_none_beats_the_trivial_anchor(name):
    metric = METRICS.get(name)
    values = range(WHOLE[metric.predicted]) if metric.predicted in WHOLE else np.linspace(0, 1, 21)
    scores = [metric.score(example(metric, np.full((ROWS, 1), value))) for value in values]
    if metric.predicted not in ("label", "ordinal"):  # for labels, the anchor is always the commonest one
        best_of = max if metric.direction == "higher" else min
        anchor = best_of(metric.score(example(metric, each)) for each in constant_predictions(metric, example(metric)))
        assert best_of(anchor, *scores) == pytest.approx(anchor, rel=0.01, abs=1e-9)


def test_a_task_can_name_it(name, tmp_path):
    metric = METRICS.get(name)
    given = example(metric, column(metric.predicted, 2))
    ids = {"unique_id": np.arange(ROWS) % 2, "ds": 2 + np.arange(ROWS) // 2}
    truth = dict(zip(["y", "event"], given.truth.T, strict=False))
    task = write_task(
        tmp_path / "toy",
        metric=name,
        ids=list(ids),
        score=f"answers = {list(truth)}",
        answers=csv_text(ids | truth),
        sample=csv_text(ids | {"y": given.predicted[:, 0]}),
        files={"public/train.csv": "unique_id,ds,y\n0,0,0\n0,1,1\n1,0,1\n1,1,2\n"},
    )
    graded = proctor.grade(task, task / "public/sample_submission.csv")
    assert graded.status == "scored", graded.problems
    assert (graded.score, graded.direction) == (pytest.approx(metric.score(given)), metric.direction)
