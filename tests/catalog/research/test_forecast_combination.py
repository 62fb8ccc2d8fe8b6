"""research-forecast-combination: its metric, its pool, its cuts in time, and the rule of convex weights."""

import shutil
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.optimize import approx_fprime
from scipy.special import softmax

import proctor
from proctor.tasks.downloads import gather_sources

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-forecast-combination"


@pytest.fixture
def grade_weights(folder, tmp_path):
    def grade(row):
        code = shutil.copytree(folder / "starter", tmp_path / "code")
        (code / "method.py").write_text(
            "from baselines._untrained import Untrained\n"
            "class Combiner(Untrained):\n"
            f"    def weigh(self, history, forecasts, backtests): return [{row}] * len(history)\n"
        )
        return proctor.grade(TASK, code, subtasks=["births"]).subtasks[0]

    return grade


def test_mase_is_a_sum_by_hand(load):
    # Changes over two steps average 3 and 1; errors average 6 and 0.5.
    history = np.array([[1, 2, 3, 6], [5, 5, 4, 6]])
    assert load("grade.py").mase(np.array([[4, 8], [0, 1]]), np.zeros((2, 2)), history, 2) == pytest.approx([2, 0.5])


@pytest.mark.parametrize("season", [[0], [3, -1, -2], [4, -3, 1, -2]])
def test_the_pool_continues_a_line_with_a_season(load, season):
    period = len(season)
    series = 10 + 2.0 * np.arange(30) + np.resize(season, 30)
    history, future = series[:25], series[25:]
    forecasts = load("pool.py").forecast_pool(history[None], period, 5)[0]
    naive, seasonal_naive, drift, line, smoothing, theta, damped, autoregression = forecasts
    steps = np.arange(1, 6)
    assert naive.tolist() == [history[-1]] * 5
    assert seasonal_naive.tolist() == np.resize(history[-period:], 5).tolist()
    assert np.array([drift, line, autoregression]) == pytest.approx(np.tile(future, (3, 1)))
    assert smoothing == pytest.approx(future - 2 * steps)
    assert theta == pytest.approx(future - steps)
    assert np.all((theta < damped) & (damped < future))


def test_the_autoregression_solves_the_yule_walker_equations(load):
    history = np.random.default_rng(0).normal(size=40)
    changes = np.diff(history)
    centred = changes - changes.mean()
    covariances = np.correlate(centred, centred, "full")[38:41]
    step = changes.mean() + solve_toeplitz(covariances[:2], covariances[1:]) @ centred[:-3:-1]
    assert load("pool.py").autoregression(history[None], 1, 1).item() == pytest.approx(history[-1] + step)


def test_no_case_shows_the_dates_of_a_later_span_or_round(load, tmp_path):
    gather_sources(proctor.load_task(TASK), tmp_path)
    collections = load("prepare.py").read_collections(tmp_path)
    for collection in collections.values():
        for panel in collection.panels:
            calendar = replace(panel, values=np.arange(panel.values.shape[1], dtype=float)[None])
            spans = [np.vstack(replace(collection, panels=(calendar,)).rounds(span))[:, 1:] for span in range(4)]
            for earlier, later in pairwise(spans):
                assert earlier.max() < later[:, collection.length :].min()
            assert all(np.all(np.diff(span[:, 0]) > 0) for span in spans)
    # Sub-tasks that share a source must share its cuts, or one's development data would show the other's future.
    countries, quarters, weeks = collections["mixed"].panels
    assert countries.cuts == collections["countries"].panels[0].cuts
    assert tuple(3 * cut for cut in quarters.cuts) == collections["employment"].panels[0].cuts
    assert tuple(7 * cut for cut in weeks.cuts[:-1]) == collections["births"].panels[0].cuts[:-1]


def test_the_pool_never_sees_the_outcomes(load):
    module = load("prepare.py")
    values = np.random.default_rng(0).uniform(1, 2, size=(20, 24))
    cases, other_cases = (
        module.cut_cases(module.Collection((module.Panel(each, (0, 24), 1),), 4, 20, 4), 0, np.random.default_rng(1))
        for each in (values, values + 5 * (np.arange(24) >= 20))
    )
    assert [name for name in cases if not np.array_equal(cases[name], other_cases[name])] == ["outcomes"]


@pytest.mark.parametrize("name", ["mixed", "employment", "births"])
def test_the_description_counts_the_cases(folder, data, name):
    counts = [
        len(np.load(side / f"{name}-{part}.npz")["round"])
        for side in (data.public / "dev", data.private)
        for part in ("train", "held-out")
    ]
    assert "| {:,}, {:,} | {:,}, {:,} |".format(*counts) in (folder / "description.md").read_text()


def test_held_out_cases_go_out_round_by_round_without_their_outcomes(load, data):
    held_out = np.load(data.private / "births-held-out.npz")
    round_of = dict(zip(held_out["history"][:, 0], held_out["round"], strict=True))
    calls, rounds = [], held_out["round"].max() + 1

    def call(name, *arrays):
        calls.append((name, arrays))
        return np.full((len(arrays[0]), 8), 1 / 8)

    program = SimpleNamespace(create=lambda *_, **__: SimpleNamespace(call=call))
    trial = SimpleNamespace(
        subtask="births", settings={"period": 7}, seed=0, data=data.private, start=lambda: nullcontext(program)
    )
    load("grade.py").grade(trial)
    assert [name for name, _ in calls] == ["fit"] + ["weigh"] * rounds
    assert [{round_of[value] for value in arrays[0][:, 0]} for _, arrays in calls[1:]] == [{n} for n in range(rounds)]
    sent = np.concatenate([array.ravel() for _, arrays in calls for array in arrays])
    # Counts recur, so only outcomes that are new to their series tell.
    outcomes = held_out["outcomes"]
    is_new = ~np.isclose(outcomes[:, :, None], held_out["history"][:, None]).any(axis=2)
    assert np.isin(outcomes[is_new], sent).mean() < 0.001


def test_all_weight_on_one_method_scores_as_that_method(data, grade_weights):
    cases = np.load(data.private / "births-held-out.npz")
    history, outcomes = cases["history"], cases["outcomes"]
    seasonal_naive = abs(outcomes - history[:, -7:]).mean(axis=1) / abs(history[:, 7:] - history[:, :-7]).mean(axis=1)
    # Each seed leaves out a few cases.
    assert grade_weights([0, 1, 0, 0, 0, 0, 0, 0]).score == pytest.approx(seasonal_naive.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ([1, 0.5, -0.5, 0, 0, 0, 0, 0], "lie from"),
        ([0.13] * 8, "sum to 1"),
        ([0] * 8, "sum to 1"),
        ([0.5, 0.5], "shape"),
    ],
)
def test_weights_that_are_not_convex_are_invalid(grade_weights, row, problem):
    result = grade_weights(row)
    assert result.status == "invalid"
    assert problem in result.problem


def test_stacking_finds_the_weights_that_made_the_outcomes(load):
    rng = np.random.default_rng(0)
    history, forecasts = rng.normal(size=(200, 10)), rng.normal(size=(200, 3, 4))
    combiner = load("starter/baselines/stacking.py").Combiner(1)
    combiner.fit(history, forecasts, forecasts, 0.7 * forecasts[:, 0] + 0.3 * forecasts[:, 2])
    assert combiner.weigh(history, forecasts, forecasts)[0] == pytest.approx([0.7, 0, 0.3], abs=0.03)


def test_the_reference_has_the_gradient_of_its_loss(load):
    objective, rng = load("solutions/reference/objective.py"), np.random.default_rng(0)
    errors, scores = rng.normal(size=(8, 4)), rng.uniform(0, 3, size=8)

    def loss(x):
        return np.mean(softmax(x) @ abs(errors) + np.hypot(softmax(x) @ errors, objective.SMOOTHING)) / 2

    gradient, _ = objective.loss_derivatives(errors[None], scores[None])
    assert gradient[0] == pytest.approx(approx_fprime(scores, loss), abs=1e-6)
