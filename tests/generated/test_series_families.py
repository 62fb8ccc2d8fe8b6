"""The ceilings of the families that forecast or simulate series, each checked against drawn outcomes."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from proctor.generated import forecasts
from proctor.generated.randomness import Random
from proctor.generated.writer import TRAPS
from proctor.tasks.catalog import load_task
from proctor.tasks.preparation import prepare_task


def made(family, number=0):
    task = load_task(f"generated/{family}/easy/{number}")
    data = prepare_task(task, None)
    return task, data, pd.read_csv(data.answers)


def possible_demands(answers, count=4000):
    return np.random.default_rng(0).lognormal(np.log(answers.y), answers.spread, (count, len(answers)))


def test_the_stated_future_is_the_distribution_of_what_then_happens():
    surprises, expected = [], np.linspace(3, 4, 120)[None]
    for key in range(400):
        # With a single series, a longer past begins with the same shocks.
        early, late = (forecasts.outcomes(Random(b"%d" % key), expected, past, 0.2) for past in (80, 119))
        assert np.array_equal(early.past, late.past[:, :80])
        surprises.append(np.log(late.past[0, 80:] / early.median[0, :-1]) / early.spread[0, :-1])
    assert np.mean(surprises) == pytest.approx(0, abs=0.05)
    assert np.std(surprises) == pytest.approx(1, abs=0.02)


def test_the_ceiling_with_covariates_is_the_error_of_the_true_median():
    task, _, answers = made("forecast-covariates")
    errors = np.log(possible_demands(answers) / answers.y.to_numpy())
    assert task.gap.target == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.003)


@pytest.mark.parametrize("number", range(2))
def test_the_ceiling_of_orders_is_the_least_cost_over_possible_demands(number):
    task, _, answers = made("censored-demand", number)
    demands, short, spare = np.sort(possible_demands(answers), axis=0), answers.short.values, answers.spare.values
    # The cost of ordering each of the demands in turn, from running sums.
    rank, below = np.arange(1, len(demands) + 1)[:, None], demands.cumsum(axis=0)
    costs = spare * (rank * demands - below) + short * (below[-1] - below - (len(demands) - rank) * demands)
    assert task.gap.target == pytest.approx(costs.min(axis=0).mean() / len(demands), rel=0.005)


def test_the_variances_of_a_hierarchy_are_those_of_its_drawn_sales():
    family = load_task("generated/forecast-hierarchy/easy/0").module("family")
    expected, department = np.array([[20.0], [300.0], [90.0], [0.0]]), np.array([0, 0, 1, 1])
    members = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]], dtype=bool)
    sums = members @ family.drawn_sales(Random(b"key"), np.tile(expected, 40_000), department, 0.04, 0.02)
    assert sums.mean(axis=1) == pytest.approx([410, 320, 110, 20], rel=0.01)
    assert sums.var(axis=1) == pytest.approx(
        family.variances(members, expected, department, 0.04, 0.02)[:, 0], rel=0.03
    )


def test_a_hierarchy_without_traps_adds_up_in_the_past_and_the_future():
    task, data, answers = made("forecast-hierarchy", 1)
    assert json.loads((task.made() / TRAPS).read_text()) == []
    series = pd.read_csv(data.public / "series.csv")
    for table in (pd.read_csv(data.public / "train.csv").merge(series), answers):
        totals = table.pivot_table("y", "ds", "level", "sum").dropna()
        assert totals.shape[0] >= 13
        assert totals.shape[1] == 6
        assert np.allclose(totals, totals[["chain"]], atol=0.1)


def test_the_blocks_of_a_plant_give_worked_examples():
    plant = load_task("generated/system-identification/easy/0").module("family_plant")
    x = np.array([[0, 0.1, 1, 0.9, 0.2, -1, 0.2]])
    assert plant.backlash(x, 0.25)[0] == pytest.approx([0, 0, 0.75, 0.75, 0.45, -0.75, -0.05])
    assert plant.rate_limit(x, 0.5, 0.3)[0] == pytest.approx([0, 0.1, 0.4, 0.7, 0.2, -0.3, 0])
    assert plant.relay(x, -0.1, 0.5)[0].tolist() == [0, 0, 1, 1, 1, 0, 0]
    poles = np.poly(0.9 * np.exp([0.3j, -0.3j])).real
    assert plant.resonance(x, 0.9, 0.3) == pytest.approx(signal.lfilter([poles.sum()], poles, x))
    rate = np.full(x.shape, 0.2)
    assert plant.varying_lag(x, rate, rate) == pytest.approx(signal.lfilter([0.2], [1, -0.8], x))


def test_the_ceiling_of_a_plant_is_the_scatter_of_its_readings_at_rest():
    draws = (made("system-identification", number) for number in range(30))
    task, data, _ = next(each for each in draws if set(json.loads((each[0].made() / TRAPS).read_text())) <= {"shift"})
    train = pd.read_csv(data.public / "train.csv")
    assert train.y[train.step < 4].std() == pytest.approx(task.gap.target, rel=0.2)
