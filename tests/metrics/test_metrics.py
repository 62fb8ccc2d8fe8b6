"""Every metric, from files to a score, against scikit-learn, SciPy or a sum by hand."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import proctor
from proctor.metrics.registry import BUILTIN_METRICS
from support.tasks import csv_text, write_task


@pytest.fixture
def score(tmp_path):
    """Grades predicted columns against true ones, with the submission's rows reversed."""

    def grade(metric, truth, predicted, **settings):
        truth, predicted = (side if isinstance(side, dict) else {"y": side} for side in (truth, predicted))
        ids = list(range(len(next(iter(truth.values())))))
        submission = csv_text({name: list(cells)[::-1] for name, cells in {"id": ids, **predicted}.items()})
        answers = csv_text({"id": ids, **truth})
        task = write_task(
            tmp_path / "t", metric=metric, targets=list(predicted), answers=answers, sample=submission, **settings
        )
        graded = proctor.grade(task, task / "public/sample_submission.csv")
        assert graded.status == "scored", graded.problems
        return graded.score

    return grade


def pairs(truth, predicted, min_size=2):
    rows = st.lists(st.tuples(truth, predicted), min_size=min_size, max_size=30)
    return rows.map(lambda rows: [list(side) for side in zip(*rows, strict=True)])


# Few distinct values, so that ties and zeros are common.
numbers = st.one_of(st.integers(-3, 3).map(float), st.floats(-1e6, 1e6).map(lambda value: round(value, 3)))
probabilities = st.one_of(st.sampled_from([0.0, 0.5, 1.0]), st.floats(0, 1))
labels = st.sampled_from([-1, 0, 1, 2, 10])

ERRORS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "rmsle": metrics.root_mean_squared_log_error,
}
OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "macro_f1": lambda *sides: metrics.f1_score(*sides, average="macro", zero_division=0),
    "mcc": metrics.matthews_corrcoef,
    "quadratic_kappa": lambda *sides: metrics.cohen_kappa_score(*sides, weights="quadratic"),
}
CORRELATIONS = {"pearson": stats.pearsonr, "spearman": stats.spearmanr}


def test_every_metric_is_tested_here():
    others = {"roc_auc", "log_loss", "pinball", "smape", "mase", "concordance"}
    assert {*ERRORS, *OF_LABELS, *CORRELATIONS, *others} == set(BUILTIN_METRICS)


@pytest.mark.parametrize("metric", ERRORS)
@given(sides=pairs(numbers, numbers))
def test_errors(score, metric, sides):
    sides = np.abs(sides).tolist() if metric == "rmsle" else sides
    assert score(metric, *sides) == pytest.approx(ERRORS[metric](*sides))


@pytest.mark.parametrize("metric", ERRORS)
def test_errors_over_several_columns(score, metric):
    truth, predicted = np.random.default_rng(0).random((2, 20, 3))
    found = score(metric, dict(zip("abc", truth.T, strict=True)), dict(zip("abc", predicted.T, strict=True)))
    assert found == pytest.approx(ERRORS[metric](truth, predicted))


@pytest.mark.parametrize("metric", OF_LABELS)
@given(sides=pairs(labels, labels))
def test_labels(score, metric, sides):
    assume(len(set(sides[0])) > 1)
    with warnings.catch_warnings(action="ignore"):
        assert score(metric, *sides) == pytest.approx(OF_LABELS[metric](*sides), abs=1e-9)


def test_kappa_takes_the_declared_order_of_named_labels(score):
    order = ["low", "mid", "high"]
    truth, predicted = ["low", "mid", "high", "high", "low"], ["mid", "mid", "high", "low", "low"]
    expected = metrics.cohen_kappa_score(truth, predicted, labels=order, weights="quadratic")
    assert score("quadratic_kappa", truth, predicted, submission=f"labels = {order}") == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_several_labels_to_a_row(score, metric):
    truth, predicted = np.random.default_rng(1).integers(0, 2, (2, 30, 3))
    found = score(metric, dict(zip("abc", truth.T, strict=True)), dict(zip("abc", predicted.T, strict=True)))
    assert found == pytest.approx(OF_LABELS[metric](truth, predicted))


@pytest.mark.parametrize("metric", CORRELATIONS)
@given(sides=pairs(numbers, numbers))
def test_correlations(score, metric, sides):
    is_constant = any(len(set(side)) == 1 for side in sides)
    expected = 0 if is_constant else CORRELATIONS[metric](*sides).statistic
    assert score(metric, *sides) == pytest.approx(expected, abs=1e-6)


@given(sides=pairs(st.integers(0, 1), numbers))
def test_roc_auc(score, sides):
    assume(len(set(sides[0])) == 2)
    assert score("roc_auc", *sides) == pytest.approx(metrics.roc_auc_score(*sides))


@given(sides=pairs(st.integers(0, 1), probabilities))
def test_binary_log_loss(score, sides):
    assert score("log_loss", *sides) == pytest.approx(metrics.log_loss(*sides, labels=[0, 1]), abs=1e-9)


@pytest.mark.parametrize("one_hot", [True, False])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [("log_loss", metrics.log_loss), ("roc_auc", lambda *sides: metrics.roc_auc_score(*sides, multi_class="ovr"))],
)
def test_a_column_for_each_class(score, metric, expected, one_hot):
    random = np.random.default_rng(2)
    truth, predicted = random.choice(["a", "b", "c"], 40), random.dirichlet([1, 1, 1], 40)
    answers = {name: (truth == name).astype(int) for name in "abc"} if one_hot else {"class": truth}
    found = score(metric, answers, dict(zip("abc", predicted.T, strict=True)), score=f"answers = {list(answers)}")
    assert found == pytest.approx(expected(truth, predicted))


@given(sides=pairs(numbers, numbers))
def test_pinball(score, sides):
    truth, low = sides
    high = [value + 1 for value in low]
    losses = metrics.mean_pinball_loss(truth, low, alpha=0.1), metrics.mean_pinball_loss(truth, high, alpha=0.75)
    found = score("pinball", truth, {"low": low, "high": high}, score='quantiles = [0.1, 0.75]\nanswers = ["y"]')
    assert found == pytest.approx(np.mean(losses))


def test_smape(score):
    # 200 * 10 / 210, 200 * 50 / 350, a zero met exactly, and the opposite sign.
    assert score("smape", [100, 200, 0, 5], [110, 150, 0, -5]) == pytest.approx((200 / 21 + 200 / 7 + 0 + 200) / 4)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        # Series a: lag-2 changes 3, 3 and errors 3, 0. Series b: changes 20, 0 and the error 20.
        ("mase", (1.5 / 3 + 20 / 10) / 2),
        ("smape", ((200 * 3 / 17 + 0) / 2 + 200 * 20 / 80) / 2),
    ],
)
def test_forecasts_are_averaged_by_series(tmp_path, metric, expected):
    # Out of order, and with times that sort wrongly as text.
    train = "unique_id,ds,y\na,10,4\na,8,1\na,11,5\na,9,2\nb,8,10\nb,9,20\nb,10,30\nb,11,20\n"
    task = write_task(
        tmp_path / "t",
        metric=metric,
        ids=["unique_id", "ds"],
        score="season = 2",
        answers="unique_id,ds,y\nb,12,30\na,12,7\na,13,8\n",
        sample="unique_id,ds,y\na,13,8\na,12,10\nb,12,50\n",
        files={"public/train.csv": train},
    )
    assert proctor.grade(task, task / "public/sample_submission.csv").score == pytest.approx(expected)


@given(rows=st.lists(st.tuples(st.integers(1, 6), st.integers(0, 1), numbers), min_size=2, max_size=40))
def test_concordance(score, rows):
    """Against Harrell's definition (1996), pair by pair."""
    credits = [
        1 if risk > other_risk else 0.5 if risk == other_risk else 0
        for (time, event, risk), (other_time, other_event, other_risk) in itertools.permutations(rows, 2)
        if event and (time < other_time or (time == other_time and not other_event))
    ]
    assume(credits)
    times, events, risks = zip(*rows, strict=True)
    found = score("concordance", {"time": times, "event": events}, risks, score='answers = ["time", "event"]')
    assert found == pytest.approx(np.mean(credits))


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape", "smape", "pinball", "pearson", "spearman"])
@given(predicted=st.lists(st.floats(-1e100, 1e100), min_size=3, max_size=3))
def test_every_valid_file_has_a_finite_score(score, metric, predicted):
    assert np.isfinite(score(metric, [0, 1, 2], predicted))
