"""The tasks on official splits: simple methods score what was published, so their leaderboards apply."""

import numpy as np
import pandas as pd
import pytest

import proctor
from proctor.core.home import CATALOG

pytestmark = pytest.mark.usefixtures("catalog_home")


@pytest.fixture
def score(tmp_path):
    def grade(name, submission):
        submission.to_csv(tmp_path / "submission.csv", index=False)
        return proctor.grade(name, tmp_path / "submission.csv").score

    return grade


def entry(name, entrant):
    return pd.read_csv(CATALOG / "tasks" / name / "leaderboard.csv", index_col="entrant")["score"][entrant]


def flat_forecast(name, level):
    public = proctor.prepare(name)
    levels = pd.read_csv(public / "train.csv").groupby("unique_id")["y"].apply(lambda y: level(y.to_numpy()))
    sample = pd.read_csv(public / "sample_submission.csv")
    return sample.assign(y=sample["unique_id"].map(levels))


def smoothed_level(y):
    alphas = np.linspace(0.02, 1, 50)
    levels, losses = np.full(50, y[0]), np.zeros(50)
    for value in y[1:]:
        losses += (value - levels) ** 2
        levels += alphas * (value - levels)
    return levels[losses.argmin()]


def nearest_neighbours(name, distances):
    public = proctor.prepare(name)
    train, test = (pd.read_csv(public / f"{part}.csv", index_col="id") for part in ("train", "test"))
    labels = train.pop(train.columns[-1])
    nearest = distances(test.to_numpy(), train.to_numpy()).argmin(axis=1)
    return pd.DataFrame({"id": test.index, labels.name: labels.to_numpy()[nearest]})


def standardised_euclidean(test, train):
    """Up to a constant and a factor, which leave the nearest the nearest."""
    return -np.corrcoef(test, train)[: len(test), len(test) :]


def time_warping(test, train):
    """The table of every pair is filled at once, one anti-diagonal at a time; row 0 is its border."""
    length = test.shape[1]
    down, across = test.T[:, :, None].astype("f4"), train.T[::-1, None, :].astype("f4")
    before, last, now = np.full((3, length + 1, len(test), len(train)), np.inf, dtype="f4")
    for diagonal in range(2 * length - 1):
        low, high = max(0, diagonal - length + 1), min(diagonal + 1, length)
        shift = length - 1 - diagonal
        cells = now[low + 1 : high + 1]
        np.square(down[low:high] - across[low + shift : high + shift], out=cells)
        if diagonal:
            cells += np.minimum(np.minimum(before[low:high], last[low:high]), last[low + 1 : high + 1])
        before, last, now = last, now, before
    return last[length]


def test_the_last_value_scores_as_m3s_naive2_entry(score):
    forecast = flat_forecast("m3-other", lambda y: y[-1])
    assert score("m3-other", forecast) == pytest.approx(entry("m3-other", "NAIVE2"), abs=5e-7)


@pytest.mark.parametrize("name", ["m1-yearly", "m1-quarterly", "m1-monthly", "tourism-quarterly"])
def test_exponential_smoothing_scores_as_in_the_monash_archive(name, score):
    """How the smoothing is fitted moves the last digits."""
    assert score(name, flat_forecast(name, smoothed_level)) == pytest.approx(entry(name, "SES"), rel=0.005)


@pytest.mark.parametrize(
    ("name", "error"), [("osuleaf", 0.4793), ("acsf1", 0.46), ("arrowhead", 0.2), ("pigcvp", 0.9183)]
)
def test_the_nearest_neighbour_errs_as_in_the_ucr_archives_summary(name, error, score):
    """The column ED of its DataSummary.csv."""
    assert 1 - score(name, nearest_neighbours(name, standardised_euclidean)) == pytest.approx(error, abs=5e-5)


def test_time_warping_scores_as_its_entry(score):
    """On the shortest series only, since the cost grows with the square of the length."""
    predicted = nearest_neighbours("arrowhead", time_warping)
    assert score("arrowhead", predicted) == pytest.approx(entry("arrowhead", "1NN-DTW"), abs=5e-7)
