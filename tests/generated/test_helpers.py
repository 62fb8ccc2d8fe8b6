"""The helpers that families share, against numpy, SciPy, pandas and plain loops."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from proctor.generated import histories, maths, mechanisms, series, stories, traps
from proctor.generated.draw import Draw
from proctor.generated.randomness import Random
from proctor.generated.tables import as_text

X = np.random.default_rng(0).normal(0, 5, 2000)
COUNT = 20_000


@pytest.fixture
def random():
    return Random(b"test")


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (maths.exp, np.exp, 30 * X),
        (maths.log, np.log, np.exp(30 * X)),
        (maths.sin, np.sin, 20 * X),
        (maths.cos, np.cos, X),
        (maths.tanh, np.tanh, X),
        (maths.sigmoid, special.expit, X),
        (maths.logit, special.logit, special.expit(X / 2)),
        (maths.softplus, lambda x: np.logaddexp(0, x), X),
        (maths.standardised, stats.zscore, X),
    ],
)
def test_functions_agree_with_the_libraries(ours, theirs, x):
    np.testing.assert_allclose(ours(x), theirs(x), rtol=1e-11, atol=1e-11)


def test_sums_and_products_agree_with_numpy():
    a, b = X[:600].reshape(60, 10), X[600:640].reshape(10, 4)
    for axis in (None, 0, 1):
        np.testing.assert_allclose([maths.mean(a, axis), maths.std(a, axis)], [a.mean(axis), a.std(axis)])
    for left, right in ((a, b), (a, b[:, 0]), (a.T, a[:, 0]), (a.T[:2], a[:, :3]), (b[:, 0], b), (X, X)):
        np.testing.assert_allclose(maths.dot(left, right), left @ right)
    np.testing.assert_allclose(maths.least_squares(a, X[-60:]), np.linalg.lstsq(a, X[-60:])[0], rtol=1e-6)


def test_the_stream_is_shake_128_of_the_key_and_a_counter(random):
    data = hashlib.shake_128(hashlib.sha256(b"test").digest() + bytes(7) + b"\1").digest(4)
    assert random.random() == (int.from_bytes(data, "little") + 0.5) / 2**32


def test_a_fork_does_not_depend_on_what_was_drawn_before(random):
    first = random.fork("a").random()
    random.random(5)
    assert random.fork("a").random() == first != random.fork("b").random()


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda random: random.uniform(2, 5, COUNT), stats.uniform(2, 3)),
        (lambda random: random.normal(1, 2, COUNT), stats.norm(1, 2)),
        (lambda random: random.exponential(3, COUNT), stats.expon(scale=3)),
        (lambda random: random.lognormal(0, 0.5, COUNT), stats.lognorm(0.5)),
        (lambda random: random.gamma(0.3, 2, COUNT), stats.gamma(0.3, scale=2)),
        (lambda random: random.gamma(7, 1, COUNT), stats.gamma(7)),
        (lambda random: random.standard_t(3, COUNT), stats.t(3)),
        (lambda random: random.integers(-2, 5, COUNT), stats.randint(-2, 5)),
        (lambda random: random.poisson(0.7, COUNT), stats.poisson(0.7)),
        (lambda random: random.poisson(39, COUNT), stats.poisson(39)),
        (lambda random: random.poisson(41, COUNT), stats.poisson(41)),
        (lambda random: random.overdispersed(6, 0.5, COUNT), stats.nbinom(2, 0.25)),
        (lambda random: random.choice(3, COUNT, p=[1, 2, 1]), stats.binom(2, 0.5)),
        (lambda random: random.categorical(np.tile([1, 2, 1], (COUNT, 1))), stats.binom(2, 0.5)),
    ],
)
def test_numbers_follow_their_distribution(random, draw, law):
    values, points = draw(random), law.ppf(np.linspace(0.01, 0.99, 50))
    assert np.abs((values[:, None] <= points).mean(axis=0) - law.cdf(points)).max() < 1.95 / COUNT**0.5  # p = 0.001


def test_cells_are_written_in_one_fixed_form():
    table = {
        "small": [1e-6, -0.5, np.nan, -1e-9],
        "whole": [1e12, -3.0, 0.0, 7.0],
        "flag": [True, False, True, True],
        "text": ["a", "", "b,c", "007"],
        "day": np.array(["2020-02-29", "NaT", "1999-12-31", "2024-01-01"], "datetime64[D]"),
        "time": np.datetime64("2020-01-01T05") + np.arange(4).astype("timedelta64[m]"),
    }
    assert as_text(table).write_csv().splitlines()[1:] == [
        "0.000001,1000000000000,1,a,2020-02-29,2020-01-01 05:00:00",
        "-0.500000,-3,0,,,2020-01-01 05:01:00",
        ',0,1,"b,c",1999-12-31,2020-01-01 05:02:00',
        "0.000000,7,1,007,2024-01-01,2020-01-01 05:03:00",
    ]


def test_histories_agree_with_a_loop(random):
    groups, times, values = random.integers(5, size=200), np.sort(random.integers(300, size=200)), X[:200]
    earlier = [[other for other in range(row) if groups[other] == groups[row]] for row in range(200)]
    assert histories.previous(groups).tolist() == [rows[-1] if rows else -1 for rows in earlier]
    recent = [sum(values[each] for each in rows if times[row] - times[each] <= 9) for row, rows in enumerate(earlier)]
    np.testing.assert_allclose(histories.earlier_sum(groups, values, times, 9), recent, atol=1e-9)


def test_a_calendar_agrees_with_pandas(random):
    calendar = series.Calendar.draw(random, 3000, 7, "h")
    times = pd.DatetimeIndex(calendar.times.astype("datetime64[s]"))
    ours = [calendar.hour, calendar.weekday, calendar.day_of_month, calendar.day_of_year + 1]
    np.testing.assert_array_equal(ours, [times.hour, times.dayofweek, times.day, times.dayofyear])


def test_series_have_the_properties_asked_for(random):
    noise, spells = series.autoregressive(random, (200, 200), 0.8), series.spells(random, (200, 500), 0.2, 6)
    assert (noise.var(), (noise[:, 1:] * noise[:, :-1]).mean()) == pytest.approx((1, 0.8), abs=0.05)
    assert spells.mean() == pytest.approx(0.2, abs=0.01)
    assert spells.sum() / (spells[:, 1:] & ~spells[:, :-1]).sum() == pytest.approx(6, rel=0.1)
    np.testing.assert_allclose(series.seasonal(random, np.arange(48) / 24, count=3).std(axis=1), 1)
    assert series.carryover([1, 0, 0, 2, 0], 0.5).tolist() == [1, 0.5, 0.25, 2.125, 1.0625]
    assert [series.lagged([1, 2, 3], steps).tolist() for steps in (1, 0, -2)] == [[0, 1, 2], [1, 2, 3], [3, 0, 0]]


@pytest.mark.parametrize(("spread", "rate"), [(0.1, 0.5), (2, 0.02), (3, 0.3), (6, 0.5), (3, 0.9)])
def test_probabilities_have_their_rate_and_keep_their_odds_ratios(spread, rate):
    found = mechanisms.probabilities(X / 5 * spread, rate)
    assert found.mean() == pytest.approx(rate, rel=1e-3)
    assert np.ptp(special.logit(found) - X / 5 * spread) < 1e-3


def test_names_and_ids_differ(random):
    for names in (stories.ids(random, 3000, "C"), stories.words(random, 3000, 1), stories.places(random, 50)):
        assert len(set(names)) == len(names)
    assert {stories.vary(random, "a [[b|c]]") for _ in range(20)} == {"a b", "a c"}


def test_untidy_spoils_only_the_columns_named_and_only_with_its_traps():
    table = {"id": np.arange(2000), "x": X.round(2) + 100}
    clean, seen = as_text(table), set()
    for number in range(24):
        draw = Draw(bytes([number]), "easy", ["missing", "dirty"])
        tables, _ = traps.untidy(draw, {"train.csv": table, "test.csv": table}, {"train.csv": ["x"], "test.csv": ["x"]})
        train, test = as_text(tables["train.csv"]), as_text(tables["test.csv"])
        assert test["id"].equals(clean["id"])
        assert test["x"].has_nulls() == ("missing" in draw.traps)
        assert (test["x"] != clean["x"]).any() == (train.height > 2000) == ("dirty" in draw.traps)
        seen.add(tuple(draw.traps))
    assert len(seen) == 4
