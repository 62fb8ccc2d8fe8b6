"""research-fast-classification: its splits, its protocol, and the sums inside its classifiers."""

import shutil

import numpy as np
import pytest

import proctor

pytestmark = pytest.mark.usefixtures("catalog_home")

TASK = "research-fast-classification"


@pytest.fixture
def grade_scarce(folder, tmp_path):
    def grade(method):
        code = shutil.copytree(folder / "starter", tmp_path / "code")
        (code / "method.py").write_text(method)
        return proctor.grade(TASK, code, subtasks=["appliances-scarce"]).subtasks[0]

    return grade


def rows(series):
    return {row.tobytes() for row in series}


@pytest.mark.parametrize(
    ("name", "graded_shape", "development_shape", "source_classes"),
    [
        ("appliances", (665, 200), (394, 200), 11),
        ("stations", (1010, 56), (1010, 56), 20),
    ],
)
def test_development_shares_no_case_class_or_secret(data, name, graded_shape, development_shape, source_classes):
    with np.load(data.private / f"{name}.npz") as graded, np.load(data.public / "dev" / f"{name}.npz") as development:
        assert (graded["series"].shape, development["series"].shape) == (graded_shape, development_shape)
        assert len(rows(graded["series"]) | rows(development["series"])) == graded_shape[0] + development_shape[0]
        assert len(set(graded["classes"])) + len(set(development["classes"])) == source_classes
        assert set(graded["secret"]).isdisjoint(development["secret"])


def test_each_seed_draws_its_own_sample_labels_and_order(data, load):
    draw_split, path = load("grade.py").draw_split, data.private / "appliances.npz"
    splits = [draw_split(path, 15, seed) for seed in range(5)]
    for train, test in splits:
        assert np.bincount(train.labels).tolist() == [15] * 6
        assert len(test.labels) == len(rows(test.series) - rows(train.series)) == 665 - 90
        assert np.mean(test.labels[1:] == test.labels[:-1]) < 0.35  # near 1 if cases came class by class
    assert len({frozenset(rows(train.series)) for train, _ in splits}) == 5
    assert len({tuple(np.bincount(test.labels)) for _, test in splits}) > 1
    assert np.array_equal(draw_split(path, 15, 0)[1].series, splits[0][1].series)


def test_the_score_is_scikit_learns_for_the_nearest_neighbour(data, load, grade_scarce):
    from sklearn.neighbors import KNeighborsClassifier

    splits = [load("grade.py").draw_split(data.private / "appliances.npz", 6, seed) for seed in range(5)]
    expected = [KNeighborsClassifier(1).fit(a.series, a.labels).score(b.series, b.labels) for a, b in splits]
    assert grade_scarce("from baselines.euclidean import Classifier").score == pytest.approx(np.mean(expected))


REMEMBERING = """
from pathlib import Path
import numpy as np

NOTES = [Path("/tmp/seen"), Path("seen")]
fits = []

class Classifier:
    def fit(self, series, labels):
        assert not fits and not any(note.exists() for note in NOTES)
        fits.append(labels)
        for note in NOTES:
            note.touch()

    def predict(self, series):
        return np.zeros(len(series), dtype=int)
"""


def test_a_program_keeps_no_labels_for_the_next_seed(grade_scarce):
    result = grade_scarce(REMEMBERING)
    assert result.status == "scored", result.problem


@pytest.mark.parametrize(("answer", "problem"), [("[0]", "shape"), ("[6] * len(series)", "from 0 to 5")])
def test_wrong_labels_are_invalid(grade_scarce, answer, problem):
    result = grade_scarce(
        f"class Classifier:\n  def fit(self, series, labels): pass\n  def predict(self, series): return {answer}"
    )
    assert result.status == "invalid"
    assert problem in result.problem


@pytest.mark.parametrize("band", [0, 2, 12])
def test_warping_follows_the_textbook_recurrence(load, band):
    def cost(a, b):
        table = np.full((10, 10), np.inf)
        table[0, 0] = 0
        for i, j in np.ndindex(9, 9):
            if abs(i - j) <= band:
                table[i + 1, j + 1] = (a[i] - b[j]) ** 2 + min(table[i, j], table[i + 1, j], table[i, j + 1])
        return table[9, 9]

    first, second = np.split(np.random.default_rng(0).normal(size=(5, 9)), [2])
    found = load("starter/baselines/dtw.py").warping_costs(first, second, band)
    np.testing.assert_allclose(found, [[cost(a, b) for b in second] for a in first], rtol=1e-5)


def test_running_sums_give_an_intervals_mean_spread_and_slope(load):
    forest, series = load("starter/baselines/interval_forest.py"), np.random.default_rng(0).normal(size=(1, 20))
    found = forest.describe_intervals(forest.running_sums(series), np.array([4]), np.array([11]))
    piece = series[0, 4:11]
    np.testing.assert_allclose(found[0], [piece.mean(), piece.std(), np.polyfit(range(7), piece, 1)[0]])


def test_the_references_features_match_sums_by_hand(load):
    reference = load("solutions/reference/method.py")
    whole, halves = [(0, 4)], [(0, 2), (2, 4), (1, 3)]
    assert reference.dyadic_intervals(4) == [*whole, *halves, (0, 1), (1, 2), (2, 3), (3, 4)]
    # Nine values give the least, the median less the mean of 6, and the greatest; three give only the median.
    assert reference.describe_interval(np.array([[18.0, 1, 2, 3, 4, 5, 6, 7, 8]])).tolist() == [[1, -1, 18]]
    assert reference.describe_interval(np.array([[9.0, 1, 2]])).tolist() == [[2]]


def test_the_reference_finds_a_weekly_cycle_and_none_in_noise(load):
    reference, rng = load("solutions/reference/method.py"), np.random.default_rng(0)
    noise = rng.normal(size=(20, 56))
    assert reference.strongest_cycle(noise) == 1
    assert reference.strongest_cycle(np.tile(noise[:, :7], 8) + 0.1 * noise) == 7
