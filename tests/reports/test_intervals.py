"""The statistics over tasks, against SciPy and in simulation."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from proctor.contrib.contamination.correlation import pearson, spearman
from proctor.reports.intervals import mean_interval, paired_difference
from proctor.reports.statistics import critical_value, two_sided_p
from support.worlds import HELD_OUT, SEEDS, TASKS, WORLDS, simulate

SHARES = st.integers(0, 10).map(lambda n: n / 10)
VALUES = st.integers(-5000, 5000).map(lambda n: n / 100 + 0.003)
OUTCOMES = st.lists(st.lists(VALUES, min_size=1, max_size=4), min_size=5, max_size=20)
YES_NO = st.lists(st.lists(st.booleans(), min_size=1, max_size=5), min_size=5, max_size=20)


@given(t=st.floats(-60, 60), freedom=st.integers(1, 2000))
def test_students_t_is_scipys(t, freedom):
    assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), rel=1e-7, abs=1e-290)
    assert critical_value(freedom, 0.05) == pytest.approx(stats.t.ppf(0.975, freedom))


@given(first=OUTCOMES, second=OUTCOMES)
def test_a_difference_is_never_surer_than_scipys_paired_t_test(first, second):
    first, second = first[: len(second)], second[: len(first)]
    a, b = ([np.mean(task) for task in each] for each in (first, second))
    assume(np.ptp(np.subtract(a, b)) > 1e-3)
    found, expected = paired_difference(first, second), stats.ttest_rel(a, b)
    low, high = expected.confidence_interval()
    assert found.estimate == pytest.approx((low + high) / 2, abs=1e-9)
    assert found.low <= low + 1e-9
    assert found.high >= high - 1e-9
    assert found.p_value >= expected.pvalue - 1e-9


@given(first=OUTCOMES, second=OUTCOMES)
def test_neither_the_order_of_the_tasks_nor_that_of_the_sides_matters(first, second):
    first, second = first[: len(second)], second[: len(first)]
    one, other = paired_difference(first, second), paired_difference(second[::-1], first[::-1])
    assert (one.low, one.high, one.p_value) == pytest.approx((-other.high, -other.low, other.p_value), abs=1e-9)


def test_a_skewed_difference_has_the_interval_of_scipys_resampled_t():
    values = np.random.default_rng(0).lognormal(sigma=1.5, size=40)
    pivots = stats.bootstrap(
        [values],
        lambda each, axis: (each.mean(axis) - values.mean()) / stats.sem(each, axis),
        method="percentile",
        rng=0,
    ).bootstrap_distribution
    reach = np.quantile(np.abs(pivots), 0.95) * stats.sem(values)
    assert reach > 1.15 * stats.t.ppf(0.975, 39) * stats.sem(values)
    found = paired_difference(values[:, np.newaxis], np.zeros((40, 1)))
    assert found.high - found.estimate == pytest.approx(reach, rel=0.07)


@pytest.mark.parametrize("tasks", [75, 600])
def test_many_tasks_on_a_bell_curve_have_scipys_bootstrap_interval(tasks):
    values = np.random.default_rng(0).normal(50, 5, size=(tasks, 3))
    expected = stats.bootstrap([values.mean(1)], np.mean, n_resamples=3000, rng=0).confidence_interval
    for most in (100, None):
        assert mean_interval(values, most) == pytest.approx(expected, abs=0.05 * (expected.high - expected.low))


@given(
    outcomes=st.lists(st.booleans(), min_size=5, max_size=80), seeds=st.integers(1, 4), most=st.sampled_from([1, None])
)
def test_a_rate_whose_seeds_all_agree_has_wilsons_interval_on_the_tasks(outcomes, seeds, most):
    expected = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    assert mean_interval([[each] * seeds for each in outcomes], most) == pytest.approx(expected)


def test_scores_that_are_nearly_all_or_nothing_have_nearly_wilsons_interval():
    expected = stats.binomtest(4, 6).proportion_ci(method="wilson")
    assert mean_interval([[1], [1.001], [0.999], [1], [0], [0]]) == pytest.approx(expected, abs=0.01)


def test_scores_that_are_alike_leave_room_for_two_more_attempts_at_either_end():
    # Twelve attempts that sum to 6: with two at 0 the mean is 6/14, and with two at 1 it is 8/14.
    assert mean_interval([[0.499, 0.5], [0.5, 0.501]] * 3) == pytest.approx((6 / 14, 8 / 14))
    assert mean_interval([[0]] * 5 + [[0.008]])[1] == pytest.approx(2.008 / 8)


def test_a_rate_whose_tasks_are_all_alike_has_wilsons_interval_on_the_attempts():
    assert mean_interval([[1, 0, 0, 0]] * 6, 1) == pytest.approx(stats.binomtest(6, 24).proportion_ci(method="wilson"))


@given(
    outcomes=st.lists(st.lists(SHARES, min_size=1, max_size=3), min_size=5, max_size=9), most=st.sampled_from([1, None])
)
def test_an_interval_holds_its_mean_stays_on_the_scale_and_is_never_a_point(outcomes, most):
    low, high = mean_interval(outcomes, most)
    mean = np.mean([np.mean(task) for task in outcomes])
    assert 0 <= low <= mean <= high <= (most or math.inf)
    assert low < high


@pytest.mark.parametrize(
    ("value", "most"), [(0, 1), (1, 1), (0, None), (1, None), (0.7, None), (100, 100), (1e100, None)]
)
def test_outcomes_that_are_all_the_same_give_no_certainty(value, most):
    low, high = mean_interval(np.full((8, 3), float(value)), most)
    assert low <= value <= high
    assert high - low > 0.99 * 2 / 26 * max(value, 1)  # two more attempts, beside 24


@given(first=YES_NO, second=YES_NO)
def test_with_yes_or_no_the_p_value_and_the_interval_agree(first, second):
    difference = paired_difference(first[: len(second)], second[: len(first)], 1)
    assert -1 <= difference.low < difference.high <= 1
    assert (difference.p_value >= 0.05) == (difference.low <= 0 <= difference.high)


def test_too_few_tasks_give_no_interval():
    few = paired_difference([[3.0], [2.0, 4.0]], [[1.0], [2.0]])
    assert (few.estimate, few.low, few.high, few.p_value, few.tasks) == (1.5, None, None, None, 2)
    assert mean_interval([[1]] * 4, 1) is None
    assert pearson([1, 2, 3, 4], [1, 3, 2, 4]) is None
    assert spearman([1, 2, 3, 4, 5], [2] * 5) is None


def test_tasks_that_all_differ_alike():
    ahead = paired_difference([[0.7]] * 6, [[0.6]] * 6)
    assert 0 < ahead.low < 0.1 < ahead.high
    assert paired_difference([[0.7]] * 6, [[0.7]] * 6).p_value == 1


@given(points=st.lists(st.tuples(VALUES, st.integers(0, 6)), min_size=9, max_size=40))
def test_correlations_are_scipys(points):
    x, y = zip(*points, strict=True)
    assume(len(set(x)) > 2 and len(set(y)) > 2)
    found, expected = pearson(x, y), stats.pearsonr(x, y)
    assert (found.estimate, found.p_value) == pytest.approx(tuple(expected), abs=1e-9)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=1e-9)
    ranked = spearman(x, y)
    assert (ranked.estimate, ranked.p_value) == pytest.approx(tuple(stats.spearmanr(x, y)), abs=1e-9)


def test_spearmans_p_value_is_exact_for_a_few_tasks():
    # Of the 120 orders of five, one is as well sorted, and one as well in reverse.
    assert spearman([1, 2, 3, 4, 5], [1, 4, 9, 16, 25]).p_value == pytest.approx(2 / 120)
    # Four more on each side swap one pair of neighbours.
    assert spearman([1, 2, 3, 4, 5], [2, 1, 3, 4, 5]).p_value == pytest.approx(10 / 120)


@pytest.mark.parametrize(
    ("world", "tasks", "seeds"), [("normal, seeds differ", 22, 3), ("log-normal", 5, 1), ("yes in 50%", 22, 3)]
)
def test_intervals_cover_and_equal_agents_are_seldom_told_apart(world, tasks, seeds):
    of_mean, of_difference, told_apart = simulate(WORLDS[world], tasks, seeds, 2000)
    assert 92 <= of_mean <= 98
    assert 92 <= of_difference <= 98
    assert told_apart <= 6


MISSES = {
    "normal, tasks differ": {(5, 1, "mean"): 98.4, (10, 1, "mean"): 98.7},
    "normal, seeds differ": {
        (5, 1, "mean"): 98.7,
        (5, 3, "mean"): 98.45,
        (5, 10, "mean"): 98.6,
        (10, 1, "mean"): 98.15,
        (75, 1, "mean"): 98.1,
    },
    "a tenth fail, the rest near 1": {
        (5, 1, "mean"): 99.25,
        (5, 3, "mean"): 91.5,
        (5, 10, "mean"): 89.75,
        (10, 1, "mean"): 99.5,
        (10, 3, "mean"): 91.3,
    },
    "three quarters score 0": {
        (5, 1, "mean"): 98.7,
        (5, 3, "mean"): 99.25,
        (5, 10, "mean"): 91.05,
        (10, 1, "mean"): 98.5,
    },
    "yes in 50%": {(5, 1, "difference"): 98.6},
    "yes in 15%": {(5, 1, "difference"): 99.4, (5, 3, "mean"): 98.45, (5, 10, "mean"): 99.2, (10, 3, "mean"): 98.3},
    "percentile near the top": {(5, 1, "mean"): 99.0},
    "yes in 30%, tasks differ": {
        (5, 1, "difference"): 99.8,
        (5, 3, "mean"): 98.55,
        (5, 3, "difference"): 99.3,
        (5, 10, "difference"): 89.5,
        (10, 1, "difference"): 98.8,
    },
    "yes in 95%": {
        (5, 1, "difference"): 100.0,
        (5, 3, "mean"): 98.15,
        (5, 3, "difference"): 99.75,
        (5, 10, "mean"): 99.05,
        (5, 10, "difference"): 100.0,
        (10, 1, "mean"): 91.55,
        (10, 1, "difference"): 100.0,
        (10, 3, "difference"): 99.95,
        (10, 10, "mean"): 98.15,
        (10, 10, "difference"): 89.55,
        (22, 1, "difference"): 99.7,
        (22, 3, "difference"): 91.15,
        (22, 10, "mean"): 91.45,
        (22, 10, "difference"): 91.95,
    },
}
"""By world, tasks and seeds, the coverage of a mean or a difference that is known to lie outside 92 to 98%."""


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS | HELD_OUT)
def test_the_coverage_that_the_manual_states(name):
    """With -s it prints the figures."""
    found = {size: simulate((WORLDS | HELD_OUT)[name], *size, 2000) for size in itertools.product(TASKS, SEEDS)}
    ranges = [f"{min(figures):.1f} to {max(figures):.1f}" for figures in zip(*found.values(), strict=True)]
    misses = {
        (*size, kind): round(float(coverage), 2)
        for size, figures in found.items()
        for kind, coverage in zip(("mean", "difference"), figures[:2], strict=True)
        if not 92 <= round(coverage, 2) <= 98
    }
    print(f"\n| {name} | {' | '.join(ranges)} | {misses}")
    assert max(figures[2] for figures in found.values()) <= 6
    assert misses == pytest.approx(MISSES.get(name, {}), abs=0.11)


@pytest.mark.slow
def test_the_coverage_of_correlations():
    random = np.random.default_rng(0)
    for tasks, rho in itertools.product((5, 10, 22, 75), (0, 0.5)):
        samples = random.multivariate_normal([0, 0], [[1, rho], [rho, 1]], (3000, tasks))
        for correlation, truth in ((pearson, rho), (spearman, 6 / math.pi * math.asin(rho / 2))):
            found = [correlation(*each.T.tolist()) for each in samples]
            coverage = np.mean([each.low <= truth <= each.high for each in found])
            told = np.mean([each.p_value < 0.05 for each in found])
            print(f"\n{correlation.__name__}, {tasks} tasks, {rho}: {coverage:.1%}, p < 0.05 in {told:.1%}", end="")
            assert 0.92 <= coverage <= 0.985
            assert rho or told <= 0.065
